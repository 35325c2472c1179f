package e2e

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// mistake is a client's fault, with the reply code that RabbitMQ gives it and the words that name its cause.
type mistake struct {
	code  int
	cause string
	make  func(*amqp.Channel) error
}

var channelMistakes = []mistake{
	{amqp.NotFound, "no queue 'absent'", func(c *amqp.Channel) error {
		_, _, err := c.Get("absent", false)
		return err
	}},
	{amqp.NotFound, "no exchange 'absent'", func(c *amqp.Channel) error {
		return c.Publish("absent", "", false, false, amqp.Publishing{})
	}},
	{amqp.AccessRefused, "amq.mine", func(c *amqp.Channel) error {
		return c.ExchangeDeclare("amq.mine", "direct", true, false, false, false, nil)
	}},
	{amqp.AccessRefused, "default exchange", func(c *amqp.Channel) error {
		return c.QueueBind("full", "key", "", false, nil)
	}},
	{amqp.ResourceLocked, "mine", declareExclusive},
	{amqp.PreconditionFailed, "durable", func(c *amqp.Channel) error {
		_, err := c.QueueDeclare("full", false, false, false, false, nil)
		return err
	}},
	{amqp.PreconditionFailed, "x-message-ttl", func(c *amqp.Channel) error {
		_, err := c.QueueDeclare("new", true, false, false, false, amqp.Table{"x-message-ttl": "soon"})
		return err
	}},
	{amqp.PreconditionFailed, "not empty", func(c *amqp.Channel) error {
		_, err := c.QueueDelete("full", false, true, false)
		return err
	}},
	{amqp.PreconditionFailed, "unknown delivery tag 7", func(c *amqp.Channel) error { return c.Ack(7, false) }},
	{amqp.PreconditionFailed, "expiration 'soon'", func(c *amqp.Channel) error {
		return c.Publish("", "full", false, false, amqp.Publishing{Expiration: "soon"})
	}},
	{amqp.PreconditionFailed, "message size", func(c *amqp.Channel) error {
		return c.Publish("", "full", false, false, amqp.Publishing{Body: make([]byte, mib+1)})
	}},
}

var connectionMistakes = []mistake{
	{amqp.NotImplemented, "immediate", func(c *amqp.Channel) error {
		return c.Publish("", "full", false, true, amqp.Publishing{})
	}},
	{amqp.NotImplemented, "active=false", func(c *amqp.Channel) error { return c.Flow(false) }},
}

// expectReply makes the mistake on a new channel of the connection.
func (m mistake) expectReply(t *testing.T, conn *amqp.Connection) {
	t.Helper()
	channel, err := conn.Channel()
	check(t, err)
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	_ = m.make(channel) // a method with no answer of its own returns before the refusal
	reason := testcluster.Receive(t, "the refusal for "+m.cause, closed)
	if replyCode(reason) != m.code || !strings.Contains(reason.Reason, m.cause) {
		t.Errorf("expected %d with %q, got %v", m.code, m.cause, reason)
	}
}

func TestAMistakeClosesOnlyItsChannelOrConnection(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, "--max-message-size", "1MiB")
	n := c.Followers()[0]
	kept := fill(t, n, "full", 10, bodyBytes)
	check(t, declareExclusive(c.Others(n)[0].Channel()))
	traffic := startLoad(t, c.Nodes...)

	conn := n.Dial()
	sibling, err := conn.Channel()
	check(t, err)
	for _, m := range channelMistakes {
		m.expectReply(t, conn)
		declare(t, sibling, "full")
	}
	for _, m := range connectionMistakes {
		conn := n.Dial()
		m.expectReply(t, conn)
		if !conn.IsClosed() {
			t.Errorf("the connection has outlived the refusal for %s", m.cause)
		}
	}

	traffic.flow(256 * kib)
	traffic.finish()
	drain(t, n, kept)
	if exists(t, n, "new") {
		t.Error("a refused declare has made a queue")
	}
}
