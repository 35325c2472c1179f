package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
)

// scrape takes the series of one request.
type scrape chan<- prometheus.Metric

// gatherer gathers whatever collect reports.
func gatherer(collect func(scrape)) prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(collect))
	return registry
}

// collector describes nothing in advance, which spares a scrape a second collection.
type collector func(scrape)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

type number interface {
	~int | ~int64 | ~uint64 | ~float64
}

// gauge reports one value. Labels alternate names and values.
func gauge[N number](out scrape, name, help string, value N, labels ...string) {
	out <- prometheus.MustNewConstMetric(describe(name, help, labels...), prometheus.GaugeValue, float64(value))
}

func counter(out scrape, name, help string, value uint64, labels ...string) {
	out <- prometheus.MustNewConstMetric(describe(name, help, labels...), prometheus.CounterValue, float64(value))
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	pairs := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		pairs[labels[i]] = strings.ToValidUTF8(labels[i+1], "\uFFFD")
	}
	return prometheus.NewDesc(name, help, nil, pairs)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
