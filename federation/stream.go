package federation

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/links"
)

const (
	streamOffset = "x-stream-offset" // both the argument and the header

	// RabbitMQ does not say where a stream ends, and counts its messages late.
	// These are how long a look at its end waits for a first message, and for more,
	// and then to hear that one of them is new. A busy broker can take a second.
	firstMessageWait = 5 * time.Second
	nextMessageWait  = 100 * time.Millisecond
	newsWait         = time.Second
	maxChunkMessages = widestWindow
)

var errStreamRemade = errors.New("the stream is not the one that the shovel was reading, so it starts again at the first message")

// isNotAStream tells the refusal of an offset. AMQP has no other way to ask for a queue's type.
func isNotAStream(err error) bool {
	return hasCode(err, amqp.PreconditionFailed) && strings.Contains(err.Error(), streamOffset)
}

// streamRequest is what a shovel wants of a queue that may be a stream.
type streamRequest struct {
	from      *site
	queue     string
	length    uint64 // by the source's count
	prefetch  int
	arguments amqp.Table
}

// streamSource is a source that keeps a place, since a stream keeps none for its readers.
type streamSource struct {
	feed
	inner    source
	status   *status
	filtered bool
	fromNext bool          // it has subscribed to the next message, whose offset it cannot be sure of
	hasRead  chan struct{} // closed at the first delivery

	mu      sync.Mutex
	place   links.StreamPlace // beyond the latest delivery
	placed  bool              // or else the first delivery tells where the shovel starts
	pending list.List         // of *pendingRead, in order
	byTag   map[uint64]*list.Element
}

// pendingRead is a delivery that has not been forwarded.
type pendingRead struct {
	before links.StreamPlace
	acked  bool
}

// streamRecord identifies a message of a stream.
type streamRecord struct {
	offset   uint64
	checksum uint32
}

