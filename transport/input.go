package transport

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// MaxReadBytes is the most input that a Codec can be given at once.
	MaxReadBytes = 256 << 10

	smallInputBytes = 4 << 10

	// firstInputBytes is all that a quiet device needs, of which a node may hold many thousands.
	firstInputBytes = 512

	// largeInputLease is how long a large buffer is kept before the
	// connection has to show again that it is busy.
	largeInputLease = 100 * time.Millisecond
)

var largeInputs = sync.Pool{New: func() any { return new([MaxReadBytes]byte) }}

// input holds the bytes that were read from a socket and are not yet parsed.
// It borrows a large buffer while the client is busy.
type input struct {
	unread []byte // ends where the next read starts, within the buffer in use
	small  []byte
	large  *[MaxReadBytes]byte
	filled bool // the last read filled the buffer
	busy   bool // and that was not the first, tiny one
	frugal bool // memory is scarce, so read no further than is needed
	leased bool // a read deadline will end the large buffer's lease
}

// fill reads once, with room for need unread bytes in all. A read deadline is
// only a call to look around: fill then returns nil with nothing read.
func (in *input) fill(socket net.Conn, need int) error {
	if in.small == nil {
		in.small = make([]byte, firstInputBytes)
	}
	if len(in.small) < smallInputBytes && (in.filled || need > len(in.small)) {
		in.small = make([]byte, smallInputBytes)
	}
	if in.large == nil && (in.busy && !in.frugal || need > smallInputBytes) {
		in.grow()
	}
	buffer := in.small
	if in.large != nil {
		buffer = in.large[:]
		if !in.leased && need <= smallInputBytes {
			in.leased = true
			_ = socket.SetReadDeadline(time.Now().Add(largeInputLease)) // the read reports a closed socket
		}
	}
	kept := len(in.unread)
	if in.frugal {
		buffer = buffer[:min(max(need, kept+1, smallInputBytes), len(buffer))]
	}
	if kept > 0 && &in.unread[0] != &buffer[0] {
		copy(buffer, in.unread)
	}
	n, err := socket.Read(buffer[kept:])
	in.unread = buffer[:kept+n]
	in.filled = len(in.unread) == len(buffer)
	in.busy = in.filled && len(buffer) >= smallInputBytes
	if errors.Is(err, os.ErrDeadlineExceeded) {
		in.leased = false
		if max(need, len(in.unread)) <= smallInputBytes {
			in.shrink()
		}
		_ = socket.SetReadDeadline(time.Time{})
		return nil
	}
	if n > 0 {
		return nil // an error that came with data comes again
	}
	return err
}

func (in *input) grow() { in.large, _ = largeInputs.Get().(*[MaxReadBytes]byte) }

// shrink gives back the large buffer, keeping what fits the small one.
func (in *input) shrink() {
	if in.large != nil {
		in.unread = in.small[:copy(in.small, in.unread)]
		largeInputs.Put(in.large)
		in.large = nil
	}
}
