package command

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
