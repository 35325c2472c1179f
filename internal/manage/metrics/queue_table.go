package metrics

import (
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/warren-broker/warren/internal/command"
)

// queueTable has one sample for each queue, which every family reuses.
type queueTable struct {
	rows    []queueRow
	values  []float64
	samples []*dto.Metric
}

func label(name string, value *string) *dto.LabelPair {
	return &dto.LabelPair{Name: &name, Value: value}
}

func newQueueTable(rows []queueRow) *queueTable {
	t := &queueTable{rows: rows, values: make([]float64, len(rows)), samples: make([]*dto.Metric, len(rows))}
	for i := range rows {
		t.samples[i] = &dto.Metric{
			Label: []*dto.LabelPair{label("vhost", &rows[i].vhost), label("queue", &rows[i].name)},
			Gauge: &dto.Gauge{Value: &t.values[i]}, Counter: &dto.Counter{Value: &t.values[i]},
		}
	}
	return t
}

// family is valid until the next call.
func (t *queueTable) family(prefix string, series queueSeries) *dto.MetricFamily {
	for i := range t.rows {
		t.values[i] = series.of(&t.rows[i])
	}
	kind := dto.MetricType_GAUGE
	if strings.HasSuffix(series.name, "_total") {
		kind = dto.MetricType_COUNTER
	}
	if strings.HasPrefix(series.name, "warren_") {
		prefix = ""
	}
	return &dto.MetricFamily{Name: new(prefix + series.name), Help: &series.help, Type: &kind, Metric: t.samples}
}

// info must come last: it adds labels to the samples.
func (t *queueTable) info(prefix string) *dto.MetricFamily {
	var labels [command.QueueTypes][]*dto.LabelPair
	for queueType := range command.QueueTypes {
		labels[queueType] = []*dto.LabelPair{label("queue_type", new(queueTypeLabel(queueType))), label("membership", new("leader"))}
	}
	for i, sample := range t.samples {
		sample.Label = append(sample.Label, labels[t.rows[i].queueType]...)
	}
	return t.family(prefix, queueSeries{name: "queue_info", help: "The queue's type.", of: func(*queueRow) float64 { return 1 }})
}
