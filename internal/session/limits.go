package session

import (
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// MaxCommandBytes bounds one encoded command, and the properties of one message.
const MaxCommandBytes = 240 << 10

// Limits bound what one session may hold.
type Limits struct {
	MessageBytes int64 // of one body

	// PauseBytes of answers and returns that wait for the writer put the session Behind.
	PauseBytes int64

	// UnreadBytes of them close it. Only the returns of commands that were
	// already submitted, such as a commit, can get this far.
	UnreadBytes int64

	// Unfinished messages close the session if they hold more than
	// AssemblyBytes in memory, or have more than UnfinishedBytes in all.
	AssemblyBytes   int
	UnfinishedBytes int64

	// PinTime is how long a message that is being written stays readable even
	// if its channel closes. After that, such a close may cost the connection.
	PinTime time.Duration
}

// LimitsFor returns the limits that suit messages of up to messageBytes.
func LimitsFor(messageBytes int64) Limits {
	return Limits{
		MessageBytes:    messageBytes,
		PauseBytes:      1 << 20,
		UnreadBytes:     64<<20 + 2*messageBytes,
		AssemblyBytes:   16 << 20,
		UnfinishedBytes: max(1<<30, 4*messageBytes),
		PinTime:         10 * time.Second,
	}
}

// CheckSize refuses a command that is too large for the log.
func CheckSize(c command.Command) *amqp.Error {
	// A get comes once for each message, so it is not encoded just to be measured.
	if get, ok := c.(command.Get); ok {
		if len(get.Queue) > amqp.MaxShortString {
			return amqp.ChannelError(amqp.PreconditionFailed, "queue names are limited to %d bytes", amqp.MaxShortString)
		}
		return nil
	}
	if size := len(wire.Marshal(c)); size > MaxCommandBytes {
		return amqp.ChannelError(amqp.PreconditionFailed, "an object of %d bytes is larger than the limit of %d", size, MaxCommandBytes)
	}
	return nil
}
