package bench

import (
	"fmt"
	"math"
	"time"
)

// Progress describes the last second.
type Progress struct {
	Elapsed                  time.Duration
	Phase                    string // publishing, filling or draining
	ConfirmRate, ConsumeRate float64
	Counts
	Blocked string // why the broker blocks publishers, if it does
}

// Result describes a run.
type Result struct {
	Counts

	// Lost deliveries were promised by a confirm and never came. They are known
	// only for a Complete run, which waited for them.
	Lost     int64 `json:"lost"`
	Complete bool  `json:"complete"`

	DeclareSeconds float64 `json:"declare_seconds"` // of the queues
	PublishSeconds float64 `json:"publish_seconds"` // until the last confirm
	ConsumeSeconds float64 `json:"consume_seconds"` // until the last delivery

	DeclareRate float64 `json:"declared_per_second"`
	ConfirmRate float64 `json:"confirmed_per_second"`
	ConsumeRate float64 `json:"consumed_per_second"`

	ConfirmLatency  Latency `json:"confirm_latency_ms"`
	DeliveryLatency Latency `json:"delivery_latency_ms"`

	Broker *Usage `json:"broker,omitempty"` // of a Complete run with PIDs that all outlived it
}

// Fault says what the broker did wrong, if anything.
func (r *Result) Fault() error {
	if r.Lost+r.Duplicated+r.Invalid == 0 {
		return nil
	}
	return fmt.Errorf("%d messages were lost, %d duplicated and %d invalid", r.Lost, r.Duplicated, r.Invalid)
}

// result is called once the clients have stopped.
func (r *run) result(declaring time.Duration, complete bool) *Result {
	l := r.ledger
	publishing, consuming := max(l.confirms.last-r.publishingSince, 0), max(l.delivers.last-r.consumingSince, 0)
	result := &Result{
		Counts: l.counts, Complete: complete,
		DeclareSeconds: seconds(declaring), PublishSeconds: seconds(publishing), ConsumeSeconds: seconds(consuming),
		DeclareRate: rate(int64(r.config.Queues), declaring),
		ConfirmRate: rate(l.counts.Confirmed, publishing), ConsumeRate: rate(l.counts.Consumed, consuming),
		ConfirmLatency: l.confirms.latency(), DeliveryLatency: l.delivers.latency(),
	}
	if complete {
		result.Lost = l.missing()
		result.Broker = r.meter.usage(l.counts.Consumed)
	}
	return result
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

func rate(count int64, over time.Duration) float64 {
	if over == 0 {
		return 0
	}
	return math.Round(10*float64(count)/over.Seconds()) / 10
}
