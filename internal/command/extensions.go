package command

import "github.com/warren-broker/warren/internal/amqp"

// Changes to a live queue. They are sent on a channel.
const (
	OpSetArguments  Op = 49
	OpRedrive       Op = 50
	OpCancelRedrive Op = 51
)

func (SetArguments) Op() Op  { return OpSetArguments }
func (Redrive) Op() Op       { return OpRedrive }
func (CancelRedrive) Op() Op { return OpCancelRedrive }

// SetArguments changes some of a queue's arguments and keeps the rest. A
// declare with the arguments that it had before is still accepted.
type SetArguments struct {
	Queue     string
	Arguments amqp.Table // added, or in place of those with the same names
	Remove    []string
}

// MaxChosenMessages bounds Redrive.Numbers.
const MaxChosenMessages = 10_000

// Redrive starts to move the messages that are ready in a queue now. A queue
// runs one at a time. Reply.Messages is its RedriveInfo.Total.
type Redrive struct {
	Queue   string
	To      string   // a queue; empty for the one that each last died in
	Numbers []uint64 // as QueuedMessage has them; none for all

	// DeadLetters moves those that wait in the queue instead. Without To, they become ready in it again.
	DeadLetters bool `cbor:",omitzero" since:"2"`
}

// CancelRedrive leaves the rest where it is. Reply.Existed tells whether one was running.
type CancelRedrive struct{ Queue string }

// RedriveState is how far a redrive has come.
type RedriveState string

// The states of a redrive. A queue that never had one has the empty state.
const (
	RedriveRunning   RedriveState = "running"
	RedriveDone      RedriveState = "done"
	RedriveCancelled RedriveState = "cancelled"
)

// RedriveInfo describes a queue's latest redrive. What a consumer takes, or
// expires, before its turn is neither moved nor skipped.
type RedriveInfo struct {
	State              RedriveState
	To                 string
	Total, Moved       uint64
	Skipped            uint64 // left in place, for want of a destination
	WaitingFor         string // a destination that is full
	StartedAt, EndedAt Millis // wall time

	DeadLetters bool   `cbor:",omitzero" since:"2"`
	SkipReason  string `cbor:",omitzero" since:"2"` // a sentence on the latest that was skipped
}

// ExtensionCounts are running totals.
type ExtensionCounts struct {
	Delayed      uint64 // messages that an exchange took to hold
	Retried      uint64 // requeues that had to wait
	Deduplicated uint64 // repeats dropped
	Redriven     uint64 // messages moved out
}

// ClusterExtensions is the part of ClusterInfo about delays, retries, repeats and redrives.
type ClusterExtensions struct {
	Held, Retrying int64 // now, in exchanges and in queues
	Totals         ExtensionCounts
}

// WindowInfo describes the deduplication of a queue or an exchange.
type WindowInfo struct {
	Size        int64  // 0 if it is off
	TTL         Millis // 0 for none
	WhileQueued bool   // each key goes with its message, and Size is no bound
	Keys        int64  // held now; one whose time is over goes when a new one comes
}

// QueueExtensions is the same part of QueueInfo.
type QueueExtensions struct {
	Window                  WindowInfo
	FirstOffset, NextOffset uint64 // of a stream; equal while it is empty
	Redrive                 RedriveInfo
	FormerArguments         []amqp.Table // that a declare may still give, the original first
	Totals                  ExtensionCounts
}

// ExchangeExtensions is the same part of ExchangeInfo.
type ExchangeExtensions struct {
	Held, HeldBytes int64 // delayed messages
	Window          WindowInfo
	Totals          ExtensionCounts
}
