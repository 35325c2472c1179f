package amqp10

import (
	"strings"
	"testing"

	library "github.com/Azure/go-amqp"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

func (s *server) hasQueue(name string) (found bool) {
	s.broker.Query(func(view command.View) { _, found = view.Queue("/", name) })
	return found
}

func (s *server) addPowerlessUser() {
	s.broker.Administer(command.PutUser{User: command.User{Name: "nobody"}})
	s.broker.Administer(command.PutPermission{VHost: "/", User: "nobody"})
}

func TestARefusedLinkSparesItsSession(t *testing.T) {
	s := start(t, transport.Config{ChannelMax: 2})
	s.declare("q", nil)
	s.addPowerlessUser()
	guest, nobody := s.session("guest"), s.session("nobody")
	sql := func(text string) *library.ReceiverOptions {
		return &library.ReceiverOptions{Filters: []library.LinkFilter{library.NewLinkFilter("sql-filter", 0x120, text)}}
	}
	refusal := func(_ any, err error) error { return err }
	wantCondition(t, refusal(guest.NewSender(s.ctx, "/queues/missing", nil)), proto.NotFound)
	wantCondition(t, refusal(guest.NewSender(s.ctx, "/exchanges/missing/key", nil)), proto.NotFound)
	wantCondition(t, refusal(guest.NewSender(s.ctx, "/exchanges/amq.default/q", nil)), proto.InvalidField)
	wantCondition(t, refusal(guest.NewReceiver(s.ctx, "/queues/missing", nil)), proto.NotFound)
	wantCondition(t, refusal(guest.NewReceiver(s.ctx, "/exchanges/amq.topic/key", nil)), proto.InvalidField)
	wantCondition(t, refusal(guest.NewReceiver(s.ctx, "/queues/q", sql("a = "))), proto.InvalidField)
	wantCondition(t, refusal(guest.NewReceiver(s.ctx, "/queues/q", sql("a = 1"))), proto.NotImplemented)
	wantCondition(t, refusal(nobody.NewSender(s.ctx, "/queues/q", nil)), proto.UnauthorizedAccess)
	wantCondition(t, refusal(nobody.NewReceiver(s.ctx, "/queues/q", nil)), proto.UnauthorizedAccess)
	wantCondition(t, refusal(nobody.NewSender(s.ctx, "undeclared", nil)), proto.UnauthorizedAccess)
	must(t, refusal(guest.NewSender(s.ctx, "/queues/q", nil)))
	must(t, refusal(guest.NewSender(s.ctx, "/queues/q", nil)))
	wantCondition(t, refusal(guest.NewSender(s.ctx, "/queues/q", nil)), proto.ResourceLimitExceeded)
}

func TestOldAddresses(t *testing.T) {
	s := start(t, transport.Config{})
	for _, pair := range [][2]string{
		{"bare", "/amq/queue/bare"}, {"/queue/made", "made"}, {"/topic/a.b", "/topic/a.*"},
		{"/exchange/amq.direct", "/exchange/amq.direct/subject"},
	} {
		sender := s.sender(pair[0])
		receiver := s.receiver(pair[1], nil)
		must(t, sender.Send(s.ctx, &library.Message{Properties: &library.MessageProperties{Subject: new("subject")}, Value: pair[0]}, nil))
		equal(t, pair[1], s.receive(receiver).Value, pair[0])
	}
}

func TestDynamicQueuesGoWithTheirLinks(t *testing.T) {
	s := start(t, transport.Config{})
	for capability, prefix := range map[string]string{"temporary-queue": "/queues/amq.dyn-", directReplyCapability: "/queues/amq.rabbitmq.reply-to."} {
		receiver := s.receiver("", &library.ReceiverOptions{DynamicAddress: true, SourceCapabilities: []string{capability}})
		address := receiver.Address()
		if !strings.HasPrefix(address, prefix) {
			t.Fatalf("the address is %s", address)
		}
		sender := s.sender(address)
		must(t, sender.Send(s.ctx, &library.Message{Value: "reply"}, nil))
		equal(t, "reply", s.receive(receiver).Value, "reply")
		must(t, receiver.Close(s.ctx))
		wantCondition(t, sender.Send(s.ctx, &library.Message{Value: "late"}, nil), proto.ResourceDeleted)
	}
}

func TestConsumerLosesItsQueueOrCannotTakeAMessage(t *testing.T) {
	s := start(t, transport.Config{})
	s.declare("q", nil)
	s.fill("q", strings.Repeat("x", 1000))
	small := s.receiver("/queues/q", &library.ReceiverOptions{MaxMessageSize: 500, RequestedSenderSettleMode: library.SenderSettleModeSettled.Ptr()})
	_, err := small.Receive(s.ctx, nil)
	wantCondition(t, err, proto.MessageSizeExceeded)
	receiver := s.receiver("/queues/q", nil)
	equal(t, "first acquirer", s.receive(receiver).Header.FirstAcquirer, true)
	_, err = s.channel.QueueDelete("q", false, false, false)
	must(t, err)
	_, err = receiver.Receive(s.ctx, nil)
	wantCondition(t, err, proto.ResourceDeleted)
}

// manager returns a function that makes a management request.
func (s *server) manager(user string) func(verb, path string, body any) (*library.Message, error) {
	session := s.session(user)
	requests, err := session.NewSender(s.ctx, managementAddress, &library.SenderOptions{Name: "pair", SettlementMode: library.SenderSettleModeSettled.Ptr()})
	must(s.t, err)
	replies, err := session.NewReceiver(s.ctx, managementAddress, &library.ReceiverOptions{Name: "pair"})
	must(s.t, err)
	return func(verb, path string, body any) (*library.Message, error) {
		properties := &library.MessageProperties{MessageID: path, Subject: &verb, To: &path, ReplyTo: new("$me")}
		must(s.t, requests.Send(s.ctx, &library.Message{Properties: properties, Value: body}, nil))
		return replies.Receive(s.ctx, nil)
	}
}

func TestRepliesThatWaitAreLimitedInBytes(t *testing.T) {
	s := start(t, transport.Config{})
	c := s.raw(transport.MaxFrameMax, openWindow)
	const idBytes = 100_000
	properties := proto.NewList(nil, proto.PropertiesType)
	request := properties.Binary(make([]byte, idBytes)).End()
	attachPair := func(name string, handle uint32) {
		replies := proto.Attach{Name: name, Handle: handle + 1, Role: proto.Receiver, Source: terminus(proto.SourceType, managementAddress)}
		requests := proto.Attach{Name: name, Handle: handle, Role: proto.Sender, Target: terminus(proto.TargetType, managementAddress)}
		c.write(requests.AppendFrame(replies.AppendFrame(nil, 0), 0))
		c.expect(proto.AttachType)
		c.expect(proto.AttachType)
		c.expect(proto.FlowType)
	}
	attachPair("unread", 0)
	for range maxUnreadReplyBytes/idBytes + 2 {
		c.transfer(proto.Transfer{Settled: true}, request)
	}
	_ = c.expectError(proto.DetachType, proto.ResourceLimitExceeded)

	// Neither those that were dropped nor those that were sent go on counting.
	attachPair("read", 2)
	c.flow(credit(3, 0, 100))
	for range maxUnreadReplyBytes/idBytes + 2 {
		c.transfer(proto.Transfer{Handle: 2, Settled: true}, request)
		c.expectMessage()
	}
}

func TestManagement(t *testing.T) {
	s := start(t, transport.Config{})
	type fields = map[string]any
	request := s.manager("guest")
	do := func(verb, path string, body any, status string) any {
		t.Helper()
		reply, err := request(verb, path, body)
		must(t, err)
		equal(t, verb+" "+path, []any{*reply.Properties.Subject, reply.Properties.CorrelationID}, []any{status, path})
		return reply.Value
	}
	do("PUT", "/queues/a%20b", fields{"arguments": fields{"x-queue-type": "quorum"}}, "201")
	do("PUT", "/queues/a%20b", fields{"arguments": fields{"x-queue-type": "quorum"}}, "200")
	do("PUT", "/queues/a%20b", fields{"durable": false}, "409")
	do("PUT", "/queues/log", fields{"arguments": fields{"x-queue-type": "stream"}}, "201")
	do("PUT", "/queues/", fields{}, "400")
	do("PUT", "/queues/amq.mine", fields{}, "403")
	do("PUT", "/queues/typo", fields{"durable": "yes"}, "400")
	do("DELETE", "/queues/log/messages", nil, "400")
	do("GET", "/queues/missing", nil, "404")
	do("GET", "/nothing", nil, "400")
	do("PUT", "/exchanges/x", fields{"type": "no such type"}, "400")
	do("PUT", "/exchanges/x", fields{"type": "headers"}, "204")
	do("PUT", "/exchanges/x", fields{}, "409")
	for _, arguments := range []fields{{}, {"colour": "red"}} {
		do("POST", "/bindings", fields{"source": "x", "destination_queue": "a b", "binding_key": "k;=", "arguments": arguments}, "204")
	}
	for left := 2; left > 0; left-- {
		bindings := do("GET", "/bindings?src=x&dstq=a+b&key=k%3B%3D", nil, "200").([]any)
		equal(t, "bindings", len(bindings), left)
		do("DELETE", bindings[left-1].(fields)["location"].(string), nil, "204")
	}
	s.fill("a b", "1", "2")
	info := do("GET", "/queues/a%20b", nil, "200").(fields)
	equal(t, "queue", []any{info["name"], info["type"], info["message_count"], info["replicas"]}, []any{"a b", "quorum", uint64(2), []string{"n"}})
	equal(t, "purged", do("DELETE", "/queues/a%20b/messages", nil, "200"), fields{"message_count": uint64(2)})
	do("DELETE", "/queues/a%20b", nil, "200")
	do("DELETE", "/exchanges/x", nil, "204")
	equal(t, "the queue is there", s.hasQueue("a b"), false)

	s.addPowerlessUser()
	_, err := s.manager("nobody")("DELETE", "/queues/log", nil)
	wantCondition(t, err, proto.UnauthorizedAccess)
	equal(t, "the stream is there", s.hasQueue("log"), true)
}

func TestTokenRenewal(t *testing.T) {
	s := start(t, transport.Config{CheckToken: checkToken})
	_, err := s.manager(tokenUser)("PUT", "/queues/q", nil)
	wantCondition(t, err, proto.UnauthorizedAccess)

	request := s.manager(tokenUser)
	renewed, err := request("PUT", "/auth/tokens", []byte("configure:*/*"))
	must(t, err)
	declared, err := request("PUT", "/queues/q", nil)
	must(t, err)
	equal(t, "statuses", []string{*renewed.Properties.Subject, *declared.Properties.Subject}, []string{"204", "201"})
	_, err = request("PUT", "/auth/tokens", []byte("forged"))
	wantCondition(t, err, proto.UnauthorizedAccess)
}
