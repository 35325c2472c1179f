package conformance

import (
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// client is a channel in confirm mode, on a connection of its own. Its
// lower-case methods end the test if they fail.
type client struct {
	*amqp.Channel
	t      *testing.T
	conn   *amqp.Connection
	closed chan *amqp.Error
}

func dial(t *testing.T, url string, config amqp.Config) (*amqp.Connection, error) {
	config.Heartbeat = testcluster.Patience
	if config.Dial == nil {
		config.Dial = amqp.DefaultDial(testcluster.Patience)
	}
	conn, err := amqp.DialConfig(url, config)
	if err == nil {
		t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }) // the broker may have closed it
	}
	return conn, err
}

func connect(t *testing.T, url string) *client {
	t.Helper()
	return connectWith(t, url, amqp.Config{})
}

func connectWith(t *testing.T, url string, config amqp.Config) *client {
	t.Helper()
	conn, err := dial(t, url, config)
	check(t, err)
	return openChannel(t, conn)
}

func openChannel(t *testing.T, conn *amqp.Connection) *client {
	t.Helper()
	channel, err := conn.Channel()
	check(t, err)
	check(t, channel.Confirm(false))
	return &client{Channel: channel, t: t, conn: conn, closed: channel.NotifyClose(make(chan *amqp.Error, 1))}
}

func (c *client) tryDeclare(queue string, arguments amqp.Table) error {
	_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
	return err
}

func (c *client) declare(queue string, arguments amqp.Table) string {
	c.t.Helper()
	check(c.t, c.tryDeclare(queue, arguments))
	return queue
}

func (c *client) bind(queue, exchange, key string, arguments amqp.Table) {
	c.t.Helper()
	check(c.t, c.QueueBind(queue, key, exchange, false, arguments))
}

// tryPublish waits for the confirm, or for the reason why the channel closed.
func (c *client) tryPublish(exchange, key string, message amqp.Publishing) error {
	c.t.Helper()
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, message)
	if err == nil {
		testcluster.Receive(c.t, "a confirm", confirm.Done())
		if confirm.Acked() {
			return nil
		}
	}
	return c.closing()
}

func (c *client) publish(exchange, key string, message amqp.Publishing) {
	c.t.Helper()
	check(c.t, c.tryPublish(exchange, key, message))
}

func (c *client) fill(queue string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.publish("", queue, amqp.Publishing{Body: []byte(body)})
	}
}

func (c *client) closing() error {
	c.t.Helper()
	if err := testcluster.Receive(c.t, "the channel to close", c.closed); err != nil {
		return err
	}
	return amqp.ErrClosed
}

// take waits for the queue to have a message, and does not acknowledge it.
func (c *client) take(queue string) (message amqp.Delivery) {
	c.t.Helper()
	testcluster.Eventually(c.t, queue+" has a message", func() error {
		got, found, err := c.Get(queue, false)
		check(c.t, err)
		message = got
		if !found {
			return errors.New("it is empty")
		}
		return nil
	})
	return message
}

func (c *client) consume(queue string) <-chan amqp.Delivery {
	c.t.Helper()
	deliveries, err := c.Consume(queue, "", false, false, false, false, nil)
	check(c.t, err)
	return deliveries
}

func (c *client) next(deliveries <-chan amqp.Delivery) amqp.Delivery {
	c.t.Helper()
	message := testcluster.Receive(c.t, "a delivery", deliveries)
	if message.DeliveryTag == 0 {
		c.t.Fatalf("the consumer ended: %v", c.closing())
	}
	return message
}

func (c *client) depth(queue string) int {
	c.t.Helper()
	state, err := c.QueueDeclarePassive(queue, true, false, false, false, nil)
	check(c.t, err)
	return state.Messages
}

func administer(t *testing.T, node *testcluster.Node, method, path, body string) {
	t.Helper()
	if status, answer := node.HTTP(method, "/api/"+path, body); status >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func refused(t *testing.T, err error, code int, words string) {
	t.Helper()
	if reply, ok := errors.AsType[*amqp.Error](err); !ok || reply.Code != code || !strings.Contains(reply.Reason, words) {
		t.Fatalf("got %v, want %d with %q", err, code, words)
	}
}
