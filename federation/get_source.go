package federation

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// getter is a channel that takes messages with basic.get. One goroutine uses it at a time.
type getter interface {
	// get gives nil if the queue is empty.
	get(ctx context.Context, queue string) (*message, error)
	ack(ctx context.Context, tag uint64) error
	close()
}

// getSource is for a queue that deletes itself, with all that it still holds, when
// its last consumer goes. It asks for one message at a time, and so is no consumer.
type getSource struct {
	feed
	queue string
	held  chan struct{} // a token for each message that is not acked

	mu     sync.Mutex
	getter getter
}

func (s *site) getFrom(ctx context.Context, queue string, prefetch int) (source, error) {
	channel, err := s.openGetter(ctx)
	if err != nil {
		return nil, err
	}
	g := &getSource{feed: newFeed(), queue: queue, held: make(chan struct{}, prefetch), getter: channel}
	g.start(g.read)
	return g, nil
}

func (s *getSource) read() error {
	// Cutting a get short would drop the connection, and the latest acks with it.
	asking, cancel := withGrace(s.ctx, closeTimeout)
	defer cancel()
	for {
		select {
		case s.held <- struct{}{}:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
		m, err := s.next(asking)
		if err != nil {
			return err
		}
		if err := s.pass(m); err != nil {
			return err
		}
	}
}

func (s *getSource) next(asking context.Context) (*message, error) {
	for {
		s.mu.Lock()
		m, err := s.getter.get(asking, s.queue)
		s.mu.Unlock()
		if m != nil || err != nil {
			return m, err
		}
		if err := sleep(s.ctx, demandInterval); err != nil {
			return nil, err
		}
	}
}

func (s *getSource) ack(ctx context.Context, done []*message, _ bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range done {
		if err := s.getter.ack(ctx, m.tag); err != nil {
			return err
		}
	}
	return s.renewCredit(ctx, done)
}

func (s *getSource) renewCredit(_ context.Context, messages []*message) error {
	for range messages {
		select {
		case <-s.held:
		default: // a message that was stuck has given its token back before
		}
	}
	return nil
}

func (s *getSource) close() {
	s.cancel()
	<-s.ended
	s.getter.close()
}

type remoteGetter struct{ connection }

func (e *remoteEndpoint) openGetter(ctx context.Context) (getter, error) {
	conn, err := dial(ctx, e.uri, e.name)
	return remoteGetter{conn}, err
}

func (g remoteGetter) get(ctx context.Context, queue string) (m *message, err error) {
	err = g.interruptible(ctx, func() error {
		if err := g.Send(&amqp.BasicGet{Queue: queue}); err != nil {
			return err
		}
		frame, err := g.Next()
		if err != nil || amqp.PeekMethodID(frame.Payload) == amqp.BasicGetEmptyID {
			return err
		}
		var ok amqp.BasicGetOK
		if err := ok.Decode(slices.Clone(frame.Payload)); err != nil {
			return err
		}
		var content amqpclient.Content
		if err := g.ReadContent(&content, maxBodyBytes); err != nil {
			return err
		}
		if content.BodyBytes > maxBodyBytes {
			return fmt.Errorf("a message has a body of %d bytes, and the limit is %d", content.BodyBytes, maxBodyBytes)
		}
		m = &message{tag: ok.DeliveryTag, redelivered: ok.Redelivered}
		m.Envelope = command.Envelope{Exchange: ok.Exchange, RoutingKey: ok.RoutingKey, Properties: content.Properties, Body: content.Body}
		return nil
	})
	return m, err
}

func (g remoteGetter) ack(ctx context.Context, tag uint64) error {
	return g.interruptible(ctx, func() error { return g.Send(&amqp.BasicAck{DeliveryTag: tag}) })
}

type localGetter struct{ client *session.Client }

func (e *localEndpoint) openGetter(ctx context.Context) (getter, error) {
	client, err := session.Connect(ctx, e.service.config.Broker, e.vhost, e.who)
	return localGetter{client}, err
}

func (g localGetter) get(ctx context.Context, queue string) (*message, error) {
	d, err := g.client.Get(ctx, queue)
	if d == nil {
		return nil, err
	}
	return &message{Envelope: d.Envelope, tag: uint64(d.Tag), redelivered: d.Redelivered}, nil
}

func (g localGetter) ack(ctx context.Context, tag uint64) error {
	return g.client.Settle(ctx, ackOf(tag, 0))
}

func (g localGetter) close() { g.client.Close() }
