package metrics

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/peek"
)

// queueRow is what the series need of a queue.
type queueRow struct {
	vhost, name   string
	queueType     command.QueueType
	depth         command.Depth
	consumers     int
	counters      command.Counters
	extensions    command.ExtensionCounts
	nextOffset    uint64
	drops         command.Drops
	capacity      float64
	headTimestamp uint64
}

// queueSeries is one value of every queue. RabbitMQ's families choose among them.
type queueSeries struct {
	name, help string
	families   []string
	of         func(*queueRow) float64
}

// detailsFamily costs a read from the disk for each queue that has messages.
const detailsFamily = "queue_metrics"

var allQueueSeries = func() (all []queueSeries) {
	for _, d := range depthSeries {
		family := "queue_coarse_metrics"
		if strings.HasSuffix(d.name, "_bytes") {
			family = detailsFamily
		}
		all = append(all, queueSeries{d.name, d.help, []string{family}, func(q *queueRow) float64 { return float64(d.of(&q.depth)) }})
	}
	for _, t := range []total{
		totalOf("queue_messages_published_total", "Messages that entered the queue.", command.Routed),
		totalOf("queue_messages_delivered_ack_total", "Messages delivered to consumers that acknowledge.", command.Delivered),
		totalOf("queue_messages_delivered_total", "Messages delivered to no-ack consumers.", command.DeliveredNoAck),
		totalOf("queue_get_ack_total", "Messages fetched with basic.get, to be acknowledged.", command.Got),
		totalOf("queue_get_total", "Messages fetched with basic.get and no-ack.", command.GotNoAck),
		totalOf("queue_get_empty_total", "Calls of basic.get while the queue was empty.", command.GotEmpty),
		totalOf("queue_messages_redelivered_total", "Deliveries of messages that had been delivered before.", command.Redelivered),
		totalOf("queue_messages_acked_total", "Messages acknowledged.", command.Acked),
	} {
		all = append(all, queueSeries{t.name, t.help, []string{"queue_delivery_metrics"}, func(q *queueRow) float64 { return float64(t.in(&q.counters)) }})
	}
	all = append(all, waitingSeries()...)
	for _, name := range []string{"queue_consumer_capacity", "queue_consumer_utilisation"} {
		all = append(all, queueSeries{name, "The share of its consumers that could take a message now.", []string{detailsFamily}, func(q *queueRow) float64 { return q.capacity }})
	}
	all = append(all, queueSeries{
		"queue_head_message_timestamp", "The timestamp property of the first ready message, or 0.", []string{detailsFamily}, func(q *queueRow) float64 { return float64(q.headTimestamp) },
	})
	return append(all, queueSeries{
		"queue_consumers", consumersHelp, []string{"queue_consumer_count", detailsFamily}, func(q *queueRow) float64 { return float64(q.consumers) },
	})
}()

// serveDetailed has the families that the query names. As in RabbitMQ, one that is unknown adds nothing.
func (s *server) serveDetailed(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	wanted := slices.DeleteFunc(slices.Clone(allQueueSeries), func(series queueSeries) bool {
		return !slices.ContainsFunc(series.families, func(family string) bool { return slices.Contains(query["family"], family) })
	})
	var rows []queueRow
	if len(wanted) > 0 && s.Leads() {
		rows = s.readQueues(query["vhost"], slices.Contains(query["family"], detailsFamily))
	}
	others := gatherer(func(out scrape) {
		s.collectIdentity(out, "detailed")
		if s.Leads() {
			s.collectExchanges(out, query["family"], query["vhost"])
		}
	})
	writeQueues(w, others, "rabbitmq_detailed_", wanted, rows)
}

// servePerObject is /metrics with each queue in place of their sums.
func (s *server) servePerObject(w http.ResponseWriter, r *http.Request) {
	status := s.Status(r.Context())
	var rows []queueRow
	if status.Leader {
		rows = s.readQueues(nil, true)
	}
	node := gatherer(func(out scrape) {
		s.collectIdentity(out, "per-object")
		s.collectNode(out, &status)
	})
	writeQueues(w, prometheus.Gatherers{s.standing, node}, "rabbitmq_", allQueueSeries, rows)
}

func (s *server) readQueues(vhosts []string, withHeads bool) (rows []queueRow) {
	for _, vhost := range s.selectVHosts(vhosts) {
		for q := range paged.Queues(s.State, vhost.Name) {
			row := queueRow{
				vhost: vhost.Name, name: q.Name, queueType: q.Type, depth: q.Depth, consumers: q.Consumers, capacity: q.ConsumerCapacity,
				counters: q.Counters, drops: q.Drops, extensions: q.Extensions.Totals, nextOffset: q.Extensions.NextOffset,
			}
			if withHeads {
				row.headTimestamp, _ = peek.HeadTimestamp(s.State, &q)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// writeQueues encodes one family at a time. A registry would hold every series
// of every queue in memory at once, and then sort them.
func writeQueues(w http.ResponseWriter, first prometheus.Gatherer, prefix string, wanted []queueSeries, rows []queueRow) {
	families, err := first.Gather()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	w.Header().Set("Content-Type", string(format))
	encoder := expfmt.NewEncoder(w, format)
	write := func(family *dto.MetricFamily) {
		if encoder.Encode(family) != nil {
			panic(http.ErrAbortHandler) // so that part of a scrape cannot pass for the whole
		}
	}
	for _, family := range families {
		write(family)
	}
	if len(rows) == 0 {
		return
	}
	table := newQueueTable(rows)
	for _, series := range wanted {
		write(table.family(prefix, series))
	}
	if slices.ContainsFunc(wanted, func(series queueSeries) bool { return slices.Contains(series.families, dropsFamily) }) {
		if drops := queueDrops(rows); len(drops.Metric) > 0 {
			write(drops)
		}
	}
	write(table.info(prefix))
}
