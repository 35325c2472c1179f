package fedtest

import (
	"fmt"
	"regexp"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// FollowQueue declares a queue, and federates it from an upstream of the same name.
func (s *Site) FollowQueue(queue string, upstream Object) {
	s.t.Helper()
	s.Queue(queue, nil)
	s.Put(Route("parameters/federation-upstream", queue), Object{"value": upstream})
	s.Put(Route("policies", queue), Object{
		"pattern": "^" + regexp.QuoteMeta(queue) + "$", "apply-to": "queues", "definition": Object{"federation-upstream": queue},
	})
	type link struct{ Type, Queue, Status string }
	AwaitList(s, "federation-links", queue+" is linked", func(all []link) bool {
		for _, l := range all {
			if l == (link{"queue", queue, "running"}) {
				return true
			}
		}
		return false
	})
}

// AwaitConsumers waits until a queue has exactly so many.
func (s *Site) AwaitConsumers(queue string, count int) {
	s.t.Helper()
	channel, done := s.Channel()
	defer done()
	testcluster.Eventually(s.t, fmt.Sprint(queue, " has ", count, " consumers"), func() error {
		q, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		if err == nil && q.Consumers != count {
			return fmt.Errorf("it has %d", q.Consumers)
		}
		return err
	})
}

// CheckQueueLink has a queue pull from its upstream, but only for an idle consumer.
func CheckQueueLink(t *testing.T, up, down *Site, queue string) {
	t.Helper()
	const total, prefetch = 300, 10
	up.Inbox(queue)
	up.Send(queue, "a.key", Numbers(1, total)...)
	down.FollowQueue(queue, Object{"uri": up.URI(), "prefetch-count": prefetch})
	if left := up.Ready(queue); left != total {
		t.Fatalf("without a consumer, the link took %d messages", total-left)
	}

	channel, done := down.Channel()
	defer done()
	Check(t, channel.Qos(1, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	Check(t, err)
	d := testcluster.Receive(t, "the first message", deliveries)
	up.AwaitConsumers(queue, 0)
	if left := up.Ready(queue); down.Cluster != nil && left < total-3*prefetch {
		t.Errorf("for a busy consumer, the link took %d messages", total-left)
	}
	// RabbitMQ's link keeps the address in headers.
	if exchange, key := d.Exchange, d.RoutingKey; down.Cluster != nil && (exchange != queue || key != "a.key") || d.DeliveryMode != amqp.Persistent {
		t.Errorf("a message came as %+v", d)
	}
	for i, body := range Numbers(1, total) {
		if i > 0 {
			d = testcluster.Receive(t, "message "+body, deliveries)
		}
		if string(d.Body) != body {
			t.Fatalf("%q came in place of %q", d.Body, body)
		}
		Check(t, d.Ack(false))
	}

	// The upstream's own consumers go first.
	up.AwaitConsumers(queue, 1)
	own, leave := up.Channel()
	defer leave()
	near, err := own.Consume(queue, "", true, false, false, false, nil)
	Check(t, err)
	up.Send(queue, "", Numbers(1, 20)...)
	for _, body := range Numbers(1, 20) {
		if d := testcluster.Receive(t, "a message at the upstream", near); string(d.Body) != body {
			t.Fatalf("the upstream's consumer got %q in place of %q", d.Body, body)
		}
	}
}
