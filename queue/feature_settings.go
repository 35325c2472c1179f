package queue

import (
	"cmp"

	"github.com/warren-broker/warren/internal/command"
)

// defaultWindowKeys is the x-cache-size of a queue or exchange that sets none.
const defaultWindowKeys = 100_000

// FeatureSettings are the settings that few queues have. They are kept apart, so that
// the others take no memory for them.
type FeatureSettings struct {
	Backoff       Backoff
	Window        WindowLimits
	OperatorLimit *LengthLimit   // only with a backoff
	Windowless    bool           // deduplication is on, and nobody has asked for a window
	MaxAge        command.Millis // of a stream's messages; 0 for none
}

// FeatureSettings merges the rest of the sources.
func (from Sources) FeatureSettings() (e FeatureSettings) {
	if len(from.Arguments)+len(from.Policy) == 0 {
		return e
	}
	causes, _ := from.Value("delayed-retry-type").Text()
	e.Backoff.Causes = map[string]Cause{"failed": Failed, "returned": Returned, "all": Failed | Returned}[causes]
	e.Backoff.Min = command.Millis(from.number("delayed-retry-min"))
	e.Backoff.Max = cmp.Or(command.Millis(from.number("delayed-retry-max")), e.Backoff.Min)
	if e.Backoff.Causes != 0 {
		e.OperatorLimit = new(Sources{OperatorPolicy: from.OperatorPolicy}.lengthLimit())
	}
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
