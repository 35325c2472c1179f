package command

import (
	"context"
	"errors"
)

// ErrUnavailable means that this node has no epoch or no leader just now.
var ErrUnavailable = errors.New("this node is not in touch with a majority of the cluster")

// Broker is everything that a front end needs from the cluster.
type Broker interface {
	Proposer
	Bodies
	Querier
}

// Proposer takes commands and returns their effects.
type Proposer interface {
	// Attach starts a session in the node's current epoch, or fails at once
	// with ErrUnavailable.
	Attach(sink Sink) (Session, error)
}

// Session carries one connection's commands. They apply once and in order,
// through any change of leader, until the epoch ends. Its methods may be
// called from several goroutines.
type Session interface {
	Epoch() EpochID
	Connection() ConnectionID

	// MachineVersion is the one in force. It never falls, so a command that
	// passes CheckInForce with it may be submitted at any later time.
	MachineVersion() uint32

	// Submit copies the buffer's commands and resets it. It waits while too
	// much is pending, but a buffer without content waits only for this
	// session's own backlog. The buffer must not exceed MaxSubmitBytes,
	// or hold a command that is not in force.
	Submit(ctx context.Context, commands *Buffer) error

	// Post is Submit without the wait, for the few small commands that must
	// not queue behind back-pressure: Written and the closes.
	Post(commands *Buffer)

	// Detach stops effects. What was submitted still applies, so a
	// CloseConnection may be posted just before.
	Detach()
}

// Sink receives a session's effects. Both methods run on the goroutine that
// applies the log, or hold it up: they must not block or query. They may Post.
type Sink interface {
	// Handle gets effects in log order. The slice is reused after it returns.
	Handle(effects []Effect)

	// Ended reports that the epoch is over. Commands without an effect yet
	// may or may not have applied. Nothing follows it.
	Ended(cause error)
}

// Bodies reads message bytes from the local store.
type Bodies interface {
	// Read returns bytes that never change. The extents of a delivery stay
	// readable until it is settled or its channel is closed; those of a
	// return, only during Sink.Handle.
	Read(extent Extent) ([]byte, error)

	// NewReader is for one goroutine that reads many extents.
	NewReader() BodyReader

	// Pin keeps all that is readable now readable until release is called.
	Pin() (release func())
}

// BodyReader reads ahead, into a buffer that it reuses.
type BodyReader interface {
	// Read returns bytes that are valid until the next call.
	Read(extent Extent) ([]byte, error)

	// Release frees the buffer. The reader stays usable.
	Release()
}

// Querier reads the replicated state.
type Querier interface {
	// CatchUp waits until this replica has applied all that a verified leader
	// had applied when it was called. A Query after it is linearizable.
	CatchUp(ctx context.Context) error

	// Query runs read between two entries of the local replica. Applying waits
	// meanwhile, so read one page at a time. The view must not outlive the
	// call; the values that it returns may, and must not be changed.
	Query(read func(View))

	// Changed is closed when alarms, topology, policies or parameters next
	// change. Take it before the Query whose result it guards.
	Changed() <-chan struct{}
}
