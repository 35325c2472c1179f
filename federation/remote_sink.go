package federation

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// remoteSink has a connection of its own, which an alarm may block.
type remoteSink struct {
	conn      *connection
	channel   *amqp091.Channel
	mandatory bool
	outcomes  *mailbox[bool]
	blockedBy atomic.Pointer[string]
	listening sync.WaitGroup
}

func (d *remoteDoor) openSink(ctx context.Context, fence command.ForwardLink) (_ sink, err error) {
	s := &remoteSink{mandatory: fence.MustRoute, outcomes: newMailbox[bool]()}
	if s.conn, err = dial(ctx, d.uri, d.name, nil); err != nil {
		return nil, err
	}
	err = s.conn.bounded(ctx, replyTimeout, func() (err error) {
		if s.channel, err = s.conn.Channel(); err != nil {
			return err
		}
		return s.channel.Confirm(false)
	})
	if err != nil {
		s.conn.close()
		return nil, err
	}
	// The client drops what a listener has no room for.
	confirms := s.channel.NotifyPublish(make(chan amqp091.Confirmation, fence.Window))
	returns := s.channel.NotifyReturn(make(chan amqp091.Return))
	closed := s.channel.NotifyClose(make(chan *amqp091.Error, 1))
	blocks := s.conn.NotifyBlocked(make(chan amqp091.Blocking))
	s.listening.Go(func() { s.listen(confirms, returns, closed) })
	s.listening.Go(func() { s.watchBlocks(blocks) })
	return s, nil
}

// listen takes each return before the client reads on to that message's confirm.
func (s *remoteSink) listen(confirms <-chan amqp091.Confirmation, returns <-chan amqp091.Return, closed <-chan *amqp091.Error) {
	for {
		select {
		case confirm, open := <-confirms:
			if !open {
				s.outcomes.fail(closeCause(closed, translate(amqp091.ErrClosed)))
				return
			}
			s.outcomes.put(confirm.Ack)
		case returned, open := <-returns:
			if !open {
				returns = nil
				continue
			}
			s.outcomes.fail(amqp.ChannelError(amqp.NoRoute, "a message for '%s' reached no queue", returned.RoutingKey))
		}
	}
}

func (s *remoteSink) watchBlocks(blocks <-chan amqp091.Blocking) {
	for block := range blocks {
		if block.Active {
			s.blockedBy.Store(&block.Reason)
		} else {
			s.blockedBy.Store(nil)
		}
	}
	s.blockedBy.Store(nil)
}

func (s *remoteSink) answers() *mailbox[bool] { return s.outcomes }

func (s *remoteSink) obstacle() error {
	if reason := s.blockedBy.Load(); reason != nil {
		return fmt.Errorf("publishing is blocked: the destination is %s", *reason)
	}
	return nil
}

func (s *remoteSink) send(ctx context.Context, batch []*message) error {
	return s.conn.interruptible(ctx, func() error {
		for _, m := range batch {
			publishing, err := toPublishing(&m.Envelope)
			if err != nil {
				return err
			}
			if err := s.channel.Publish(string(m.Exchange), string(m.RoutingKey), s.mandatory, false, publishing); err != nil {
				if s.channel.IsClosed() {
					return nil // the answers say why
				}
				return err
			}
		}
		return nil
	})
}

func (s *remoteSink) close() {
	s.conn.close()
	s.listening.Wait()
}
