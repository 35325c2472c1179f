package fault

import (
	"fmt"
	"time"

	"github.com/warren-broker/warren/jepsen/lab"
)

func loss(t Target) (Injury, error) {
	percent := pick(t.Rand, 5, 15, 30, 50)
	return afflict(t.some(), fmt.Sprintf("lose %d%%", percent), func(n *lab.Node) (func() error, error) {
		return lab.KeepPackets, n.LosePackets(percent)
	})
}

func delay(t Target) (Injury, error) {
	latency := pick[time.Duration](t.Rand, 10, 50, 150, 400) * time.Millisecond
	return afflict(t.some(), fmt.Sprintf("by %v each way", latency), func(n *lab.Node) (func() error, error) {
		return n.Delay(latency, latency/4)
	})
}
