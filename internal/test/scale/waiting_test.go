//go:build linux

package scale

import (
	"strconv"
	"testing"
	"time"
)

// Publishers wait for each confirm, and a consumer on another node acks. A message needs two
// commits, so every sync below two is one that the leader's rounds have saved.
func BenchmarkWaitingPublishers(b *testing.B) {
	for _, publishers := range []int{1, 100} {
		b.Run(strconv.Itoa(publishers), func(b *testing.B) {
			const length = 5 * time.Second
			nodes := start(b, 3)
			config := workload(nodes, length)
			config.Publishers, config.ConfirmWindow, config.AMQP091Go = publishers, 1, true
			result, err := run(b.Context(), config)
			check(b, err)
			b.ReportMetric(result.ConsumeRate, "msg/s")
			b.ReportMetric(nodes[0].metric("warren_fsync_duration_seconds")/(result.ConsumeRate*length.Seconds()), "syncs/msg")
		})
	}
}
