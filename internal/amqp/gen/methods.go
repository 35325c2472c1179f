package main

type class struct {
	id      uint16
	name    string
	methods []method
}

// A method's fields are "name:type" in wire order. The name _ marks a reserved
// field. The type shortview is a short string that is decoded without a copy.
type method struct {
	id     uint16
	name   string
	fields string
}

const (
	tuneFields         = "channel-max:short frame-max:long heartbeat:short"
	closeFields        = "reply-code:code reply-text:shortstr class-id:short method-id:short"
	exchangeBindFields = "_:short destination:shortstr source:shortstr routing-key:shortstr no-wait:bit arguments:table"
)

var classes = []class{
	{10, "connection", []method{
		{10, "start", "version-major:octet version-minor:octet server-properties:table mechanisms:longstr locales:longstr"},
		{11, "start-ok", "client-properties:table mechanism:shortstr response:longstr locale:shortstr"},
		{20, "secure", "challenge:longstr"},
		{21, "secure-ok", "response:longstr"},
		{30, "tune", tuneFields},
		{31, "tune-ok", tuneFields},
		{40, "open", "virtual-host:shortstr _:shortstr _:bit"},
		{41, "open-ok", "_:shortstr"},
		{50, "close", closeFields},
		{51, "close-ok", ""},
		{60, "blocked", "reason:shortstr"},
		{61, "unblocked", ""},
		{70, "update-secret", "new-secret:longstr reason:shortstr"},
		{71, "update-secret-ok", ""},
	}},
	{20, "channel", []method{
		{10, "open", "_:shortstr"},
		{11, "open-ok", "_:longstr"},
		{20, "flow", "active:bit"},
		{21, "flow-ok", "active:bit"},
		{40, "close", closeFields},
		{41, "close-ok", ""},
	}},
	{30, "access", []method{
		{10, "request", "realm:shortstr exclusive:bit passive:bit active:bit write:bit read:bit"},
		{11, "request-ok", "ticket:short"},
	}},
	{40, "exchange", []method{
		{10, "declare", "_:short exchange:shortstr type:shortstr " +
			"passive:bit durable:bit auto-delete:bit internal:bit no-wait:bit arguments:table"},
		{11, "declare-ok", ""},
		{20, "delete", "_:short exchange:shortstr if-unused:bit no-wait:bit"},
		{21, "delete-ok", ""},
		{30, "bind", exchangeBindFields},
		{31, "bind-ok", ""},
		{40, "unbind", exchangeBindFields},
		{51, "unbind-ok", ""},
	}},
	{50, "queue", []method{
		{10, "declare", "_:short queue:shortstr passive:bit durable:bit exclusive:bit auto-delete:bit no-wait:bit arguments:table"},
		{11, "declare-ok", "queue:shortstr message-count:long consumer-count:long"},
		{20, "bind", "_:short queue:shortstr exchange:shortstr routing-key:shortstr no-wait:bit arguments:table"},
		{21, "bind-ok", ""},
		{30, "purge", "_:short queue:shortstr no-wait:bit"},
		{31, "purge-ok", "message-count:long"},
		{40, "delete", "_:short queue:shortstr if-unused:bit if-empty:bit no-wait:bit"},
		{41, "delete-ok", "message-count:long"},
		{50, "unbind", "_:short queue:shortstr exchange:shortstr routing-key:shortstr arguments:table"},
		{51, "unbind-ok", ""},
	}},
	{60, "basic", []method{
		{10, "qos", "prefetch-size:long prefetch-count:short global:bit"},
		{11, "qos-ok", ""},
		{20, "consume", "_:short queue:shortstr consumer-tag:shortstr no-local:bit no-ack:bit exclusive:bit no-wait:bit arguments:table"},
		{21, "consume-ok", "consumer-tag:shortstr"},
		{30, "cancel", "consumer-tag:shortstr no-wait:bit"},
		{31, "cancel-ok", "consumer-tag:shortstr"},
		{40, "publish", "_:short exchange:shortview routing-key:shortview mandatory:bit immediate:bit"},
		{50, "return", "reply-code:code reply-text:shortstr exchange:shortview routing-key:shortview"},
		{60, "deliver", "consumer-tag:shortview delivery-tag:longlong redelivered:bit exchange:shortview routing-key:shortview"},
		{70, "get", "_:short queue:shortstr no-ack:bit"},
		{71, "get-ok", "delivery-tag:longlong redelivered:bit exchange:shortview routing-key:shortview message-count:long"},
		{72, "get-empty", "_:shortstr"},
		{80, "ack", "delivery-tag:longlong multiple:bit"},
		{90, "reject", "delivery-tag:longlong requeue:bit"},
		{100, "recover-async", "requeue:bit"},
		{110, "recover", "requeue:bit"},
		{111, "recover-ok", ""},
		{120, "nack", "delivery-tag:longlong multiple:bit requeue:bit"},
	}},
	{85, "confirm", []method{
		{10, "select", "no-wait:bit"},
		{11, "select-ok", ""},
	}},
	{90, "tx", []method{
		{10, "select", ""},
		{11, "select-ok", ""},
		{20, "commit", ""},
		{21, "commit-ok", ""},
		{30, "rollback", ""},
		{31, "rollback-ok", ""},
	}},
}
