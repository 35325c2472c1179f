package federation

import (
	"context"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// localSource consumes from a queue of this cluster.
type localSource struct {
	feed
	consumer *session.Consumer
	request  command.Consume
	tags     consumerTags
}

func (e *localEndpoint) subscribe(ctx context.Context, request command.Consume, prefetch int) (_ switchable, err error) {
	s := &localSource{request: request}
	s.consumer, err = session.OpenConsumer(ctx, e.service.config.Broker, e.vhost, e.who, uint16(prefetch), s.request)
	if err != nil {
		return nil, err
	}
	s.feed = newFeed()
	s.start(func() error { return s.consumer.Run(s.ctx, s.deliver) })
	return s, nil
}

func (s *localSource) deliver(d session.Delivery) error {
	return s.pass(&message{Envelope: d.Envelope, tag: uint64(d.Tag), redelivered: d.Redelivered})
}

func (s *localSource) ack(ctx context.Context, done []*message, noneBefore bool) error {
	return s.consumer.Batch(ctx, func(ch *session.Channel) error {
		if noneBefore {
			return ch.Settle(ackOf(highestTag(done), command.Multiple))
		}
		for _, m := range done {
			if err := ch.Settle(ackOf(m.tag, 0)); err != nil {
				return err
			}
		}
		return nil
	})
}

func ackOf(tag uint64, flags command.SettleFlags) command.Settle {
	return command.Settle{Op: command.OpAck, Flags: flags, First: command.DeliveryTag(tag), Last: command.DeliveryTag(tag)}
}

func (s *localSource) renewCredit(ctx context.Context, _ []*message) error {
	spent := s.request.Tag
	s.request.Tag = s.tags.next()
	if err := s.startConsumer(ctx, s.request); err != nil {
		return err
	}
	return s.cancelConsumer(ctx, spent)
}

func (s *localSource) startConsumer(ctx context.Context, request command.Consume) error {
	return s.consumer.Batch(ctx, func(ch *session.Channel) error { return ch.Request(request, true) })
}

func (s *localSource) cancelConsumer(ctx context.Context, tag string) error {
	return s.consumer.Batch(ctx, func(ch *session.Channel) error { return ch.Request(command.Cancel{Tag: tag}, true) })
}

func (s *localSource) close() {
	s.cancel()
	<-s.ended
	s.consumer.Close()
}
