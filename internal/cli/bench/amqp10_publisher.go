package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp10"
)

// sender10 publishes on one link of AMQP 1.0, as far as the broker's credit and window allow.
type sender10 struct {
	*conn10
	run   *run
	heads [][]byte // what comes before a body, for each binding

	// The writer's own.
	payload []byte
	unsent  []frameEnd

	// The reader's own: what is left of the last disposition.
	answers amqp10.Disposition
	left    uint32

	mu                   sync.Mutex
	changed              sync.Cond
	frames, deliveries   uint32 // written
	windowEnd, creditEnd uint32
	broken               error
}

type frameEnd struct {
	offset int
	begins bool // a delivery
}

// address10 is that of a binding's messages.
func (t topology) address10(binding int) string {
	bind, key, _ := t.route(binding)
	if t.ExchangeType == "default" {
		return amqp10.QueueAddress(bind.Queue)
	}
	if key == "" {
		return amqp10.ExchangePrefix + t.exchange
	}
	return amqp10.ExchangePrefix + t.exchange + "/" + key
}

// heads10 name their address, unless all have that of the link.
func (t topology) heads10() [][]byte {
	all := make([][]byte, t.bindings())
	for i := range all {
		header := amqp10.NewList(nil, amqp10.HeaderType)
		head := header.Bool(true).End()
		if len(all) > 1 {
			properties := amqp10.NewList(head, amqp10.PropertiesType)
			head = properties.Null().Null().String(t.address10(i)).End()
		}
		if _, _, headers := t.route(i); headers != nil {
			head = amqp10.Describe(amqp10.ApplicationPropertiesType, amqp10.FromTable(headers)).Append(head)
		}
		all[i] = amqp10.AppendDataPrefix(head, uint64(t.SizeBytes))
	}
	return all
}

func (r *run) openPublisher10(dialing, alive context.Context, id int) (sender, error) {
	conn, err := r.dial10(dialing, alive, id, fmt.Sprint("warren bench publisher ", id))
	if err != nil {
		return nil, err
	}
	s := &sender10{conn10: conn, run: r, heads: r.preambles(), windowEnd: conn.begin.IncomingWindow}
	s.changed.L = &s.mu
	source, target := amqp10.Terminus{Type: amqp10.SourceType}, amqp10.Terminus{Type: amqp10.TargetType}
	if len(s.heads) == 1 {
		target.Address = r.topology.address10(0)
	}
	attach := amqp10.Attach{Name: "publisher", Role: amqp10.Sender, SenderMode: amqp10.SendUnsettled, Source: source.Value(), Target: target.Value()}
	if err := conn.Write(attach.AppendFrame(nil, 0)); err != nil {
		return nil, err
	}
	return s, conn.read(amqp10.AttachType, &attach)
}

// appendMessage numbers each delivery by its sequence.
func (s *sender10) appendMessage(frames []byte, m stamp) []byte {
	head := s.heads[s.run.config.bindingOf(m.publisher, m.sequence)]
	s.payload = append(append(s.payload[:0], head...), s.run.bodies.unstamped(m)...)
	m.put(s.payload[len(head):])
	var tag [4]byte
	binary.BigEndian.PutUint32(tag[:], uint32(m.sequence))
	for rest := s.payload; len(rest) > 0; {
		size := min(len(rest), s.frameMax-amqp10.MaxTransferOverhead)
		transfer := amqp10.Transfer{DeliveryID: amqp10.Some(uint32(m.sequence)), Tag: tag[:], More: size < len(rest)}
		frames = append(transfer.AppendFrame(frames, 0, size), rest[:size]...)
		s.unsent = append(s.unsent, frameEnd{len(frames), len(rest) == len(s.payload)})
		rest = rest[size:]
	}
	return frames
}

// Write takes the frames of all messages that were appended since its last call.
func (s *sender10) Write(frames []byte) error {
	unsent, start := s.unsent, 0
	s.unsent = s.unsent[:0]
	for len(unsent) > 0 {
		allowed, err := s.awaitRoom(unsent)
		if err != nil {
			return err
		}
		end := unsent[allowed-1].offset
		if err := s.conn10.Write(frames[start:end]); err != nil {
			return err
		}
		unsent, start = unsent[allowed:], end
	}
	return nil
}

func (s *sender10) awaitRoom(unsent []frameEnd) (allowed int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.broken == nil {
		for _, frame := range unsent {
			if int32(s.windowEnd-s.frames) <= 0 || frame.begins && int32(s.creditEnd-s.deliveries) <= 0 {
				break
			}
			allowed++
			s.frames++
			if frame.begins {
				s.deliveries++
			}
		}
		if allowed > 0 {
			return allowed, nil
		}
		s.changed.Wait()
	}
	return 0, s.broken
}

func (s *sender10) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	s.changed.Signal()
}

func (s *sender10) nextConfirm(oldest uint64) (ack amqp.BasicAck, nacked bool, err error) {
	for s.left == 0 {
		if err := s.readFrame(); err != nil {
			s.change(func() { s.broken = err })
			return ack, false, err
		}
	}
	ahead := int64(int32(s.answers.Last - s.left + 1 - uint32(oldest)))
	count := uint32(1)
	if ahead <= 0 {
		count = s.left
	}
	s.left -= count
	outcome, _ := s.answers.State.Type()
	return amqp.BasicAck{DeliveryTag: uint64(int64(oldest)+ahead) + uint64(count), Multiple: ahead <= 0}, outcome != amqp10.AcceptedType, nil
}

func (s *sender10) readFrame() error {
	frame, err := s.next()
	switch {
	case err != nil:
	case frame.Type == amqp10.DispositionType:
		err = parse10(frame.Fields, &s.answers)
		s.left = s.answers.Last - s.answers.First + 1
	case frame.Type == amqp10.FlowType:
		var flow amqp10.Flow
		err = parse10(frame.Fields, &flow)
		s.change(func() {
			s.windowEnd = flow.NextIncomingID.Value + min(flow.IncomingWindow, sessionWindow10)
			if flow.Handle.Set {
				s.creditEnd = flow.DeliveryCount.Value + min(flow.LinkCredit.Value, sessionWindow10)
			}
		})
	}
	return err
}
