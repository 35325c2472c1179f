package federation

import (
	"context"
	"fmt"
	"math"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/command"
)

const maxBodyBytes = math.MaxInt32

// remoteSource has a connection of its own, so that no reply waits behind deliveries.
type remoteSource struct {
	feed
	conn    connection
	request command.Consume
	tags    consumerTags
}

func (e *remoteEndpoint) subscribe(ctx context.Context, request command.Consume, prefetch int) (switchable, error) {
	conn, err := dial(ctx, e.uri, e.name)
	if err != nil {
		return nil, err
	}
	s := &remoteSource{conn: conn, request: request}
	err = conn.bounded(ctx, replyTimeout, func() error {
		if err := conn.Call(&amqp.BasicQos{PrefetchCount: uint16(prefetch)}, &amqp.BasicQosOK{}); err != nil {
			return err
		}
		return conn.Call(basicConsume(request), &amqp.BasicConsumeOK{})
	})
	if err != nil {
		conn.close()
		return nil, err
	}
	s.feed = newFeed()
	s.start(s.read)
	return s, nil
}

func (s *remoteSource) read() error {
	for {
		var d amqpclient.Delivery
		if err := s.conn.NextDelivery(&d, maxBodyBytes); err != nil {
			return translate(err)
		}
		m := &message{tag: d.DeliveryTag, redelivered: d.Redelivered}
		m.Envelope = command.Envelope{Exchange: d.Exchange, RoutingKey: d.RoutingKey, Properties: d.Properties, Body: d.Body}
		if d.BodyBytes > maxBodyBytes {
			m.Body, m.fault = nil, fmt.Errorf("a message has a body of %d bytes, and the limit is %d", d.BodyBytes, maxBodyBytes)
		}
		_ = s.pass(m) // a source that is closing reads on, for the close-ok lies behind the deliveries
	}
}

func (s *remoteSource) ack(ctx context.Context, done []*message, noneBefore bool) error {
	if noneBefore {
		return s.write(ctx, (&amqp.BasicAck{DeliveryTag: highestTag(done), Multiple: true}).AppendFrame(nil, amqpclient.Channel))
	}
	var frames []byte
	for _, m := range done {
		frames = (&amqp.BasicAck{DeliveryTag: m.tag}).AppendFrame(frames, amqpclient.Channel)
	}
	return s.write(ctx, frames)
}

// renewCredit starts the new consumer first, or a queue that deletes itself would go.
func (s *remoteSource) renewCredit(ctx context.Context, _ []*message) error {
	spent := s.request.Tag
	s.request.Tag = s.tags.next()
	if err := s.startConsumer(ctx, s.request); err != nil {
		return err
	}
	return s.cancelConsumer(ctx, spent)
}

func basicConsume(c command.Consume) *amqp.BasicConsume {
	return &amqp.BasicConsume{Queue: c.Queue, ConsumerTag: c.Tag, Arguments: c.Arguments}
}

func (s *remoteSource) startConsumer(ctx context.Context, request command.Consume) error {
	return s.write(ctx, basicConsume(request).AppendFrame(nil, amqpclient.Channel))
}

func (s *remoteSource) cancelConsumer(ctx context.Context, tag string) error {
	return s.write(ctx, (&amqp.BasicCancel{ConsumerTag: tag}).AppendFrame(nil, amqpclient.Channel))
}

func (s *remoteSource) write(ctx context.Context, frames []byte) error {
	return s.conn.interruptible(ctx, func() error { return s.conn.Write(frames) })
}

func (s *remoteSource) close() {
	s.cancel()
	s.conn.closeBeside(s.ended)
}
