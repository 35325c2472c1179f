package session

import "sync"

// eventBytes is about what an event takes in the outbox, or adds on the wire.
const eventBytes = 128

// owedBytes is the memory that the client's own requests make the event take.
// Deliveries are bounded by the machine's window instead, and must not pause
// the acks that would end them.
func (e *Event) owedBytes() int64 {
	switch {
	case e.Kind == Delivered:
		return 0
	case e.Kind == Returned:
		return int64(2*eventBytes + len(e.Message.Properties) + len(e.Message.tail))
	case e.Reply != nil:
		return int64(eventBytes + len(e.Data) + len(e.Reply.Name))
	default:
		return int64(eventBytes + len(e.Data) + len(e.Consumer))
	}
}

var eventLists = sync.Pool{New: func() any { return new([]Event) }}

// outbox is the queue of what waits for a session's writer. It holds no memory
// while it is empty.
type outbox struct {
	events    *[]Event
	head      int    // the index of the first event
	popped    uint64 // events ever taken out
	owedBytes int64  // of the events, and of those that the writer has not finished
	sealed    bool   // what is pushed is dropped
	finished  bool   // nothing more will come
}

func (o *outbox) empty() bool { return o.events == nil }

// push returns the event's position, which counts from 1 and is never reused.
func (o *outbox) push(e *Event) (position uint64) {
	if o.sealed {
		return 0
	}
	if o.events == nil {
		o.events = eventLists.Get().(*[]Event)
	}
	events := *o.events
	if len(events) == cap(events) && o.head > len(events)/2 {
		kept := copy(events, events[o.head:])
		clear(events[kept:])
		events, o.head = events[:kept], 0
	}
	events = append(events, *e)
	*o.events = events
	o.owedBytes += e.owedBytes()
	return o.popped + uint64(len(events)-o.head)
}

// at returns the event at a position, or nil if it has left.
func (o *outbox) at(position uint64) *Event {
	if position <= o.popped {
		return nil
	}
	return &(*o.events)[o.head+int(position-o.popped-1)]
}

func (o *outbox) first() *Event { return &(*o.events)[o.head] }

func (o *outbox) pop() {
	*o.first() = Event{}
	o.popped++
	o.head++
	if o.head == len(*o.events) {
		*o.events = (*o.events)[:0]
		eventLists.Put(o.events)
		o.events, o.head = nil, 0
	}
}

// Send queues a protocol's own bytes behind all that waits for the client. Any
// goroutine may call it.
func (s *Session) Send(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue(&Event{Kind: Sent, Data: data})
}

// SendIfIdle is Send for a heartbeat. It does nothing while other events wait,
// so heartbeats never pile up.
func (s *Session) SendIfIdle(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.outbox.empty() {
		s.queue(&Event{Kind: Sent, Data: data})
	}
}

// Finish sends the last bytes, if there are any, after which Run returns.
func (s *Session) Finish(last []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox.sealed = false
	s.queue(&Event{Kind: Sent, Data: last})
	s.outbox.sealed, s.outbox.finished = true, true
}

// queue is for a caller that holds the lock.
func (s *Session) queue(e *Event) {
	s.outbox.push(e)
	signal(s.writerSignal)
}