// openStream goes on from the saved place, unless that is of another stream or another start was asked for.
func openStream(ctx context.Context, r streamRequest, saved links.StreamPlace, status *status) (_ *streamSource, err error) {
	s := &streamSource{status: status, place: saved, byTag: map[uint64]*list.Element{}, hasRead: make(chan struct{})}
	_, s.filtered = r.arguments.Get("x-stream-filter")
	start, hasStart := r.arguments.Get(streamOffset)
	fresh := links.StreamPlace{VHost: r.from.uri.VHost, Queue: r.queue}
	if hasStart {
		fresh.Start = string(start.AppendCanonical(nil))
	}
	s.placed = saved.VHost == fresh.VHost && saved.Queue == fresh.Queue && (!hasStart || saved.Start == fresh.Start)
	word, _ := start.Text()
	wantsNext := !hasStart || word == "next"
	if !s.placed {
		s.place = fresh
	}
	// Asked for again after a reconnect, "next" and "last" would skip what has been published
	// meanwhile. So each becomes an offset.
	switch {
	case s.placed:
		err = s.checkLength(ctx, r)
	case wantsNext && !r.from.isWarren:
		s.fromNext, start = true, amqp.String("next")
	case wantsNext || word == "last":
		err = s.findStart(ctx, r, wantsNext)
	}
	if err != nil {
		return nil, err
	}
	if s.placed {
		start = amqp.Int64(int64(s.firstWanted()))
	}
	s.inner, err = r.from.consume(ctx, r.queue, r.prefetch, r.arguments.Without(streamOffset).Append(streamOffset, start))
	if err != nil {
		return nil, err
	}
	s.feed = newFeed()
	s.start(s.read)
	if s.fromNext {
		if err := s.findNext(ctx, r); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *streamSource) findStart(ctx context.Context, r streamRequest, wantsNext bool) error {
	end, err := r.readEnd(ctx, nil)
	s.placed = true
	switch {
	case len(end) == 0:
	case wantsNext:
		s.moveBeyond(end[len(end)-1])
	default:
		s.place.Next = end[0].offset
	}
	return err
}

// findNext places a source that has subscribed at RabbitMQ, where a look at the end takes a
// while and cannot tell new messages from old ones. A delivery places it sooner, and exactly.
func (s *streamSource) findNext(ctx context.Context, r streamRequest) error {
	end, err := r.readEnd(ctx, s.hasRead)
	if err != nil {
		return err
	}
	select {
	case <-s.hasRead:
	case <-s.ended:
		return s.err()
	case <-time.After(newsWait):
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.placed && len(end) > 0 {
		s.moveBeyond(end[len(end)-1])
	}
	s.placed = true
	return nil
}

// checkLength notices at once a new stream that is shorter than the old. At
// RabbitMQ, whose end is not exact, the next message shows it.
func (s *streamSource) checkLength(ctx context.Context, r streamRequest) error {
	if !r.from.isWarren {
		return nil
	}
	end, err := r.readEnd(ctx, nil)
	if len(end) > 0 && end[0].offset+1 < s.place.Next {
		s.status.warn(s.startAgain())
	}
	return err
}

// readEnd gives the last messages of the stream: one at Warren, and a chunk at RabbitMQ.
// It gives none once needless is closed.
func (r streamRequest) readEnd(ctx context.Context, needless <-chan struct{}) (end []streamRecord, err error) {
	most := maxChunkMessages
	if r.from.isWarren {
		most = 1
	}
	if r.from.isWarren && r.length == 0 {
		return nil, nil
	}
	last, err := r.from.consume(ctx, r.queue, most, amqp.Table{}.Append(streamOffset, amqp.String("last")))
	if err != nil {
		return nil, err
	}
	defer last.close()
	deadline := time.After(firstMessageWait)
	for len(end) < most {
		select {
		case m := <-last.messages():
			if m == nil {
				return nil, last.err()
			}
			if len(end) == 0 {
				deadline = time.After(nextMessageWait)
			}
			end = append(end, recordOf(m))
		case <-needless:
			return nil, nil
		case <-deadline:
			return end, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return end, nil
}

func recordOf(m *message) streamRecord {
	offset, _ := m.header(streamOffset).Int()
	return streamRecord{offset: uint64(offset), checksum: crc32.ChecksumIEEE(m.Body)}
}

func (s *streamSource) firstWanted() uint64 {
	if s.place.HasPrevious {
		return s.place.Next - 1
	}
	return s.place.Next
}

func (s *streamSource) moveBeyond(r streamRecord) {
	s.place.Next, s.place.HasPrevious, s.place.PreviousChecksum = r.offset+1, true, r.checksum
}

func (s *streamSource) startAgain() error {
	s.place.Next, s.place.HasPrevious, s.place.PreviousChecksum = 0, false, 0
	return errStreamRemade
}

func (s *streamSource) read() error {
	first := true
	for m := range s.inner.messages() {
		if err := s.track(m, first); err != nil {
			return err
		}
		if first {
			close(s.hasRead)
		}
		first = false
		select {
		case s.out <- m:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	return s.inner.err()
}

func (s *streamSource) track(m *message, first bool) error {
	record := recordOf(m)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !first:
	case !s.placed || s.fromNext:
		s.place.Next, s.place.HasPrevious, s.place.PreviousChecksum = record.offset, false, 0
		s.placed = true
	case record.offset < s.firstWanted():
		return s.startAgain()
	case record.offset < s.place.Next:
		if record.checksum != s.place.PreviousChecksum {
			return s.startAgain()
		}
		m.repeat = true
	case record.offset > s.place.Next && s.place.Next > 0 && !s.filtered:
		s.status.warn(fmt.Errorf("the stream's retention has removed the offsets %d to %d before the shovel read them", s.place.Next, record.offset-1))
	}
	s.byTag[m.tag] = s.pending.PushBack(&pendingRead{before: s.place})
	s.moveBeyond(record)
	return nil
}

func (s *streamSource) release(done []*message) { s.inner.release(done) }

func (s *streamSource) ack(ctx context.Context, done []*message, noneBefore bool) error {
	var unacked []*message
	s.mu.Lock()
	for _, m := range done {
		if read := s.pending.Remove(s.byTag[m.tag]).(*pendingRead); !read.acked {
			unacked = append(unacked, m)
		}
		delete(s.byTag, m.tag)
	}
	s.mu.Unlock()
	if len(unacked) == 0 {
		return nil
	}
	return s.inner.ack(ctx, unacked, noneBefore)
}

// renewCredit acks early, which takes nothing from a stream. The place stays before those messages.
func (s *streamSource) renewCredit(ctx context.Context, stuck []*message) error {
	s.mu.Lock()
	for _, m := range stuck {
		s.byTag[m.tag].Value.(*pendingRead).acked = true
	}
	s.mu.Unlock()
	return s.inner.ack(ctx, stuck, false)
}

// currentPlace is before the first message that has not been forwarded. It is
// the zero value until the shovel knows where it starts.
func (s *streamSource) currentPlace() links.StreamPlace {
	s.mu.Lock()
	defer s.mu.Unlock()
	if oldest := s.pending.Front(); oldest != nil {
		return oldest.Value.(*pendingRead).before
	}
	if !s.placed {
		return links.StreamPlace{}
	}
	return s.place
}

func (s *streamSource) close() {
	s.cancel()
	s.inner.close()
	<-s.ended
}
