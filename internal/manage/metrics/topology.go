package metrics

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// collectTopology reports what belongs to no node. A follower's gauges are
// zero. It has no such counters, because a jump from zero when it is elected
// would read as a burst.
func (s *server) collectTopology(out scrape, leads bool) {
	var cluster command.ClusterInfo
	if leads {
		cluster = paged.Read(s.State, command.View.Cluster)
		counter(out, "rabbitmq_queues_declared_total", "Declarations of queues.", cluster.Churn.QueuesDeclared)
		counter(out, "rabbitmq_queues_created_total", "Queues created.", cluster.Churn.QueuesCreated)
		counter(out, "rabbitmq_queues_deleted_total", "Queues deleted.", cluster.Churn.QueuesDeleted)
		var deadLettered uint64
		for _, counters := range cluster.Traffic {
			deadLettered += counters[command.DeadLettered]
		}
		counter(out, "warren_messages_dead_lettered_total", "Messages dead-lettered.", deadLettered)
		collectDrops(out, &cluster)
	}
	gauge(out, "rabbitmq_queues", "Queues.", cluster.Queues)
	gauge(out, "warren_exchanges", "Exchanges.", cluster.Exchanges)
	gauge(out, "warren_bindings", "Bindings.", cluster.Bindings)
	collectWaiting(out, &cluster.Extensions, leads)
	s.collectMQTT(out, leads)
}

// depthSeries are served summed, or for each queue on request.
var depthSeries = []struct {
	name, help string
	of         func(*command.Depth) int64
}{
	{"queue_messages", "Messages: ready, unacknowledged, waiting for a retry, or dead and waiting.", (*command.Depth).Messages},
	{"queue_messages_ready", "Messages ready for delivery.", func(d *command.Depth) int64 { return d.Ready }},
	{"queue_messages_unacked", "Messages delivered and not yet acknowledged.", func(d *command.Depth) int64 { return d.Unacked }},
	{"queue_messages_bytes", "Size of all their bodies.", (*command.Depth).Bytes},
	{"queue_messages_ready_bytes", "Size of the ready bodies.", func(d *command.Depth) int64 { return d.ReadyBytes }},
	{"queue_messages_unacked_bytes", "Size of the unacknowledged bodies.", func(d *command.Depth) int64 { return d.UnackedBytes }},
}

const consumersHelp = "Consumers of queues."

func (s *server) collectDepth(out scrape, leads bool) {
	var depth command.Depth
	consumers := 0
	if leads {
		consumers = paged.Read(s.State, command.View.Cluster).Consumers
		for _, vhost := range paged.Read(s.State, command.View.VHosts) {
			depth.Add(paged.Depth(s.State, vhost.Name))
		}
	}
	for _, series := range depthSeries {
		gauge(out, "rabbitmq_"+series.name, series.help, series.of(&depth))
	}
	gauge(out, "warren_dead_letters_waiting", deadLettersHelp, depth.DeadLetters)
	gauge(out, "warren_dead_letters_waiting_bytes", deadLetterBytesHelp, depth.DeadLetterBytes)
	gauge(out, "rabbitmq_queue_consumers", consumersHelp, consumers)
}
