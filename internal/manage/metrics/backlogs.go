package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	// worstBacklogs bounds each ranking, so that a scrape does not grow with the number of queues.
	worstBacklogs = 20

	backlogPage = 4096
)

// backlogRankings put the worst first: the longest, the oldest, and the longest without a consumer.
var backlogRankings = [...]func(a, b command.Backlog) int{
	func(a, b command.Backlog) int { return cmp.Compare(b.Ready, a.Ready) },
	func(a, b command.Backlog) int { return cmp.Compare(a.OldestAt, b.OldestAt) },
	func(a, b command.Backlog) int {
		return cmp.Or(cmp.Compare(min(a.Consumers, 1), min(b.Consumers, 1)), cmp.Compare(b.Ready, a.Ready))
	},
}

func (s *server) worstBacklogs() map[command.Backlog]bool {
	var worst [len(backlogRankings)][]command.Backlog
	for _, vhost := range paged.Read(s.State, command.View.VHosts) {
		for from, more := "", true; more; more = from != "" {
			var page []command.Backlog
			s.State.Query(func(v command.View) { page, from = v.Backlogs(vhost.Name, from, backlogPage) })
			for i, rank := range backlogRankings {
				all := append(worst[i], page...)
				slices.SortStableFunc(all, rank)
				worst[i] = all[:min(len(all), worstBacklogs)]
			}
		}
	}
	chosen := map[command.Backlog]bool{}
	for _, b := range slices.Concat(worst[:]...) {
		chosen[b] = true
	}
	return chosen
}

func (s *server) collectBacklogs(out scrape) {
	describe := func(name, help string) *prometheus.Desc {
		return prometheus.NewDesc("warren_backlog_"+name, help, []string{"vhost", "queue"}, nil)
	}
	messages := describe("messages", "Ready messages of one of the longest or oldest queues.")
	age := describe("age_seconds", "The time since its oldest ready message was published.")
	consumers := describe("consumers", "Its consumers.")
	for b := range s.worstBacklogs() {
		add := func(desc *prometheus.Desc, value float64) {
			if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, b.VHost, b.Queue); err == nil { // a name may not be UTF-8
				out <- metric
			}
		}
		add(messages, float64(b.Ready))
		add(consumers, float64(b.Consumers))
		if b.OldestAt != 0 {
			add(age, max(time.Since(time.UnixMilli(int64(b.OldestAt))).Seconds(), 0))
		}
	}
}
