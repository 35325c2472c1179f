package e2e

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func declareWith(t *testing.T, channel *amqp.Channel, queue string, arguments amqp.Table) amqp.Queue {
	t.Helper()
	q, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	check(t, err)
	return q
}

// sendConfirmed returns once all the messages are confirmed. Each body is its number, and so is an empty key.
func sendConfirmed(t *testing.T, n *testcluster.Node, exchange, key string, count int, headers func(number int) amqp.Table) {
	t.Helper()
	channel := n.Channel()
	check(t, channel.Confirm(false))
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, count))
	for number := range count {
		text, routingKey := strconv.Itoa(number), key
		if key == "" {
			routingKey = text
		}
		check(t, channel.Publish(exchange, routingKey, false, false, amqp.Publishing{Body: []byte(text), Headers: headers(number)}))
	}
	for range count {
		if !testcluster.Receive(t, "a confirm", confirms).Ack {
			t.Fatal("a message was not confirmed")
		}
	}
}

func noHeaders(int) amqp.Table { return nil }

func subscribe(t *testing.T, n *testcluster.Node, queue string, arguments amqp.Table) <-chan amqp.Delivery {
	t.Helper()
	channel := n.Channel()
	check(t, channel.Qos(1000, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, arguments)
	check(t, err)
	return deliveries
}

// expectNumbers acks the messages with the numbers from first up to end, which must come in order.
func expectNumbers(t *testing.T, deliveries <-chan amqp.Delivery, first, end int, inspect func(number int, d amqp.Delivery)) {
	t.Helper()
	for number := first; number < end; number++ {
		d := testcluster.Receive(t, "a delivery", deliveries)
		if string(d.Body) != strconv.Itoa(number) {
			t.Fatalf("got message %q, want %d", d.Body, number)
		}
		if inspect(number, d); number%100 == 99 || number == end-1 {
			check(t, d.Ack(true))
		}
	}
}
