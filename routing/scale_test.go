package routing

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

// A workload's message matches binding 0 alone.
type workload struct {
	name    string
	kind    Kind
	binding func(n int) (key string, arguments amqp.Table)
	message *Message
}

// The words are long because Go hides the copy of a short one on the stack.
const longWord = "a-word-that-is-longer-than-thirty-two-bytes-"

var workloads = []workload{
	{"direct", Direct, func(n int) (string, amqp.Table) { return longWord + strconv.Itoa(n), nil }, keyed(longWord + "0")},
	{"topic", Topic, func(n int) (string, amqp.Table) { return fmt.Sprintf("#.%s%d.*", longWord, n), nil }, keyed("eu.order." + longWord + "0.created")},
	{"all-shared-first", Headers, func(n int) (string, amqp.Table) { return "", table("format", "pdf", "tenant", n) }, headed("tenant", 0, "format", "pdf")},
	{"all-shared-last", Headers, func(n int) (string, amqp.Table) { return "", table("format", "pdf", "account", n) }, headed("format", "pdf", "account", 0)},
	{"any", Headers, func(n int) (string, amqp.Table) { return "", table("x-match", "any", longWord, n, "user", n) },
		headed(longWord, 0, "user", amqp.Nested(table("b", 1, "a", 2)))},
}

func (w workload) index(t testing.TB, bindings int) Index[int] {
	t.Helper()
	index := newIndex(t, w.kind)
	for n := range bindings {
		key, arguments := w.binding(n)
		index.Add(key, arguments, n)
	}
	return index
}

func TestWarmMatchDoesNotAllocate(t *testing.T) {
	for _, w := range workloads {
		for _, bindings := range []int{1, 1000} {
			index := w.index(t, bindings)
			out := index.Match(w.message, nil)
			allocations := testing.AllocsPerRun(20, func() { out = index.Match(w.message, out[:0]) })
			if allocations != 0 || !slices.Equal(out, []int{0}) {
				t.Errorf("%s with %d bindings: %v allocations, reached %v", w.name, bindings, allocations, out)
			}
		}
	}
}

var benchmarkSizes = []int{1, 1000, 100_000}

func BenchmarkMatch(b *testing.B) {
	for _, w := range workloads {
		for _, bindings := range benchmarkSizes {
			b.Run(fmt.Sprintf("%s/%d", w.name, bindings), func(b *testing.B) {
				index := w.index(b, bindings)
				var out []int
				b.ReportAllocs()
				for b.Loop() {
					out = index.Match(w.message, out[:0])
				}
			})
		}
	}
}

func BenchmarkRebindOnOneKey(b *testing.B) {
	arguments := table("format", "pdf")
	for _, kind := range []Kind{Direct, Fanout, Topic, Headers} {
		for _, bindings := range benchmarkSizes {
			b.Run(fmt.Sprintf("%s/%d", kind, bindings), func(b *testing.B) {
				index := workload{kind: kind, binding: func(int) (string, amqp.Table) { return "a.*", arguments }}.index(b, bindings)
				for n := 0; b.Loop(); n++ {
					index.Remove("a.*", arguments, n%bindings)
					index.Add("a.*", arguments, n%bindings)
				}
			})
		}
	}
}
