package queue

import (
	"cmp"

	"github.com/warren-broker/warren/internal/command"
)

// defaultWindowKeys is the x-cache-size of a queue or exchange that sets none.
const defaultWindowKeys = 100_000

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

// Extras are the settings that few queues have. They are kept apart, so that
// the others take no memory for them.
type Extras struct {
	Backoff    Backoff
	Window     WindowLimits
	Windowless bool           // deduplication is on, and nobody has asked for a window
	MaxAge     command.Millis // of a stream's messages; 0 for none
}

// Extras merges the rest of the sources.
func (from Sources) Extras() (e Extras) {
	if len(from.Arguments)+len(from.Policy) == 0 {
		return e
	}
	causes, _ := from.Value("delayed-retry-type").Text()
	e.Backoff.Causes = map[string]Cause{"failed": Failed, "returned": Returned, "all": Failed | Returned}[causes]
	e.Backoff.Min = command.Millis(from.number("delayed-retry-min"))
	e.Backoff.Max = cmp.Or(command.Millis(from.number("delayed-retry-max")), e.Backoff.Min)
	e.Window = from.Window(false)
	e.Windowless = e.Window.Size != 0 && from.Type != command.Stream && from.number("cache-size")+from.number("cache-ttl") == 0
	e.MaxAge = command.Millis(max(from.limit("max-age"), 0))
	return e
}

// Window reads the settings of deduplication, which may be on whatever they say.
func (from Sources) Window(always bool) WindowLimits {
	if on, _ := from.Value("message-deduplication").Bool(); !on && !always {
		return WindowLimits{}
	}
	return WindowLimits{Size: cmp.Or(from.number("cache-size"), defaultWindowKeys), TTL: command.Millis(from.number("cache-ttl"))}
}
