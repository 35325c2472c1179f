package bench

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const maxLatency = 24 * time.Hour

// Counts are totals since the start. A message that reaches several queues is consumed several times.
type Counts struct {
	Published int64 `json:"published"`
	Confirmed int64 `json:"confirmed"`
	Nacked    int64 `json:"nacked"`
	Consumed  int64 `json:"consumed"`

	// Duplicated deliveries repeat an earlier one. Invalid ones have the wrong
	// body or queue, or were never published.
	Duplicated int64 `json:"duplicated"`
	Invalid    int64 `json:"invalid"`
}

// Latency is a distribution in milliseconds, to three significant digits.
type Latency struct {
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p99.9"`
	Max  float64 `json:"max"`
}

// timings are the latencies of one kind of event, and the time of the last.
type timings struct {
	micros *hdrhistogram.Histogram
	last   time.Duration
}

func newTimings() timings { return timings{micros: hdrhistogram.New(1, maxLatency.Microseconds(), 3)} }

func (t *timings) record(sent, now time.Duration) {
	_ = t.micros.RecordValue(min(max(now-sent, 0), maxLatency).Microseconds()) // fails only out of range
	t.last = max(t.last, now)
}

func (t *timings) latency() Latency {
	at := func(percentile float64) float64 { return float64(t.micros.ValueAtPercentile(percentile)) / 1000 }
	return Latency{at(50), at(90), at(99), at(99.9), at(100)}
}

// answer is the broker's confirm or nack of one message.
type answer struct {
	stamp
	nacked bool
}

// receipt is one delivery. The queue is -1 if it is not a message of this run.
type receipt struct {
	stamp
	queue int
}

// ledger accounts for every message. Clients report to it a batch at a time.
type ledger struct {
	config *Config

	mu        sync.Mutex
	counts    Counts
	published []uint64      // how many, by publisher
	confirmed []sequenceSet // by publisher
	consumed  []sequenceSet // by publisher, then copy
	confirms  timings
	delivers  timings
}

func newLedger(c *Config) *ledger {
	return &ledger{
		config:    c,
		published: make([]uint64, c.Publishers),
		confirmed: make([]sequenceSet, c.Publishers),
		consumed:  make([]sequenceSet, c.Publishers*c.copies()),
		confirms:  newTimings(),
		delivers:  newTimings(),
	}
}

// publishing comes before the write, so that no delivery is ahead of it.
func (l *ledger) publishing(publisher int, count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.published[publisher] += count
	l.counts.Published += int64(count)
}

func (l *ledger) answered(answers []answer, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range answers {
		if a.nacked {
			l.counts.Nacked++
			continue
		}
		l.counts.Confirmed++
		l.confirmed[a.publisher].add(a.sequence)
		l.confirms.record(a.sent, now)
	}
}

func (l *ledger) received(receipts []receipt, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, copies := l.config, l.config.copies()
	for _, r := range receipts {
		switch {
		case r.queue < 0 || r.publisher >= c.Publishers || r.sequence >= l.published[r.publisher],
			copies == 1 && c.bindingOf(r.publisher, r.sequence)%c.Queues != r.queue:
			l.counts.Invalid++
		case l.consumed[r.publisher*copies+r.queue%copies].add(r.sequence):
			l.counts.Consumed++
			l.delivers.record(r.sent, now)
		default:
			l.counts.Duplicated++
		}
	}
}

func (l *ledger) totals() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// missing counts the deliveries that confirms have promised, and that have not come.
func (l *ledger) missing() (count int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.consumed {
		count += l.confirmed[i/l.config.copies()].missingFrom(&l.consumed[i])
	}
	return count
}
