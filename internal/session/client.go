package session

import (
	"context"
	"fmt"

	"github.com/warren-broker/warren/internal/command"
)

// Client is a session whose calls wait for their answers, for one goroutine at
// a time. A refusal is an *amqp.Error. After any other error, only Close is of use.
type Client struct {
	inProcess
	stopped context.Context

	channel    *Channel // a refused command uses one up
	confirming bool
}

// Attach starts a client that can run administration commands.
func Attach(broker command.Broker) (*Client, error) {
	stopped, stop := context.WithCancelCause(context.Background())
	c := &Client{inProcess: newInProcess(broker, stop), stopped: stopped}
	if err := c.session.Attach(); err != nil {
		return nil, err
	}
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

// Connect starts a client that acts in a vhost.
func Connect(ctx context.Context, broker command.Broker, vhost string, who Principal) (*Client, error) {
	c, err := Attach(broker)
	if err != nil {
		return nil, err
	}
	if err := c.open(ctx, vhost, who); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// AfterEnd calls ended on a goroutine of its own if the cluster ends the
// session, even while the client is idle.
func (c *Client) AfterEnd(ended func(cause error)) {
	context.AfterFunc(c.stopped, func() { ended(c.err()) })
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
	defer c.during(ctx)()
	for _, cmd := range cmds {
		if err := c.session.admit(cmd); err != nil {
			return nil, err
		}
	}
	var channel command.ChannelID
	if c.session.openSent {
		channel = c.openChannel().id
	}
	for _, cmd := range cmds {
		c.session.add(channel, c.session.attributed(ctx, cmd), false)
	}
	var replies []command.Reply
	var refusal error
	err := c.await(len(cmds), func(e *Event) (bool, error) {
		switch {
		case e.Kind != Answered:
			return false, fmt.Errorf("a command was answered by an event of kind %d", e.Kind)
		case refusal != nil:
		case e.Reply.Err != nil:
			refusal = e.Reply.Err
		default:
			replies = append(replies, *e.Reply)
		}
		return true, nil
	})
	if err != nil {
		return replies, err
	}
	return replies, refusal
}

// Outcome is what became of a published message.
type Outcome int

// The outcomes of a publish.
const (
	Routed     Outcome = iota // it is in every queue that it was routed to
	Unroutable                // it reached no queue
	TurnedAway                // a queue was full and refused it
)

// Publish sends a mandatory message and waits for its confirm.
func (c *Client) Publish(ctx context.Context, message command.Envelope) (Outcome, error) {
	defer c.during(ctx)()
	ch := c.openChannel()
	if !c.confirming {
		c.confirming = true
		c.session.add(ch.id, command.SelectConfirms{}, true)
	}
	if err := ch.Publish(command.Mandatory, message); err != nil {
		return 0, err
	}
	outcome := Routed
	err := c.await(1, func(e *Event) (bool, error) {
		switch e.Kind {
		case Returned:
			outcome = Unroutable
		case Refused:
			outcome = TurnedAway
		}
		return e.Kind == Confirmed || e.Kind == Refused, nil
	})
	return outcome, err
}

// Get takes the next message of a queue, or returns nil if it is empty.
func (c *Client) Get(ctx context.Context, queue string) (*Delivery, error) {
	defer c.during(ctx)()
	if err := c.openChannel().Request(command.Get{Queue: queue}, false); err != nil {
		return nil, err
	}
	var got *Delivery
	err := c.await(1, func(e *Event) (bool, error) {
		if e.Kind != Got {
			return true, nil
		}
		delivery, err := loadDelivery(e)
		got = &delivery
		return true, err
	})
	if err != nil {
		return nil, err
	}
	return got, nil
}

// Settle acks, nacks or rejects deliveries, and waits until that has applied.
func (c *Client) Settle(ctx context.Context, settlement command.Settle) error {
	done := c.during(ctx)
	err := c.openChannel().Settle(settlement)
	done()
	if err != nil {
		return err
	}
	// A settlement has no reply of its own, so follow it with a command that changes nothing.
	_, err = c.Do(ctx, command.Flow{Active: true})
	return err
}

func (c *Client) openChannel() *Channel {
	if c.channel == nil {
		c.channel, c.confirming = c.session.OpenChannel(1, nil), false
	}
	return c.channel
}

// await flushes, and hands events to take until it has called so many of them answers.
func (c *Client) await(answers int, take func(*Event) (isAnswer bool, err error)) error {
	if err := c.flush(); err != nil {
		return err
	}
	var refusal error
	err := c.pump(func(e *Event) error {
		if e.Kind == Failed {
			c.channel, refusal = nil, refusalOf(e.Channel)
			return nil
		}
		if e.Kind == Answered && e.Reply.Op == command.OpOpenChannel {
			return nil
		}
		isAnswer, err := take(e)
		if isAnswer {
			answers--
		}
		return err
	}, func() bool { return answers <= 0 || refusal != nil })
	if err != nil {
		return err
	}
	return refusal
}
