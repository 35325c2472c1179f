//go:build linux

package scale

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const mib = 1 << 20

func TestMain(m *testing.M) { testcluster.Main(m) }

type node struct {
	*testcluster.Node
	b   *testing.B
	pid int
}

// start runs a cluster with default settings, and lists its leader first.
func start(b *testing.B, size int, flags ...string) []*node {
	syscall.Sync() // the disk can stall for a moment while it frees the folders of the benchmark before
	cluster := testcluster.New(b, size, flags...)
	nodes := make([]*node, size)
	for i, n := range cluster.Nodes {
		nodes[i] = &node{Node: n, b: b, pid: n.Start().PID()}
	}
	for _, n := range nodes {
		n.AwaitReady()
	}
	leader := cluster.Leader()
	for i, n := range nodes {
		if n.Node == leader {
			nodes[0], nodes[i] = n, nodes[0]
		}
	}
	b.ReportMetric(0, "ns/op")
	return nodes
}

// timeStart runs a node that is down, and returns how long it took to be ready.
func (n *node) timeStart() time.Duration {
	began := time.Now()
	n.pid = n.Start().PID()
	n.AwaitReady()
	return time.Since(began)
}

func (n *node) memory() (resident, peak float64) {
	status, err := must(procfs.NewProc(n.pid)).NewStatus()
	check(n.b, err)
	return float64(status.VmRSS), float64(status.VmHWM)
}

func (n *node) metric(name string) float64 {
	_, text := n.Probe("/metrics")
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	check(n.b, err)
	if families[name] == nil {
		n.b.Fatalf("%s serves no %s", n.Name, name)
	}
	m := families[name].Metric[0]
	return m.GetGauge().GetValue() + m.GetCounter().GetValue() + float64(m.GetHistogram().GetSampleCount())
}

func largest(nodes []*node, measure func(*node) float64) (most float64) {
	for _, n := range nodes {
		most = max(most, measure(n))
	}
	return most
}

func resident(n *node) float64 { bytes, _ := n.memory(); return bytes }
func peak(n *node) float64     { _, bytes := n.memory(); return bytes }

// idleCPU is the percentage of one core that the nodes take together, once they have settled.
func idleCPU(nodes []*node) float64 {
	const settle, watch = 5 * time.Second, 10 * time.Second
	seconds := func() (sum float64) {
		for _, n := range nodes {
			sum += must(must(procfs.NewProc(n.pid)).Stat()).CPUTime()
		}
		return sum
	}
	time.Sleep(settle)
	before := seconds()
	time.Sleep(watch)
	return 100 * (seconds() - before) / watch.Seconds()
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
