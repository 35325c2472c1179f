package fault

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/warren-broker/warren/jepsen/lab"
)

// fullDisk leaves no room at all, or room enough to go on under the alarm.
func fullDisk(t Target) (Injury, error) {
	leave := pick[int64](t.Rand, 0, 0, 256<<10, lab.DiskFreeLimit*3/4)
	return afflict(t.some(), fmt.Sprintf("have %d KiB left", leave>>10), func(n *lab.Node) (func() error, error) {
		revoke := n.Excuse()
		return func() error {
			defer revoke()
			return n.Unfill()
		}, n.Fill(leave)
	})
}

// slowSync stays well below the time after which a node gives up on its disk.
func slowSync(t Target) (Injury, error) {
	wait := pick[time.Duration](t.Rand, 20, 100, 400, 1200) * time.Millisecond
	return afflict(t.minority(), fmt.Sprintf("by %v", wait), func(n *lab.Node) (func() error, error) {
		undo, err := n.TamperWithSync(fmt.Sprintf("delay_enter=%dms", wait.Milliseconds()))
		return infallible(undo), err
	})
}

// stallTime is longer than a node waits before it sends a batch again, and shorter than it waits for its disk.
const stallTime = 3500 * time.Millisecond

// stallDisks holds up the syncs of all nodes at once, for stallTime however long the fault lasts.
func stallDisks(t Target) (Injury, error) {
	return afflict(t.all(), fmt.Sprintf("for %v", stallTime), func(n *lab.Node) (func() error, error) {
		undo, err := n.TamperWithSync(fmt.Sprintf("delay_enter=%dms", stallTime.Milliseconds()))
		if err != nil {
			return nil, err
		}
		undo = sync.OnceFunc(undo)
		time.AfterFunc(stallTime, undo)
		return infallible(undo), nil
	})
}

// failingSync ends in a power cut, since the injected error leaves the data in the cache.
func failingSync(t Target) (Injury, error) {
	return afflict(t.some(), "get EIO, then lose power", func(n *lab.Node) (func() error, error) {
		revoke := n.Excuse()
		undo, err := n.TamperWithSync("error=EIO")
		return func() error {
			n.Stop()
			undo()
			revoke()
			return errors.Join(n.CutPower(), n.Resume())
		}, err
	})
}
