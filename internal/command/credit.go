package command

import (
	"math"

	"github.com/warren-broker/warren/internal/amqp"
)

// The ops that AMQP 1.0 needs beyond those of 0-9-1.
const (
	OpCredit       Op = 86
	OpDispose      Op = 87
	OpCommitAcross Op = 88
	OpCheckTarget  Op = 89
)

func (Credit) Op() Op       { return OpCredit }
func (Dispose) Op() Op      { return OpDispose }
func (CommitAcross) Op() Op { return OpCommitAcross }
func (CheckTarget) Op() Op  { return OpCheckTarget }

// EndlessCredit is never used up by deliveries.
const EndlessCredit = math.MaxUint32

// Credit lets a Credited consumer have so many deliveries beyond the Count that
// its client knew of. The Reply follows the deliveries that it brings about,
// and has the queue's ready Messages and the consumer's Credit.
type Credit struct {
	Tag          string
	Count, Grant uint32

	// Drain uses up the credit that is left once the queue has no more to give.
	Drain bool

	// Again repeats the last grant, for a drain that one entry could not finish.
	Again bool
}

// CreditState is where a Credited consumer stands.
type CreditState struct {
	Count, Left uint32 // Count is of deliveries and drained credit, and wraps round
	Drain       bool   // as its last grant asked
	More        bool   // it has credit, and its queue has more for it
}

// MaxAnnotationBytes bounds what consumers may add to one message, in both forms together.
const MaxAnnotationBytes = 16 << 10

// MaxDisposed bounds the deliveries of a Dispose that is no part of a commit.
const MaxDisposed = 1024

// Dispose is a Settle of single tags that also changes the messages.
type Dispose struct {
	Settle Settle

	// Headers are added to each message. Annotations has the same names, each
	// with its value as bytes in the encoding of AMQP 1.0.
	Headers, Annotations amqp.Table

	// Released tells that the return is no failed attempt at delivery.
	Released bool
}

// CommitAcross is a Commit that also settles deliveries of the connection's
// other channels. It applies all of that in one entry, or fails and applies none.
type CommitAcross struct{ Disposals []ChannelDisposal }

// ChannelDisposal is a Dispose for one channel. An empty one only makes the
// commit depend on that channel not having failed.
type ChannelDisposal struct {
	Channel ChannelID
	Dispose Dispose
}

// CheckTarget fails unless the user may publish to the exchange, and the queue,
// if it names one, exists.
type CheckTarget struct{ Exchange, Queue string }
