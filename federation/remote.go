package federation

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

const (
	closeTimeout = 2 * time.Second

	// replyTimeout leaves another broker time to elect a leader.
	replyTimeout = time.Minute
)

// connection is one to another broker, whose calls can be cut short.
type connection struct{ *amqpclient.Conn }

func dial(ctx context.Context, uri links.URI, name string) (connection, error) {
	secure, err := tlsConfig(uri)
	if err != nil {
		return connection{}, err
	}
	target := amqpclient.Target{
		Addr: uri.Addr, VHost: uri.VHost, User: uri.User, Password: uri.Password,
		TLS: secure, External: uri.External, Heartbeat: uri.Heartbeat, Timeout: uri.ConnectTimeout,
	}
	if uri.User == "" {
		target.User, target.Password = "guest", "guest"
	}
	conn, err := amqpclient.Dial(ctx, target, name)
	if unreachable, ok := errors.AsType[*amqpclient.NetworkError](err); ok {
		return connection{}, unreachable.Err // the caller names the address
	}
	return connection{conn}, translate(err)
}

// bounded drops the connection if the call takes too long.
func (c connection) bounded(ctx context.Context, timeout time.Duration, call func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	return c.interruptible(ctx, call)
}

func (c connection) interruptible(ctx context.Context, call func() error) error {
	stop := context.AfterFunc(ctx, c.Abort)
	err := call()
	if !stop() {
		return context.Cause(ctx)
	}
	return translate(err)
}

// close waits a little for the broker to commit the acks that it has been sent.
// Nobody else may be reading.
func (c connection) close() {
	_ = c.bounded(context.Background(), closeTimeout, c.Close) // the socket is closed either way
}

// closeBeside is close for a connection that another goroutine reads until it ends.
func (c connection) closeBeside(readerEnded <-chan struct{}) {
	defer c.Abort()
	defer time.AfterFunc(closeTimeout, c.Abort).Stop()
	_ = c.BeginClose() // the reader fails too
	<-readerEnded
}

// translate turns what a broker said into an *amqp.Error.
func translate(err error) error {
	if lost, ok := errors.AsType[*amqpclient.NetworkError](err); ok {
		return fmt.Errorf("the connection was lost: %w", lost.Err)
	}
	said, ok := errors.AsType[*amqpclient.Refusal](err)
	if !ok {
		return err
	}
	refusal := &amqp.Error{Code: said.Code, Scope: said.Scope}
	refusal.Text = strings.TrimPrefix(said.Text, refusal.Error())
	return refusal
}

// remoteEndpoint leads to another broker.
type remoteEndpoint struct {
	conn    connection
	uri     links.URI
	name    string
	refused bool // the broker has closed the channel
}

func dialSite(ctx context.Context, uri links.URI, name string) (*site, error) {
	conn, err := dial(ctx, uri, name)
	if err != nil {
		return nil, err
	}
	s := &site{
		endpoint: &remoteEndpoint{conn: conn, uri: uri, name: name}, uri: uri,
		cluster: conn.ServerProperty("cluster_name"), isWarren: conn.ServerProperty("product") == "Warren",
	}
	major, _, _ := strings.Cut(conn.ServerProperty("version"), ".")
	s.majorVersion, _ = strconv.Atoi(major) // an unknown one counts as old
	return s, nil
}

func (e *remoteEndpoint) close() { e.conn.close() }

func (e *remoteEndpoint) do(ctx context.Context, commands ...command.Command) (reply command.Reply, err error) {
	err = e.conn.bounded(ctx, replyTimeout, func() (err error) {
		if e.refused {
			if err := e.conn.Reopen(); err != nil {
				return err
			}
		}
		for _, c := range commands {
			reply, err = e.call(c)
			if err != nil {
				return err
			}
		}
		return nil
	})
	e.refused = isRefusal(err)
	return reply, err
}

// call does not wait for bindings of exchanges, of which there can be many and far away.
func (e *remoteEndpoint) call(c command.Command) (reply command.Reply, err error) {
	switch c := c.(type) {
	case command.DeclareQueue:
		var ok amqp.QueueDeclareOK
		err = e.conn.Call(&amqp.QueueDeclare{Queue: c.Name, Passive: c.Passive, Durable: c.Durable, AutoDelete: c.AutoDelete, Arguments: c.Arguments}, &ok)
		reply.Messages, reply.Consumers = uint64(ok.MessageCount), uint64(ok.ConsumerCount)
	case command.DeclareExchange:
		err = e.conn.Call(&amqp.ExchangeDeclare{
			Exchange: c.Name, Type: c.Type, Passive: c.Passive, Durable: c.Durable, AutoDelete: c.AutoDelete, Internal: c.Internal, Arguments: c.Arguments,
		}, &amqp.ExchangeDeclareOK{})
	case command.DeleteQueue:
		err = e.conn.Call(&amqp.QueueDelete{Queue: c.Name, IfUnused: c.IfUnused, IfEmpty: c.IfEmpty}, &amqp.QueueDeleteOK{})
	case command.DeleteExchange:
		err = e.conn.Call(&amqp.ExchangeDelete{Exchange: c.Name, IfUnused: c.IfUnused}, &amqp.ExchangeDeleteOK{})
	case command.BindQueue:
		err = e.conn.Call(&amqp.QueueBind{Queue: c.Destination, Exchange: c.Source, RoutingKey: c.RoutingKey, Arguments: c.Arguments}, &amqp.QueueBindOK{})
	case command.UnbindQueue:
		err = e.conn.Call(&amqp.QueueUnbind{Queue: c.Destination, Exchange: c.Source, RoutingKey: c.RoutingKey, Arguments: c.Arguments}, &amqp.QueueUnbindOK{})
	case command.BindExchange:
		err = e.conn.Send(&amqp.ExchangeBind{Destination: c.Destination, Source: c.Source, RoutingKey: c.RoutingKey, NoWait: true, Arguments: c.Arguments})
	case command.UnbindExchange:
		err = e.conn.Send(&amqp.ExchangeUnbind{Destination: c.Destination, Source: c.Source, RoutingKey: c.RoutingKey, NoWait: true, Arguments: c.Arguments})
	default:
		err = fmt.Errorf("%T cannot be sent to another broker", c)
	}
	return reply, err
}
