package amqp10

import (
	"sync/atomic"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

const (
	// windowBytes is about what a client may have on its way on one session.
	// Link credit counts messages, so only this bounds what an alarm must hold.
	windowBytes = 8 << 20

	maxWindowFrames = 8192
)

// incomingWindow counts the transfers that a session's client may send. Its end
// never moves back: a client that has passed it would take the difference for a huge window.
type incomingWindow struct {
	// Transfer ids, which wrap round. The reader writes them.
	next, end atomic.Uint32

	// The reader's own.
	frames       uint32 // as last given
	largestBytes int    // of the frames since then
	blocked      bool   // an alarm keeps it from being renewed
}

// open makes room for frames of a size.
func (w *incomingWindow) open(frameBytes int) {
	_, left := w.state()
	w.frames = uint32(min(windowBytes/max(frameBytes, 1), maxWindowFrames))
	w.largestBytes = 0
	w.end.Store(w.next.Load() + max(left, w.frames))
}

// state may be called by the writer too.
func (w *incomingWindow) state() (next, left uint32) {
	next = w.next.Load()
	return next, uint32(max(int32(w.end.Load()-next), 0))
}

func (w *incomingWindow) take(frameBytes int) {
	w.next.Add(1)
	w.largestBytes = max(w.largestBytes, frameBytes)
}

// renewWindow does so once half of it is used.
func (c *codec) renewWindow(s *amqpSession) {
	w := &s.incoming
	if _, left := w.state(); left > w.frames/2 || w.blocked || s.ending {
		return
	}
	w.open(w.largestBytes)
	c.onWriter(func(out *transport.Output) error { return s.writeFlow(out, proto.Flow{}) })
}
