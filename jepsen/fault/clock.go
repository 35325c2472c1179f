package fault

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/jepsen/lab"
)

const day = 24 * time.Hour

func jumpClocks(t Target) (Injury, error) {
	nodes := slices.DeleteFunc(t.ranked(), func(n *lab.Node) bool { return !n.Skewable() })
	var offsets []time.Duration
	injury, err := afflict(nodes[:1+t.IntN(len(nodes))], "by", func(n *lab.Node) (func() error, error) {
		offset := pick(t.Rand, 5*time.Second, time.Minute, time.Hour, 400*day) * pick[time.Duration](t.Rand, -1, 1)
		offsets = append(offsets, offset)
		return func() error { return n.SetClock(0) }, n.SetClock(offset)
	})
	injury.Note += fmt.Sprintf(" %v", offsets)
	return injury, err
}
