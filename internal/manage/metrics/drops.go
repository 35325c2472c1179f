package metrics

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/warren-broker/warren/internal/command"
)

const (
	dropsFamily = "queue_drop_metrics"
	dropsHelp   = "Messages that went without reaching a consumer."
)

// collectDrops reports the cluster's drops, and under RabbitMQ's names its deaths, whether dropped or dead-lettered.
func collectDrops(out scrape, cluster *command.ClusterInfo) {
	for reason := range command.DropReasons {
		counter(out, "warren_messages_dropped_total", dropsHelp, cluster.Drops[reason], "reason", reason.String())
	}
	for _, queueType := range []command.QueueType{command.Classic, command.Quorum} {
		for strategy := range command.DeadLetterStrategies {
			for reason := range command.DeathReasons {
				counter(out, "rabbitmq_global_messages_dead_lettered_"+reason.String()+"_total", "Messages that died in a queue for this reason.",
					cluster.Deaths[queueType][strategy][reason], "queue_type", queueTypeLabel(queueType), "dead_letter_strategy", strategy.String())
			}
		}
	}
}

// queueDrops leaves out zeros, which would be ten more series for each queue.
func queueDrops(rows []queueRow) *dto.MetricFamily {
	family := &dto.MetricFamily{Name: new("warren_queue_messages_dropped_total"), Help: new(dropsHelp), Type: new(dto.MetricType_COUNTER)}
	for i := range rows {
		q := &rows[i]
		for reason := range command.DropReasons {
			if q.drops[reason] > 0 {
				family.Metric = append(family.Metric, &dto.Metric{
					Label:   []*dto.LabelPair{label("vhost", &q.vhost), label("queue", &q.name), label("reason", new(reason.String()))},
					Counter: &dto.Counter{Value: new(float64(q.drops[reason]))},
				})
			}
		}
	}
	return family
}
