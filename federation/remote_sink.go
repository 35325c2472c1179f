package federation

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/command"
)

// writeBytes is how much a sink gathers before it writes.
const writeBytes = 256 << 10

// remoteSink has a connection of its own, which an alarm may block.
type remoteSink struct {
	conn      connection
	isWarren  bool
	mandatory bool
	confirms  confirms
	blockedBy atomic.Pointer[string]
	ended     chan struct{} // the reader has
	frames    []byte
}

func (e *remoteEndpoint) openSink(ctx context.Context, fence command.ForwardLink) (sink, error) {
	conn, err := dial(ctx, e.uri, e.name)
	if err != nil {
		return nil, err
	}
	s := &remoteSink{conn: conn, isWarren: conn.ServerProperty("product") == "Warren", mandatory: fence.MustRoute, ended: make(chan struct{})}
	s.confirms.answers = newMailbox[error]()
	conn.Blocked = func(reason string) { s.blockedBy.Store(&reason) }
	err = conn.bounded(ctx, replyTimeout, func() error { return conn.Call(&amqp.ConfirmSelect{}, &amqp.ConfirmSelectOK{}) })
	if err != nil {
		conn.close()
		return nil, err
	}
	go func() {
		defer close(s.ended)
		err := translate(s.read())
		s.blockedBy.Store(nil)
		s.confirms.answers.fail(err)
		if !isRefusal(err) {
			conn.Abort() // frees a write that a silent broker does not take
		}
	}()
	return s, nil
}

func (s *remoteSink) read() error {
	for {
		frame, err := s.conn.Next()
		if err != nil {
			return err
		}
		method, err := amqp.DecodeMethod(frame.Payload)
		if err != nil {
			return fmt.Errorf("the destination sent a bad frame: %s", err.Error())
		}
		switch m := method.(type) {
		case *amqp.BasicAck:
			s.confirms.settle(m.DeliveryTag, m.Multiple, nil)
		case *amqp.BasicNack:
			s.confirms.settle(m.DeliveryTag, m.Multiple, errNacked)
		case *amqp.BasicReturn:
			if err := s.readReturn(string(m.Exchange), string(m.RoutingKey)); err != nil {
				return err
			}
		}
	}
}

func (s *remoteSink) readReturn(exchange, key string) error {
	var content amqpclient.Content
	if err := s.conn.ReadContent(&content, maxBodyBytes); err != nil {
		return err
	}
	s.confirms.returned(&command.Envelope{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: content.Properties, Body: content.Body})
	return nil
}

func (s *remoteSink) answers() *mailbox[error] { return s.confirms.answers }

func (s *remoteSink) blocked() error {
	if reason := s.blockedBy.Load(); reason != nil && *reason != "" {
		return fmt.Errorf("publishing is blocked: the destination is %s", *reason)
	}
	return nil
}

func (s *remoteSink) check(m *message) error {
	if s.isWarren {
		return checkForWarren(m, s.conn.FrameMax())
	}
	return checkFitsFrame(m, s.conn.FrameMax())
}

func (s *remoteSink) send(ctx context.Context, batch []*message) error {
	s.confirms.expect(batch)
	err := s.conn.interruptible(ctx, func() error { return s.write(batch) })
	if err != nil && ctx.Err() == nil {
		return nil // the reader fails too, after the answers and with the broker's reason
	}
	return err
}

func (s *remoteSink) write(batch []*message) error {
	for _, m := range batch {
		publish := amqp.BasicPublish{Exchange: m.Exchange, RoutingKey: m.RoutingKey, Mandatory: s.mandatory}
		s.frames = publish.AppendFrame(s.frames, amqpclient.Channel)
		s.frames = amqp.AppendContentHeader(s.frames, amqpclient.Channel, uint64(len(m.Body)), m.Properties)
		for body := m.Body; len(body) > 0; {
			part := body[:min(len(body), writeBytes)]
			body = body[len(part):]
			s.frames = amqp.AppendBody(s.frames, amqpclient.Channel, part, s.conn.FrameMax())
			if err := s.flushFrom(writeBytes); err != nil {
				return err
			}
		}
	}
	return s.flushFrom(1)
}

func (s *remoteSink) flushFrom(leastBytes int) error {
	if len(s.frames) < leastBytes {
		return nil
	}
	err := s.conn.Write(s.frames)
	s.frames = s.frames[:0]
	return err
}

func (s *remoteSink) close() {
	if isClosed(s.ended) {
		s.conn.close()
	} else {
		s.conn.closeBeside(s.ended)
	}
}
