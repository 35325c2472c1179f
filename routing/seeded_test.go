package routing

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

type binding struct {
	key       string
	arguments amqp.Table
	target    int
}

// naiveMatch shares no code with the indexes or with Explain.
func naiveMatch(kind Kind, b binding, m *Message) bool {
	if kind == Headers {
		return naiveHeaders(b.arguments, m.Headers)
	}
	words := func(key string) []string {
		if key == "" {
			return nil
		}
		return strings.Split(key, ".")
	}
	return kind == Fanout || slices.ContainsFunc(m.Keys, func(key []byte) bool {
		return b.key == string(key) || kind == Topic && naiveTopic(words(b.key), words(string(key)))
	})
}

func naiveTopic(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naiveTopic(pattern[1:], key) || len(key) > 0 && naiveTopic(pattern, key[1:])
	default:
		return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naiveTopic(pattern[1:], key[1:])
	}
}

func naiveHeaders(arguments, headers amqp.Table) bool {
	value, _ := arguments.Get("x-match")
	mode, _ := value.Text()
	conditions, met := 0, 0
	for name, want := range arguments.Without("x-match").All() {
		if bytes.HasPrefix(name, []byte("x-")) && !strings.HasSuffix(mode, "-with-x") {
			continue
		}
		conditions++
		for header, got := range headers.All() {
			if bytes.Equal(header, name) && (want.Kind == amqp.KindVoid || got.Equivalent(want)) {
				met++
				break
			}
		}
	}
	if strings.HasPrefix(mode, "any") {
		return met > 0
	}
	return met == conditions
}

// world draws from small alphabets, so that bindings overlap and messages often match.
type world struct{ *rand.Rand }

func pick[V any](w world, choices ...V) V { return choices[w.IntN(len(choices))] }

func (w world) key() string {
	words := make([]string, w.IntN(5))
	for i := range words {
		words[i] = pick(w, "a", "a", "b", "", "*", "#")
	}
	return strings.Join(words, ".")
}

func (w world) headers(most int) amqp.Table {
	var t amqp.Table
	for range w.IntN(most + 1) {
		t = t.Append(pick(w, "a", "b", "c", "x-k"), pick(w, amqp.Int16(1), amqp.Int64(1), amqp.String("1"), amqp.Void(),
			amqp.Nested(table("p", 1, "q", 2)), amqp.Nested(table("q", 2, "p", 1))))
	}
	return t
}

func (w world) binding() binding {
	b := binding{w.key(), w.headers(3), w.IntN(60)}
	if mode := pick(w, "", "all", "any", "all-with-x", "any-with-x"); mode != "" {
		b.arguments = b.arguments.Append("x-match", amqp.String(mode))
	}
	return b
}

func TestIndexesAgreeWithANaiveMatcherAndExplain(t *testing.T) {
	for _, kind := range []Kind{Direct, Fanout, Topic, Headers} {
		t.Run(string(kind), func(t *testing.T) {
			for seed := range uint64(8) {
				churn(t, kind, seed)
			}
		})
	}
}

// churn mostly adds bindings at first, and then mostly removes them until none is left.
func churn(t *testing.T, kind Kind, seed uint64) {
	t.Helper()
	w, index := world{rand.New(rand.NewPCG(seed, 0))}, newIndex(t, kind)
	var bindings []binding
	for step := 0; step < 150 || len(bindings) > 0; step++ {
		if adding := (w.IntN(5) > 0) == (step < 150); adding || len(bindings) == 0 {
			b := w.binding()
			index.Add(b.key, b.arguments, b.target)
			bindings = append(bindings, b)
		} else {
			i := w.IntN(len(bindings))
			index.Remove(bindings[i].key, bindings[i].arguments.Canonical(), bindings[i].target)
			bindings = slices.Delete(bindings, i, i+1)
		}
		m := keyed([]string{w.key(), w.key()}[:1+w.IntN(2)]...)
		m.Headers = w.headers(6)
		var want []int
		for _, b := range bindings {
			matches := naiveMatch(kind, b, m)
			if explained, reason := Explain(kind, b.key, b.arguments, m); explained != matches {
				t.Fatalf("seed %d, step %d: %v against %q %s: %s", seed, step, b, m.Keys, m.Headers, reason)
			}
			if matches {
				want = append(want, b.target)
			}
		}
		if got := index.Match(m, nil); !slices.Equal(distinct(got), distinct(want)) {
			t.Fatalf("seed %d, step %d: %q %s reached %v, want %v", seed, step, m.Keys, m.Headers, distinct(got), distinct(want))
		}
	}
	if !holdsNothing(index) {
		t.Fatalf("seed %d: the emptied index still holds %+v", seed, index)
	}
}

func distinct(targets []int) []int { return slices.Compact(slices.Sorted(slices.Values(targets))) }

func holdsNothing(index Index[int]) bool {
	freed := func(s targetSet[int]) bool { return s.targets == nil && s.positions == nil }
	switch x := index.(type) {
	case *directIndex[int]:
		return x.keys.empty()
	case *fanoutIndex[int]:
		return freed(x.bound)
	case *topicIndex[int]:
		return freed(x.root.bound) && x.root.literals.empty() && x.root.star == nil && x.root.hash == nil
	case *headersIndex[int]:
		return freed(x.all.bound) && x.all.next.empty() && x.conditions.empty()
	default:
		return false
	}
}
