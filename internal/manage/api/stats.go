package api

import (
	"math"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/rates"
)

// statistic is a number that RabbitMQ reports, as a sum of places in rates.Totals.
type statistic struct {
	name   string
	places []int
}

func counted(name string, counters ...command.Counter) statistic {
	s := statistic{name: "message_stats." + name}
	for _, counter := range counters {
		s.places = append(s.places, int(counter))
	}
	return s
}

var (
	depthStatistics = []statistic{
		{"messages", []int{rates.Ready, rates.Unacked, rates.Retrying, rates.DeadLetters}},
		{"messages_ready", []int{rates.Ready}},
		{"messages_unacknowledged", []int{rates.Unacked}},
	}
	publishStatistics = []statistic{
		counted("publish", command.Published),
		counted("confirm", command.Confirmed),
		counted("return_unroutable", command.Returned),
		counted("drop_unroutable", command.DroppedUnroutable),
	}
	deliveryStatistics = []statistic{
		counted("deliver_get", command.Delivered, command.DeliveredNoAck, command.Got, command.GotNoAck),
		counted("deliver", command.Delivered),
		counted("deliver_no_ack", command.DeliveredNoAck),
		counted("get", command.Got),
		counted("get_no_ack", command.GotNoAck),
		counted("get_empty", command.GotEmpty),
		counted("redeliver", command.Redelivered),
		counted("ack", command.Acked),
	}
)

func sum[N int64 | float64](s statistic, values []N) (total N) {
	for _, place := range s.places {
		total += values[place]
	}
	return total
}

// sample is a number at one time, in Unix milliseconds.
type sample struct {
	Sample    int64 `json:"sample"`
	Timestamp int64 `json:"timestamp"`
}

func rounded(rate float64) float64 { return math.Round(rate*100) / 100 }

// measured is an object whose rates are read once, and only if they are asked for.
type measured[T any] struct {
	info    T
	reading *rates.Reading
}

func unmeasured[T any](info T) measured[T] { return measured[T]{info: info} }

// statisticFields gives each statistic with its rate and, on request, the two samples behind that.
func statisticFields[T any](r *request, measure func(*T) rates.Reading, statistics []statistic) (fields listing.Fields[measured[T]]) {
	read := func(m *measured[T]) *rates.Reading {
		if m.reading == nil {
			m.reading = new(measure(&m.info))
		}
		return m.reading
	}
	add := func(path string, get func(*measured[T]) any) {
		fields = append(fields, listing.Field[measured[T]]{Path: path, Get: get})
	}
	ratesOff := r.query.Get("disable_stats") == "true"
	for _, s := range statistics {
		age := "msg_rates_age"
		if s.places[0] >= rates.Ready {
			age = "lengths_age"
		} else if ratesOff {
			continue
		}
		add(s.name, func(m *measured[T]) any { return sum(s, read(m).Totals[:]) })
		if ratesOff {
			continue
		}
		add(s.name+"_details.rate", func(m *measured[T]) any { return rounded(sum(s, read(m).Rates[:])) })
		if r.query.Has(age) {
			add(s.name+"_details.samples", func(m *measured[T]) any { return samplesOf(s, read(m)) })
		}
	}
	return fields
}

func samplesOf(s statistic, reading *rates.Reading) []sample {
	samples := []sample{{sum(s, reading.Totals[:]), reading.At.UnixMilli()}}
	if reading.At.Sub(reading.Since) >= time.Millisecond {
		samples = append(samples, sample{samples[0].Sample - sum(s, reading.Change[:]), reading.Since.UnixMilli()})
	}
	return samples
}
