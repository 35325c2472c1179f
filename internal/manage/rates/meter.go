// Package rates measures how fast the machine's counters move, and keeps a
// short history of the cluster's totals.
package rates

import (
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
)

const (
	// Interval is the time between two samples.
	Interval = 5 * time.Second

	// minWindow is the shortest span of a rate. It is below Interval so that
	// a sample taken a little early still replaces the one before.
	minWindow = Interval * 4 / 5
)

// The places in Totals and Rates after those of the command.Counter values.
const (
	Ready = len(command.Counters{}) + iota
	Unacked
	Retrying
	DeadLetters
	places
)

// The places in which an exchange's two counters are kept.
const (
	PublishIn  = command.Published
	PublishOut = command.Routed
)

// Totals are an object's counters, and then its depth.
type Totals [places]int64

// Rates are changes of Totals, per second.
type Rates [places]float64

// TotalsOf joins counters and a depth.
func TotalsOf(counters command.Counters, depth command.Depth) Totals {
	totals := Totals{Ready: depth.Ready, Unacked: depth.Unacked, Retrying: depth.Retrying, DeadLetters: depth.DeadLetters}
	for i, count := range counters {
		totals[i] = int64(count) // no count gets near 2^63
	}
	return totals
}

// Reading is an object's totals, and their rates since an earlier sample.
type Reading struct {
	Totals Totals
	Change Totals
	Rates  Rates
	At     time.Time
	Since  time.Time // of the earlier sample; At if there is none
}

// key names an object among those of its kind.
type key struct {
	vhost, name string
	connection  command.ConnectionRef
	number      uint64
}

// A sample keeps the low bits of each total, which halves its size. A
// difference is right as long as it is below 2^31.
type sample struct {
	at  time.Time
	low [places]uint32
}

type track struct {
	older, newer sample
	seen         time.Time
}

// meter has two samples of each object of one kind that ever saw a message.
type meter struct {
	mu     sync.Mutex
	tracks map[key]*track

	// sweptAt is the start of the last complete sweep. An object without a
	// track had only zeros then.
	sweptAt time.Time

	// Nothing was applied from quietFrom to quietUntil, so a sample of that
	// time holds for all of it.
	quietFrom, quietUntil time.Time
}

func (m *meter) read(k key, totals Totals, now time.Time) Reading {
	reading := Reading{Totals: totals, At: now, Since: now}
	current := sample{at: now}
	for i, total := range totals {
		current.low[i] = uint32(total) // only the low bits are wanted
	}
	if totals == (Totals{}) {
		return reading
	}
	older := m.advance(k, current)
	if !now.After(older.at) {
		return reading
	}
	reading.Since = older.at
	for i := range totals {
		change := int32(current.low[i] - older.low[i]) // wraps on purpose
		// A counter falls only when its object was replaced by a namesake.
		if change > 0 || i >= Ready {
			reading.Change[i] = int64(change)
			reading.Rates[i] = float64(change) / max(now.Sub(older.at), minWindow).Seconds()
		}
	}
	return reading
}

// advance records a sample if one is due, and returns the one to measure from.
func (m *meter) advance(k key, current sample) sample {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tracks[k]
	if t == nil {
		first := current
		if !m.sweptAt.IsZero() {
			first = sample{at: m.sweptAt}
		}
		t = &track{older: first, newer: first}
		if m.tracks == nil {
			m.tracks = map[key]*track{}
		}
		m.tracks[k] = t
	}
	t.seen = current.at
	if held := m.quietUntil.Add(-Interval); !t.newer.at.Before(m.quietFrom) && t.newer.at.Before(held) {
		t.newer.at = held
	}
	if current.at.Sub(t.newer.at) >= minWindow {
		t.older, t.newer = t.newer, current
	}
	return t.older
}

func (m *meter) quiet(from, until time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.quietFrom, m.quietUntil = from, until
}

// swept forgets the objects that a complete sweep did not meet.
func (m *meter) swept(start time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweptAt = start
	for k, t := range m.tracks {
		if t.seen.Before(start) {
			delete(m.tracks, k)
		}
	}
}
