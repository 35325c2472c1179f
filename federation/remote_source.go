package federation

import (
	"context"
	"net"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// remoteSource has a connection of its own, so that no reply waits behind deliveries.
type remoteSource struct {
	feed
	conn    *connection
	channel *amqp091.Channel
	closed  chan *amqp091.Error
	tap     *tap
}

func (d *remoteDoor) consume(ctx context.Context, queue string, prefetch int, arguments amqp.Table) (_ source, err error) {
	s := &remoteSource{feed: newFeed()}
	s.conn, err = dial(ctx, d.uri, d.name, func(stream net.Conn) net.Conn {
		s.tap = newTap(s.ctx, stream, s.allowance)
		return s.tap
	})
	if err != nil {
		s.cancel()
		return nil, err
	}
	var deliveries <-chan amqp091.Delivery
	err = s.conn.bounded(ctx, replyTimeout, func() (err error) {
		if s.channel, err = s.conn.Channel(); err != nil {
			return err
		}
		s.closed = s.channel.NotifyClose(make(chan *amqp091.Error, 1))
		if err := s.channel.Qos(prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err = s.channel.Consume(queue, "link", false, false, false, false, toTable(arguments))
		return err
	})
	if err != nil {
		s.cancel()
		s.conn.close()
		return nil, err
	}
	s.start(func() error { return s.read(deliveries) })
	return s, nil
}

func (s *remoteSource) read(deliveries <-chan amqp091.Delivery) error {
	for d := range deliveries {
		m := &message{tag: d.DeliveryTag, redelivered: d.Redelivered}
		m.Envelope = command.Envelope{Exchange: []byte(d.Exchange), RoutingKey: []byte(d.RoutingKey), Body: d.Body}
		select {
		case m.Properties = <-s.tap.properties:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		m.sizeBytes = len(m.Properties) + len(m.Body)
		if err := s.pass(m); err != nil {
			return err
		}
	}
	return closeCause(s.closed, errCancelled)
}

func (s *remoteSource) ackThrough(ctx context.Context, tag uint64, freedBytes int) error {
	s.allowance.free(freedBytes)
	return s.conn.interruptible(ctx, func() error {
		if err := s.channel.Ack(tag, true); err != nil {
			return closeCause(s.closed, err)
		}
		return nil
	})
}

func (s *remoteSource) close() {
	s.cancel()
	s.conn.close()
	<-s.ended
}
