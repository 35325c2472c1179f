// Package local is a client of the broker that runs inside the node. The
// management API and federation use it in place of an AMQP connection.
//
// It may import internal/amqp and internal/command.
package local

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// MaxCommandBytes bounds one encoded command, and the properties of one message.
const MaxCommandBytes = 240 << 10

// ErrUnknownOutcome is wrapped by the error of a call that stopped waiting for
// commands that it had submitted.
var ErrUnknownOutcome = errors.New("the outcome is unknown: the change may or may not have been applied")

// CheckSize refuses a command that is too large for the log.
func CheckSize(c command.Command) *amqp.Error {
	if size := len(wire.Marshal(c)); size > MaxCommandBytes {
		return amqp.ChannelError(amqp.PreconditionFailed, "an object of %d bytes is larger than the limit of %d", size, MaxCommandBytes)
	}
	return nil
}

// Client is one session with the cluster, for one goroutine at a time. A
// refusal is an *amqp.Error. After any other error, only Close is of use.
type Client struct {
	broker   command.Broker
	session  command.Session
	inbox    inbox
	commands command.Buffer

	connected  bool
	channel    command.ChannelID // the latest; a refused command uses one up
	open       bool
	confirming bool
	written    command.DeliveryTag
}

// Attach starts a client that can run administration commands.
func Attach(broker command.Broker) (*Client, error) {
	c := &Client{broker: broker, inbox: inbox{arrived: make(chan struct{}, 1)}}
	session, err := broker.Attach(&c.inbox)
	if err != nil {
		return nil, err
	}
	c.session = session
	return c, nil
}

// Administer runs one administration command in a session of its own.
func Administer(ctx context.Context, broker command.Broker, cmd command.Command) (command.Reply, error) {
	c, err := Attach(broker)
	if err != nil {
		return command.Reply{}, err
	}
	defer c.Close()
	return c.Do(ctx, cmd)
}

// Connect starts a client that acts in a vhost with a user's permissions. The
// empty user has them all.
func Connect(ctx context.Context, broker command.Broker, vhost, user string) (*Client, error) {
	c, err := Attach(broker)
	if err != nil {
		return nil, err
	}
	_, err = c.Do(ctx, command.OpenConnection{Peer: command.Peer{User: user, VHost: vhost}, Internal: true})
	c.connected = true // even so, for an open that we gave up on may yet apply
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close returns unsettled messages to their queues and ends the session. It does not wait.
func (c *Client) Close() {
	c.commands.Reset()
	c.closeChannel()
	if c.connected {
		c.commands.Add(0, command.CloseConnection{})
		c.session.Post(&c.commands)
	}
	c.session.Detach()
}

// Do runs one command and waits for its reply.
func (c *Client) Do(ctx context.Context, cmd command.Command) (command.Reply, error) {
	replies, err := c.DoAll(ctx, []command.Command{cmd})
	if err != nil {
		return command.Reply{}, err
	}
	return replies[0], nil
}

// DoAll pipelines commands and returns the replies to those before the first
// that failed. On a channel, those after it are dropped and may be sent again;
// administration commands after it still apply.
func (c *Client) DoAll(ctx context.Context, cmds []command.Command) ([]command.Reply, error) {
	for _, cmd := range cmds {
		if err := CheckSize(cmd); err != nil {
			return nil, err
		}
		if err := command.CheckInForce(cmd, c.session.MachineVersion()); err != nil {
			return nil, err
		}
	}
	c.openChannel()
	for _, cmd := range cmds {
		c.commands.Add(c.channel, cmd)
		if err := c.submitIfFull(ctx); err != nil {
			return nil, err
		}
	}
	if err := c.submit(ctx); err != nil {
		return nil, err
	}
	var replies []command.Reply
	var refusal error
	for range cmds {
		effect, err := c.next(ctx)
		switch {
		case err != nil:
			return replies, err
		case effect.Reply == nil:
			return replies, fmt.Errorf("a command was answered by an effect of kind %d", effect.Kind)
		case refusal != nil:
		case effect.Reply.Err != nil:
			refusal = effect.Reply.Err
		default:
			replies = append(replies, *effect.Reply)
		}
	}
	return replies, refusal
}

func (c *Client) openChannel() {
	if c.connected && !c.open {
		c.channel++
		c.open, c.confirming, c.written = true, false, 0
		c.commands.AddNoWait(c.channel, command.OpenChannel{Number: 1})
	}
}

func (c *Client) closeChannel() {
	if c.open {
		c.open = false
		c.commands.Add(c.channel, command.CloseChannel{Written: c.written})
	}
}

func (c *Client) submitIfFull(ctx context.Context) error {
	if !c.commands.Full() {
		return nil
	}
	return c.submit(ctx)
}

func (c *Client) submit(ctx context.Context) error {
	if c.commands.Empty() {
		return nil
	}
	if err := c.session.Submit(ctx, &c.commands); err != nil {
		return unknown(err)
	}
	return nil
}

// next waits for an effect on the current channel, and turns a failure into an error.
func (c *Client) next(ctx context.Context) (command.Effect, error) {
	for {
		effect, err := c.inbox.take(ctx)
		switch {
		case err != nil:
			return effect, unknown(err)
		case effect.Kind == command.ConnectionFailed:
			return effect, effect.Reply.Err
		case effect.Channel != c.channel:
		case effect.Kind == command.ChannelFailed:
			c.closeChannel()
			return effect, effect.Reply.Err
		default:
			return effect, nil
		}
	}
}

// unknown keeps only the text of its cause, which must not be mistaken for a refusal.
func unknown(cause error) error { return fmt.Errorf("%w (%s)", ErrUnknownOutcome, cause.Error()) }

// inbox holds effects until the client takes them. A client starts no
// consumer, so it holds no more than one answer for each command sent.
type inbox struct {
	mu      sync.Mutex
	effects []command.Effect
	ended   error
	arrived chan struct{}
}

func (in *inbox) Handle(effects []command.Effect) {
	in.mu.Lock()
	in.effects = append(in.effects, effects...)
	in.mu.Unlock()
	in.wake()
}

func (in *inbox) Ended(cause error) {
	if cause == nil {
		cause = command.ErrUnavailable
	}
	in.mu.Lock()
	in.ended = cause
	in.mu.Unlock()
	in.wake()
}

func (in *inbox) wake() {
	select {
	case in.arrived <- struct{}{}:
	default:
	}
}

func (in *inbox) take(ctx context.Context) (command.Effect, error) {
	for {
		in.mu.Lock()
		effects, ended := in.effects, in.ended
		if len(effects) > 0 {
			in.effects = effects[1:]
		}
		in.mu.Unlock()
		if len(effects) > 0 {
			return effects[0], nil
		}
		if ended != nil {
			return command.Effect{}, ended
		}
		select {
		case <-in.arrived:
		case <-ctx.Done():
			return command.Effect{}, context.Cause(ctx)
		}
	}
}
