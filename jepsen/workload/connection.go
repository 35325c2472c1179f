package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	loginTimeout   = 3 * time.Second
	reconnectPause = 300 * time.Millisecond

	// A client hangs up on a broker that keeps it waiting. The patient
	// ones outlast the broker's own timeouts, and so see it recover.
	minPatience = 3 * time.Second
	maxPatience = 20 * time.Second

	// meanStay moves clients around, or all would end up on the luckiest node.
	meanStay = 15 * time.Second
)

var lastChannel atomic.Int64

// connection is used by one goroutine. No call on it blocks for longer than its patience.
type connection struct {
	Env
	amqp     *amqp.Connection
	socket   net.Conn
	node     string
	patience time.Duration
	watchdog *time.Timer
	leaveAt  time.Time
}

func (e Env) dial(node *lab.Node) (*connection, error) {
	socket, err := net.DialTimeout("tcp", node.AMQP(), loginTimeout)
	if err != nil {
		return nil, err
	}
	c := &connection{
		Env: e, socket: socket, node: node.Name,
		patience: minPatience + rand.N(maxPatience-minPatience),
		leaveAt:  time.Now().Add(rand.N(2 * meanStay)),
		watchdog: time.AfterFunc(loginTimeout, func() { socket.Close() }),
	}
	c.amqp, err = amqp.Open(socket, amqp.Config{
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: lab.User, Password: lab.Password}}, Vhost: "/", Locale: "en_US",
	})
	if err != nil {
		c.hangUp()
		return nil, err
	}
	c.progress()
	return c, nil
}

func (c *connection) progress() { c.watchdog.Reset(c.patience) }

// hangUp drops the socket, as a crashing client would.
func (c *connection) hangUp() {
	c.watchdog.Stop()
	c.socket.Close()
}

// pause waits for about mean, and tells whether the client should go on with this connection.
func (c *connection) pause(ctx context.Context, mean time.Duration) bool {
	c.progress()
	defer c.progress()
	return c.Pace.pause(ctx, mean) && time.Now().Before(c.leaveAt)
}

// visit runs use on a connection to any node.
func (e Env) visit(use func(*connection) error) error {
	c, err := e.dial(e.Cluster.Any())
	if err != nil {
		return err
	}
	defer c.hangUp()
	return use(c)
}

// client runs session on one connection after another. The history has all that its errors say.
func (e Env) client(session func(context.Context, *connection) error) func(context.Context) {
	return func(ctx context.Context) {
		for again := true; again; again = e.Pace.pause(ctx, reconnectPause) {
			_ = e.visit(func(c *connection) error { return session(ctx, c) })
		}
	}
}

// WithChannel runs use on a channel to any node.
func (e Env) WithChannel(use func(*amqp.Channel) error) error {
	return e.visit(func(c *connection) error {
		ch, err := c.open()
		if err != nil {
			return err
		}
		return use(ch.Channel)
	})
}

// channel is an AMQP channel with an id for the history.
type channel struct {
	*amqp.Channel
	*connection
	id, published int
	closed        chan *amqp.Error
}

func (c *connection) open() (*channel, error) {
	c.progress()
	opened, err := c.amqp.Channel()
	if err != nil {
		return nil, err
	}
	return &channel{Channel: opened, connection: c, id: int(lastChannel.Add(1)), closed: opened.NotifyClose(make(chan *amqp.Error, 1))}, nil
}

// begin starts an operation, whose outcome is unknown until the caller learns better.
func (ch *channel) begin(kind history.Kind, queue string) history.Op {
	return history.Op{Kind: kind, Outcome: history.Unknown, Start: ch.now(), Node: ch.node, Channel: ch.id, Queue: queue}
}

// finish records operations that share an outcome: OK without an error, and otherwise unknown.
func (ch *channel) finish(err error, ops ...history.Op) error {
	for _, op := range ops {
		if err == nil {
			op.Outcome = history.OK
		} else {
			op.Note = err.Error()
		}
		ch.record(op)
	}
	return err
}

// close returns nil only for a close-ok, which follows the commit of the channel's acks.
// The library's Close also returns nil if the channel had failed before.
func (ch *channel) close() error {
	ch.progress()
	if err := ch.Close(); err != nil {
		return err
	}
	if cause := <-ch.closed; cause != nil {
		return cause
	}
	if ch.amqp.IsClosed() {
		return amqp.ErrClosed
	}
	return nil
}

func hasCode(err error, code int) bool {
	reply, ok := errors.AsType[*amqp.Error](err)
	return ok && reply.Server && reply.Code == code
}

func declareQueues(ch *amqp.Channel, names ...string) error {
	for _, name := range names {
		if _, err := ch.QueueDeclare(name, true, false, false, false, nil); err != nil {
			return err
		}
	}
	return nil
}
