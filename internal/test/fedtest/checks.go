package fedtest

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// These checks hold whichever make of broker is at either end.

// CheckRouting binds and unbinds an exchange of each type, called PREFIX-TYPE, while its link runs.
func CheckRouting(t *testing.T, up, down *Site, prefix string) {
	for _, c := range []struct {
		kind, bound, wanted, other string
		arguments                  amqp.Table
	}{
		{"direct", "red", "red", "blue", nil},
		{"topic", "order.#", "order.paid.br", "stock.br", nil},
		{"headers", "", "pdf", "zip", amqp.Table{"x-match": "all", "key": "pdf", "x-long": strings.Repeat("x", 10_000)}},
		{"fanout", "", "any", "", nil},
	} {
		x := prefix + "-" + c.kind
		send := func(key, body string) {
			up.Publish(x, key, amqp.Publishing{Headers: amqp.Table{"key": key}, Body: []byte(body)})
		}
		down.Exchange(x, c.kind)
		down.Queue(x, nil)
		down.Follow(x, Object{"uri": up.URI()})
		down.AwaitLink(x, "runs", Runs)
		send(c.wanted, "too early")
		down.Bind(x, x, c.bound, c.arguments)
		up.AwaitBindings(x, 1)
		if c.other != "" {
			send(c.other, "unwanted")
		}
		send(c.wanted, "wanted")
		down.Expect(x, "wanted")

		channel, done := down.Channel()
		Check(t, channel.QueueUnbind(x, c.bound, x, c.arguments))
		done()
		up.AwaitBindings(x, 0)
	}
}

// CheckMessage sends a large one with every property.
func CheckMessage(t *testing.T, up, down *Site, x string) {
	down.Inbox(x)
	down.Follow(x, Object{"uri": up.URI()})
	down.AwaitLink(x, "runs", Runs)
	sent := amqp.Publishing{
		ContentType: "text/plain", ContentEncoding: "utf-8", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
		Expiration: "600000", MessageId: "m", Timestamp: time.Unix(1e9, 0), Type: "t", UserId: "guest", AppId: "a",
		Headers: amqp.Table{"short": int16(1), "long": int64(2), "list": []any{"é", true, nil}, "table": amqp.Table{"bytes": []byte{0, 255}}},
		Body:    bytes.Repeat([]byte("0123456"), 300_000),
	}
	up.Publish(x, "key", sent)
	d := down.Take(x, 1)[0]

	var name struct{ Name string }
	Check(t, up.Try("GET", "cluster-name", nil, &name))
	entries, _ := d.Headers["x-received-from"].([]any)
	if len(entries) != 1 || entries[0].(amqp.Table)["cluster-name"] != name.Name || entries[0].(amqp.Table)["uri"] != "amqp://"+up.Addrs().AMQP+"/%2F" {
		t.Errorf("x-received-from is %v", entries)
	}
	if !bytes.Equal(d.Body, sent.Body) || d.Exchange != x || d.RoutingKey != "key" {
		t.Errorf("%d bytes came to %q with the key %q", len(d.Body), d.Exchange, d.RoutingKey)
	}
	delete(d.Headers, "x-received-from")
	sent.Body, sent.UserId = nil, "" // the upstream's users are not trusted
	got := amqp.Publishing{
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Headers: d.Headers,
	}
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("the properties are\n%+v, not\n%+v", got, sent)
	}
}
