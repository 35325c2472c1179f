package conformance

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestEachSettingAdmitsItsLastAndRefusesTheNext(t *testing.T) {
	t.Parallel()
	const predeclaredExchanges = 7
	for setting, test := range map[string]struct {
		value int
		add   func(c *client, name string) error // must work three times
		code  int
		words string
	}{
		"max-queues": {4, func(c *client, name string) error { return c.tryDeclare(name, nil) }, amqp.PreconditionFailed, "queue limit"},
		"max-exchanges": {3 + predeclaredExchanges, func(c *client, name string) error {
			return c.ExchangeDeclare(name, "direct", true, false, false, false, nil)
		}, amqp.PreconditionFailed, "exchange limit"},
		"max-bindings": {3, func(c *client, name string) error {
			return c.QueueBind("q", name, "amq.direct", false, nil)
		}, amqp.PreconditionFailed, "binding limit"},
		"max-consumers-per-channel": {3, func(c *client, name string) error {
			_, err := c.Consume("q", name, false, false, false, false, nil)
			return err
		}, amqp.NotAllowed, "consumers per channel"},
		"max-unacked-per-channel": {3, func(c *client, name string) error {
			c.fill("q", name)
			_, _, err := c.Get("q", false)
			return err
		}, amqp.PreconditionFailed, "unacknowledged"},
		"max-fan-out": {3, func(c *client, name string) error {
			c.bind(c.declare(name, nil), "amq.fanout", "", nil)
			return c.tryPublish("amq.fanout", "", amqp.Publishing{})
		}, amqp.PreconditionFailed, "would reach 4 queues"},
		"max-transaction-size": {3, commitSoMany, amqp.PreconditionFailed, "transaction exceeds"},
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			c := connect(t, testcluster.Start(t, 1, "--"+setting, strconv.Itoa(test.value)).Nodes[0].URL())
			c.declare("q", nil)
			for _, name := range []string{"1", "2", "3"} {
				check(t, test.add(c, name))
			}
			refused(t, test.add(c, "4"), test.code, test.words)
		})
	}
}

func commitSoMany(c *client, count string) error {
	channel, err := c.conn.Channel()
	check(c.t, err)
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	check(c.t, channel.Tx())
	publishes, _ := strconv.Atoi(count)
	for range publishes {
		check(c.t, channel.Publish("", "q", false, false, amqp.Publishing{}))
	}
	if channel.TxCommit() != nil {
		return testcluster.Receive(c.t, "the channel to close", closed)
	}
	return nil
}

func TestMessageSize(t *testing.T) {
	t.Parallel()
	for limit, flags := range map[int][]string{16 << 20: nil, 128 << 20: {"--max-message-size", "128MiB"}} {
		c := connect(t, testcluster.Start(t, 1, flags...).Nodes[0].URL())
		queue, body := c.declare("large", nil), make([]byte, limit+1)
		_, _ = rand.Read(body) // it never fails
		c.publish("", queue, amqp.Publishing{Body: body[:limit]})
		equal(t, "body is intact", bytes.Equal(c.take(queue).Body, body[:limit]), true)
		refused(t, c.tryPublish("", queue, amqp.Publishing{Body: body}), amqp.PreconditionFailed, fmt.Sprint("max size ", limit))
		equal(t, "messages kept", openChannel(t, c.conn).depth(queue), 1)
	}
}

func TestConnectionsChannelsAndFrames(t *testing.T) {
	t.Parallel()
	url := testcluster.Start(t, 1, "--max-connections", "2", "--channel-max", "3", "--frame-max", "8KiB").Nodes[0].URL()
	first, second := connect(t, url), connect(t, url)
	equal(t, "channel-max", first.conn.Config.ChannelMax, 3)
	equal(t, "frame-max", first.conn.Config.FrameSize, 8192)
	_, err := dial(t, url, amqp.Config{})
	refused(t, err, amqp.NotAllowed, "limit (2)")

	header := func(frameBytes int) amqp.Publishing {
		const otherBytes = 12 + 2 + 4 + 2 + 5 // header, flags, table size, name, type and size
		return amqp.Publishing{Headers: amqp.Table{"k": make([]byte, frameBytes-otherBytes)}}
	}
	second.publish("", "nowhere", header(8192))
	refused(t, second.tryPublish("", "nowhere", header(8193)), amqp.FrameError, "frame-max of 8192")
	testcluster.Eventually(t, "the closed connection's place is free", func() error {
		_, err := dial(t, url, amqp.Config{})
		return err
	})
}

func TestASilentSocketIsClosedAtTheLoginTimeout(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, 1, "--login-timeout", "200ms").Nodes[0]
	began := time.Now()
	conn, err := net.Dial("tcp", node.Addrs.AMQP)
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(began.Add(9*time.Second))) // short of the default
	_, err = io.ReadAll(conn)
	check(t, err)
	if waited := time.Since(began); waited < 200*time.Millisecond {
		t.Fatalf("closed after %v", waited)
	}
}

func TestQuotasCountAcrossNodes(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 3).Nodes
	admin, app := nodes[0], addUser(t, nodes[0], "app", ".*")

	administer(t, admin, http.MethodPut, "vhost-limits/%2F/max-queues", `{"value":1}`)
	first, second := connect(t, app(nodes[1])), connect(t, app(nodes[2]))
	first.declare("one", nil)
	refused(t, openChannel(t, second.conn).tryDeclare("two", nil), amqp.PreconditionFailed, "queue limit in vhost")

	for _, quota := range []string{"user-limits/app/max-connections", "vhost-limits/%2F/max-connections"} {
		administer(t, admin, http.MethodPut, quota, `{"value":3}`)
		third, err := dial(t, app(admin), amqp.Config{})
		check(t, err)
		_, err = dial(t, app(admin), amqp.Config{})
		refused(t, err, amqp.NotAllowed, "connection limit (3)")
		check(t, third.Close())
		administer(t, admin, http.MethodDelete, quota, "")
	}

	administer(t, admin, http.MethodPut, "user-limits/app/max-channels", `{"value":3}`)
	_, err := connect(t, app(admin)).conn.Channel()
	refused(t, err, amqp.NotAllowed, "user limit of (3)")
}
