package queue

import "github.com/warren-broker/warren/internal/command"

// Cause is why a delivery came back.
type Cause uint8

// The causes, by the names in x-delayed-retry-type.
const (
	Failed   Cause = 1 << iota // rejected, or its channel was lost
	Returned                   // nacked, or held past its ack timeout
)

// Backoff is how long a message that comes back must wait.
type Backoff struct {
	Causes   Cause
	Min, Max command.Millis
}

// Delay is 0 if the message need not wait.
func (b Backoff) Delay(cause Cause, returns uint32) command.Millis {
	switch count := command.Millis(max(returns, 1)); {
	case b.Causes&cause == 0 || b.Min == 0:
		return 0
	case count > b.Max/b.Min:
		return b.Max
	default:
		return b.Min * count
	}
}
