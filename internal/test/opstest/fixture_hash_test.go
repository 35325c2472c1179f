package opstest

import (
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const spreadKeys = 16

func writeSpread(t *testing.T, n *testcluster.Node) {
	ch := n.Channel()
	for key := range spreadKeys {
		publish(t, ch, "spread", strconv.Itoa(key), "")
	}
	commit(t, ch)
}

// checkSpread wants each key to go where it went before.
func checkSpread(t *testing.T, n *testcluster.Node) {
	writeSpread(t, n)
	ch, total := n.Channel(), 0
	for _, queue := range []string{"left", "right"} {
		counts := map[string]int{}
		for d, found, _ := ch.Get(queue, true); found; d, found, _ = ch.Get(queue, true) {
			counts[d.RoutingKey]++
		}
		for key, count := range counts {
			total++
			if count != 2 {
				t.Errorf("%s has the key %s %d times", queue, key, count)
			}
		}
	}
	if total != spreadKeys {
		t.Errorf("the queues have %d keys", total)
	}
}
