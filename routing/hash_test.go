package routing

import (
	"math"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
)

func hashedOver(arguments amqp.Table, weights ...int) Index[string] {
	x := Hashed(arguments, func(name string) string { return name })
	for i, weight := range weights {
		x.Add(strconv.Itoa(weight), nil, "q"+strconv.Itoa(i))
	}
	return x
}

func chosen(x Index[string], key int) string {
	return x.Match(&Message{Keys: [][]byte{[]byte(strconv.Itoa(key))}}, nil)[0]
}

func TestHashSharesFollowWeights(t *testing.T) {
	const keys = 20_000
	x, counts := hashedOver(nil, 100_000, 200_000, 700_000, maxWeight), map[string]float64{}
	for key := range keys {
		counts[chosen(x, key)]++
	}
	for name, want := range map[string]float64{"q0": 0.05, "q1": 0.1, "q2": 0.35, "q3": 0.5} {
		if got := counts[name] / keys; math.Abs(got-want) > 0.01 {
			t.Errorf("%s has %.3f of the keys, want %.2f", name, got, want)
		}
	}
}

func TestANewBindingMovesKeysOnlyToItself(t *testing.T) {
	three, four, reordered := hashedOver(nil, 1, 2, 3), hashedOver(nil, 1, 2, 3, 2), hashedOver(nil, 1, 2, 3, 2)
	reordered.Remove("2", nil, "q3")
	reordered.Remove("1", nil, "q0")
	reordered.Add("1", nil, "q0")
	for key := range 2000 {
		before := chosen(three, key)
		if after := chosen(four, key); after != before && after != "q3" || chosen(reordered, key) != before {
			t.Fatalf("key %d moved from %s", key, before)
		}
	}
}

func TestDistanceIsANegativeLogarithm(t *testing.T) {
	for key := range uint64(2000) {
		want := -math.Log2(float64(scramble(key)|1) / (1 << 64))
		if got := float64(distance(key, 0)) / (1 << 32); math.Abs(got-want) > 1e-5 {
			t.Fatalf("key %d: %v, want %v", key, got, want)
		}
	}
}

func TestHashTakesTheNamedHeaderOrProperty(t *testing.T) {
	for _, source := range []struct {
		argument, name string
		set            func(p *amqp.Properties, n int)
	}{
		{"hash-header", "user", func(p *amqp.Properties, n int) { p.Headers = amqp.Table{}.Append("user", amqp.Int64(int64(n))) }},
		{"hash-property", "message_id", func(p *amqp.Properties, n int) { p.MessageID = []byte(strconv.Itoa(n)) }},
		{"hash-property", "correlation_id", func(p *amqp.Properties, n int) { p.CorrelationID = []byte(strconv.Itoa(n)) }},
		{"hash-property", "timestamp", func(p *amqp.Properties, n int) { p.Timestamp = uint64(n) }},
	} {
		x, reached := hashedOver(amqp.Table{}.Append(source.argument, amqp.String(source.name)), 1, 1, 1), map[string]bool{}
		for n := range 50 {
			p := amqp.Properties{Flags: amqp.HasMessageID | amqp.HasCorrelationID | amqp.HasTimestamp}
			source.set(&p, n)
			m := Message{Keys: [][]byte{[]byte("a")}, Headers: p.Headers, Properties: p.Append(nil)}
			first := x.Match(&m, nil)
			m.Keys = [][]byte{[]byte("b"), []byte("c")}
			if second := x.Match(&m, nil); len(second) != 1 || second[0] != first[0] {
				t.Fatalf("%s: the routing key moved a message from %v to %v", source.name, first, second)
			}
			reached[first[0]] = true
		}
		if len(reached) != 3 {
			t.Errorf("%s reached %v", source.name, reached)
		}
	}
}

func TestAWeightIsAPositiveInteger(t *testing.T) {
	for key, accepted := range map[string]bool{"1": true, "007": true, "0": false, "-1": false, "1.5": false, "": false, "#": false} {
		if err := CheckBinding(ConsistentHash, key, nil); (err == nil) != accepted {
			t.Errorf("%q: %v", key, err)
		}
	}
}
