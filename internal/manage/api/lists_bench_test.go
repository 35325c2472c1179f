package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// BenchmarkManyQueues times what the web UI, an autoscaler and Prometheus poll, with 100,000 queues.
func BenchmarkManyQueues(b *testing.B) {
	node := testcluster.Start(b, 1).Nodes[0]
	queues := make([]string, 100_000)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"name":"queue.%d"}`, i)
	}
	if status, answer := node.HTTP("POST", "/api/definitions/%2F", `{"queues":[`+strings.Join(queues, ",")+`]}`); status != 204 {
		b.Fatal(status, answer)
	}
	for _, poll := range []struct{ name, path string }{
		{"overview", "/api/overview"},
		{"one queue", "/api/queues/%2F/queue.5"},
		{"first page", "/api/queues?page=1"},
		{"search", "/api/queues?page=1&name=queue.777"},
		{"by depth", "/api/queues?page=1&sort=messages&sort_reverse=true"},
		{"by rate", "/api/queues?page=1&sort=message_stats.publish_details.rate&sort_reverse=true"},
		{"metrics", "/metrics"},
		{"metrics of each queue", "/metrics/detailed?family=queue_coarse_metrics"},
	} {
		get := node.Probe
		if strings.HasPrefix(poll.path, "/api/") {
			get = func(path string) (int, string) { return node.HTTP("GET", path, "") }
		}
		b.Run(poll.name, func(b *testing.B) {
			for b.Loop() {
				if status, answer := get(poll.path); status != 200 {
					b.Fatal(status, answer)
				}
			}
		})
	}
}
