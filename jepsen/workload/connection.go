package workload

import (
	"cmp"
	"context"
	"errors"
	"net"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/lab"
)

// connection speaks AMQP 0-9-1. One goroutine uses it.
type connection struct {
	*socket
	amqp *amqp.Connection
}

func (s *socket) logIn() (*connection, error) { return s.logInOver(s.conn) }

// logInOver takes the socket's own connection, or a wrapper of it.
func (s *socket) logInOver(conn net.Conn) (*connection, error) {
	opened, err := amqp.Open(conn, amqp.Config{
		SASL: []amqp.Authentication{&amqp.PlainAuth{Username: lab.User, Password: lab.Password}}, Vhost: cmp.Or(s.vhost, "/"), Locale: "en_US",
	})
	s.progress()
	return &connection{s, opened}, err
}

// visit runs use on a connection to any node.
func (e Env) visit(use func(*connection) error) error {
	return e.withSocket(lab.AMQP, func(s *socket) error {
		c, err := s.logIn()
		if err != nil {
			return err
		}
		return use(c)
	})
}

// client runs session on one connection after another.
func (e Env) client(session func(context.Context, *connection) error) func(context.Context) {
	return e.clientOf(lab.AMQP, func(ctx context.Context, s *socket) error {
		c, err := s.logIn()
		if err != nil {
			return err
		}
		return session(ctx, c)
	})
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

// channel is an AMQP channel with a journal.
type channel struct {
	*amqp.Channel
	*journal
	amqp   *amqp.Connection
	closed chan *amqp.Error
}

func (c *connection) open() (*channel, error) {
	c.progress()
	opened, err := c.amqp.Channel()
	if err != nil {
		return nil, err
	}
	return &channel{Channel: opened, journal: c.newJournal(), amqp: c.amqp, closed: opened.NotifyClose(make(chan *amqp.Error, 1))}, nil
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

func declareQueue(ch *amqp.Channel, name string, arguments amqp.Table) error {
	_, err := ch.QueueDeclare(name, true, false, false, false, arguments)
	return err
}

func declareQueues(ch *amqp.Channel, names ...string) error {
	for _, name := range names {
		if err := declareQueue(ch, name, nil); err != nil {
			return err
		}
	}
	return nil
}
