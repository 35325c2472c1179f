package session

import (
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

const (
	// WriteBytes is about the most that a Writer is given between two flushes,
	// unless one message is larger.
	WriteBytes = 256 << 10

	// reportEvery deliveries are reported written, so that the machine's window
	// moves on well before it is used up.
	reportEvery = command.DeliveryWindow / 4
)

// Writer passes a session's events on to its client.
type Writer interface {
	// Write may buffer. The event and its Message are valid only during the call.
	Write(*Event) error

	// Flush returns once all that was written has left for the client.
	Flush() error
}

// Run is the writer's goroutine. It returns after Finish, when the session's
// life ends, or with an error. Later events are dropped.
func (s *Session) Run(w Writer) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.broken, s.outbox.sealed = true, true
		s.Wake()
	}()
	for s.awaitEvents() {
		if finished, err := s.drain(w); finished || err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) awaitEvents() (alive bool) {
	select {
	case <-s.writerSignal:
		return true
	case <-s.alive.Done():
		return false
	}
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// batch is the memory that a writer borrows while it has work.
type batch struct {
	events   []Event
	content  command.Content
	message  Message
	toReport []*Channel
	reports  command.Buffer
}

// drain writes until the outbox is empty.
func (s *Session) drain(w Writer) (finished bool, err error) {
	defer s.bodies.Release()
	b := batches.Get().(*batch)
	s.writing = b
	var owedBytes int64
	for {
		owedBytes, finished = s.take(b, owedBytes)
		if len(b.events) == 0 {
			break
		}
		for i := range b.events {
			if err := s.write(w, b, &b.events[i]); err != nil {
				s.takeBack(b.events[i+1:])
				return false, err
			}
		}
		clear(b.events)
		if err := w.Flush(); err != nil {
			return false, err
		}
		s.reportWritten(b)
	}
	b.content, b.message = command.Content{}, Message{}
	s.writing = nil
	batches.Put(b)
	return finished, nil
}

// take moves about one write's worth of events out of the outbox. From here on
// their deliveries count as seen by the client. It is told the owedBytes of the
// last batch, which are paid now, and returns those of this one.
func (s *Session) take(b *batch, paid int64) (owed int64, finished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.events = b.events[:0]
	for size := 0; size < WriteBytes && !s.outbox.empty(); s.outbox.pop() {
		e := s.outbox.first()
		bytes := e.owedBytes()
		if e.isDelivery() {
			if e.Channel.ending || s.failure != nil {
				paid += bytes
				continue
			}
			if !e.Channel.paced {
				e.Channel.offered = command.DeliveryTag(e.Tag)
			}
			size += eventBytes + int(max(e.stored.Extent.Length, e.stored.BodyBytes))
		}
		owed += bytes
		size += int(bytes)
		b.events = append(b.events, *e)
	}
	if s.stateLocked().Behind {
		s.Wake()
	}
	s.outbox.owedBytes -= paid
	return owed, s.outbox.finished
}

// takeBack undoes take for deliveries that the Writer never had, so that they
// return to their queues unmarked.
func (s *Session) takeBack(unwritten []Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range unwritten {
		if e.isDelivery() {
			e.Channel.offered = min(e.Channel.offered, command.DeliveryTag(e.Tag-1))
		}
	}
}

func (s *Session) write(w Writer, b *batch, e *Event) error {
	switch e.Kind {
	case 0: // skipped
		return nil
	case Delivered, Got:
		return s.writeDelivery(w, b, e)
	case Confirmed, Refused:
		e.Count = uint32(e.Tag - e.Channel.confirmed)
		e.Channel.confirmed = e.Tag
	}
	return w.Write(e)
}

func (s *Session) writeDelivery(w Writer, b *batch, e *Event) error {
	if e.Channel.paced {
		return w.Write(e)
	}
	m := &b.message
	defer m.release()
	if !s.open(b, e) {
		return nil
	}
	b.noteWritten(e)
	e.Message = m
	return w.Write(e)
}

// open reads a delivery into b.message, which the caller must release.
func (s *Session) open(b *batch, e *Event) (readable bool) {
	m, content := &b.message, &b.content
	*m = Message{BodyBytes: uint64(e.stored.BodyBytes), bodies: s.bodies, envelope: e.stored.Extent}
	if m.BodyBytes > stageBytes {
		// It may take several writes, and must be finished even if its channel closes between them.
		m.unpin = s.pin()
	}
	stored, err := s.bodies.Read(m.envelope)
	if err == nil {
		err = content.Open(&e.stored, stored, e.Data)
	}
	if err != nil {
		s.skipUnreadable(b, e.Channel, err)
		return false
	}
	m.Exchange, m.RoutingKey, m.Properties = content.Exchange, content.RoutingKey, content.Properties
	m.Sections, m.chunks, m.tail = content.Sections, content.Chunks, content.Body
	return true
}

func (b *batch) noteWritten(e *Event) {
	ch := e.Channel
	if tag := command.DeliveryTag(e.Tag); e.NoAck || tag-ch.reported >= reportEvery {
		if ch.toReport == 0 {
			b.toReport = append(b.toReport, ch)
		}
		ch.toReport = tag
	}
}

// pin lapses by itself: it keeps every file of the store, so a client that
// stops reading could otherwise keep a disk alarm raised for all others.
func (s *Session) pin() (release func()) {
	unpin := s.config.Broker.Pin()
	lapse := time.AfterFunc(s.config.Limits.PinTime, unpin)
	return func() {
		if lapse.Stop() {
			unpin()
		}
	}
}

// skipUnreadable is harmless if the channel's close has freed the message.
// Otherwise the session is closed, and no later delivery of the batch is written.
func (s *Session) skipUnreadable(b *batch, ch *Channel, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ch.ending {
		return
	}
	s.fail(unreadable(cause))
	// Otherwise an ack of a later tag with multiple set would settle this one unseen.
	for i := range b.events {
		if b.events[i].isDelivery() {
			b.events[i] = Event{}
		}
	}
}

// reportWritten frees the no-ack deliveries, and moves the machine's window.
func (s *Session) reportWritten(b *batch) {
	if len(b.toReport) == 0 {
		return
	}
	for _, ch := range b.toReport {
		b.reports.Written(ch.id, ch.toReport)
		ch.reported, ch.toReport = ch.toReport, 0
	}
	clear(b.toReport)
	b.toReport = b.toReport[:0]
	s.log.Post(&b.reports)
}
