package e2e

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestDelaysAndRetriesOutlastTheLeader(t *testing.T) {
	t.Parallel()
	const messages, wait = 200, 3 * time.Second
	c := testcluster.Start(t, 3)
	leader, follower := c.Leader(), c.Followers()[0]
	channel := follower.Channel()
	check(t, channel.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	declare(t, channel, "delayed")
	check(t, channel.QueueBind("delayed", "", "later", false, nil))
	declareWith(t, channel, "retried", amqp.Table{"x-delayed-retry-type": "all", "x-delayed-retry-min": wait.Milliseconds()})
	sendConfirmed(t, leader, "", "retried", 1, noHeaders)
	delayed, retried := subscribe(t, follower, "delayed", nil), subscribe(t, follower, "retried", nil)

	began := time.Now()
	check(t, testcluster.Receive(t, "the first try", retried).Nack(false, true))
	sendConfirmed(t, leader, "later", "", messages, func(int) amqp.Table { return amqp.Table{"x-delay": wait.Milliseconds()} })
	leader.Kill()
	for pending := []<-chan amqp.Delivery{delayed, retried}; pending[0] != nil || pending[1] != nil; {
		var d amqp.Delivery
		select {
		case d = <-pending[0]:
			pending[0] = nil
		case d = <-pending[1]:
			pending[1] = nil
		case <-time.After(testcluster.Patience):
			t.Fatal("a message never came")
		}
		if waited := time.Since(began); waited < wait || string(d.Body) != "0" {
			t.Fatalf("message %q came through %q after %v", d.Body, d.Exchange, waited)
		}
	}
	expectNumbers(t, delayed, 1, messages, func(_ int, d amqp.Delivery) {
		if d.Headers["x-delay"] != -wait.Milliseconds() {
			t.Fatalf("x-delay is %v", d.Headers["x-delay"])
		}
	})
}
