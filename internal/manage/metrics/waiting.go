package metrics

import "github.com/warren-broker/warren/internal/command"

// detourTotals count delays, retries, repeats and redrives. They are served
// for the cluster, and those of queues for each on request.
var detourTotals = []struct {
	name, help string
	ofQueues   bool
	of         func(*command.ExtensionCounts) uint64
}{
	{"messages_delayed_total", "Messages that a delayed exchange took to hold.", false, func(c *command.ExtensionCounts) uint64 { return c.Delayed }},
	{"messages_retried_total", "Requeued messages that had to wait.", true, func(c *command.ExtensionCounts) uint64 { return c.Retried }},
	{"messages_deduplicated_total", "Repeats dropped.", true, func(c *command.ExtensionCounts) uint64 { return c.Deduplicated }},
	{"messages_redriven_total", "Messages that a redrive moved out.", true, func(c *command.ExtensionCounts) uint64 { return c.Redriven }},
}

const (
	retryingHelp        = "Messages that wait for a retry."
	deadLettersHelp     = "Dead letters that no queue has taken yet."
	deadLetterBytesHelp = "Size of the waiting dead letters' bodies."
)

func collectWaiting(out scrape, cluster *command.ClusterExtensions, leads bool) {
	gauge(out, "warren_messages_held", "Messages that wait in delayed exchanges.", cluster.Held)
	gauge(out, "warren_messages_retrying", retryingHelp, cluster.Retrying)
	if leads {
		for _, t := range detourTotals {
			counter(out, "warren_"+t.name, t.help, t.of(&cluster.Totals))
		}
	}
}

func waitingSeries() []queueSeries {
	families := []string{"queue_extension_metrics"}
	all := []queueSeries{
		{"warren_queue_dead_letters_waiting", deadLettersHelp, []string{dropsFamily}, func(q *queueRow) float64 { return float64(q.depth.DeadLetters) }},
		{"warren_queue_dead_letters_waiting_bytes", deadLetterBytesHelp, []string{dropsFamily}, func(q *queueRow) float64 { return float64(q.depth.DeadLetterBytes) }},
		{"warren_queue_messages_retrying", retryingHelp, families, func(q *queueRow) float64 { return float64(q.depth.Retrying) }},
		{"warren_queue_next_offset", "The offset of a stream's next message.", families, func(q *queueRow) float64 { return float64(q.nextOffset) }},
	}
	for _, t := range detourTotals {
		if t.ofQueues {
			all = append(all, queueSeries{"warren_queue_" + t.name, t.help, families, func(q *queueRow) float64 { return float64(t.of(&q.extensions)) }})
		}
	}
	return all
}
