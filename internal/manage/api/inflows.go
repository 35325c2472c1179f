package api

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

func wallNow() command.Millis { return command.Millis(time.Now().UnixMilli()) }

// ageSince is in milliseconds, and absent for the time 0.
func ageSince(wall command.Millis) any { return only(wall != 0, int64(max(wallNow()-wall, 0))) }

// inflows has the busiest source first.
func (r *request) inflows(q *command.QueueInfo) []command.Inflow {
	inflows := paged.Read(r.Broker, func(v command.View) []command.Inflow { return v.Inflows(q.VHost, q.Name) })
	now := wallNow()
	slices.SortStableFunc(inflows, func(a, b command.Inflow) int {
		return cmp.Or(cmp.Compare(b.Rate(now), a.Rate(now)), cmp.Compare(b.Total, a.Total))
	})
	return inflows
}

var publisherFields = func() listing.Fields[command.Inflow] {
	type I = command.Inflow
	return listing.Fields[I]{
		field("exchange", func(i *I) any { return i.Exchange }),
		field("user", func(i *I) any { return i.User }),
		field("peer_host", func(i *I) any { return i.Host }),
		field("client", func(i *I) any { return i.Client }),
		field("connection", func(i *I) any { return i.Connection }),
		field("dead_letters_of", func(i *I) any { return i.DeadLettersOf }),
		field("messages", func(i *I) any { return int64(i.Total) }),
		field("rate", func(i *I) any { return rounded(i.Rate(wallNow())) }),
		field("idle_for", func(i *I) any { return ageSince(i.Last) }),
	}
}()

// inflowFields are for the page of one queue.
func (r *request) inflowFields(q *command.QueueInfo) listing.Fields[measured[command.QueueInfo]] {
	type Q = measured[command.QueueInfo]
	return listing.Fields[Q]{
		field("publishers", func(*Q) any { return publisherFields.All(r.inflows(q)) }),
		field("incoming", func(*Q) any { return incoming(q.VHost, r.inflows(q)) }),
	}
}

// incoming is RabbitMQ's list, with an entry for each exchange.
func incoming(vhost string, inflows []command.Inflow) []map[string]any {
	totals, rates, now := map[string]uint64{}, map[string]float64{}, wallNow()
	for _, inflow := range inflows {
		totals[inflow.Exchange] += inflow.Total
		rates[inflow.Exchange] += inflow.Rate(now)
	}
	entries := []map[string]any{}
	for _, exchange := range slices.Sorted(maps.Keys(totals)) {
		entries = append(entries, map[string]any{
			"exchange": map[string]string{"name": exchange, "vhost": vhost},
			"stats":    map[string]any{"publish": totals[exchange], "publish_details": map[string]float64{"rate": rounded(rates[exchange])}},
		})
	}
	return entries
}
