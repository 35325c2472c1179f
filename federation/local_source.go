package federation

import (
	"context"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// localSource consumes from a queue of this cluster.
type localSource struct {
	localStream
	feed
	bodies  command.Bodies
	effects *mailbox[command.Effect]
	started chan struct{}
	loaded  command.DeliveryTag
}

func (d *localDoor) consume(ctx context.Context, queue string, prefetch int, arguments amqp.Table) (source, error) {
	s := &localSource{feed: newFeed(), bodies: d.service.config.Broker, effects: newMailbox[command.Effect](), started: make(chan struct{})}
	if err := s.open(ctx, d, s, command.Qos{Prefetch: uint16(prefetch)}, command.Consume{Queue: queue, Tag: "link", Arguments: arguments}); err != nil {
		s.cancel()
		return nil, err
	}
	s.start(s.load)
	select {
	case <-s.started:
		return s, nil
	case <-s.ended:
	case <-ctx.Done():
	}
	s.close()
	return nil, s.err()
}

func (s *localSource) Handle(effects []command.Effect) {
	for i := range effects {
		switch e := &effects[i]; e.Kind {
		case command.Deliver, command.Answer:
			s.effects.put(*e)
		case command.Cancelled:
			s.effects.fail(errCancelled)
		case command.ChannelFailed, command.ConnectionFailed:
			s.effects.fail(e.Reply.Err)
		}
	}
}

func (s *localSource) Ended(cause error) { s.effects.fail(endOfEpoch(cause)) }

func (s *localSource) load() error {
	for {
		select {
		case <-s.effects.arrived:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		effects, err := s.effects.take()
		if err != nil {
			return err
		}
		for i := range effects {
			if effects[i].Kind == command.Answer {
				close(s.started)
			} else if err := s.loadOne(&effects[i]); err != nil {
				return err
			}
		}
	}
}

func (s *localSource) loadOne(e *command.Effect) (err error) {
	m := &message{tag: e.Tag, redelivered: e.Redelivered}
	if m.Envelope, err = command.Load(s.bodies, &e.Message, e.Headers); err != nil {
		return err
	}
	m.sizeBytes = len(m.Properties) + len(m.Body)
	if err := s.allowance.take(s.ctx, m.sizeBytes); err != nil {
		return err
	}
	s.loaded = command.DeliveryTag(e.Tag)
	return s.pass(m)
}

func (s *localSource) ackThrough(ctx context.Context, tag uint64, freedBytes int) error {
	s.allowance.free(freedBytes)
	s.commands.Settle(onlyChannel, command.Settle{Op: command.OpAck, Flags: command.Multiple, First: command.DeliveryTag(tag), Last: command.DeliveryTag(tag)})
	return s.submit(ctx)
}

func (s *localSource) close() {
	s.cancel()
	<-s.ended // the bodies are readable only while the channel is open
	s.end(s.loaded)
}
