package fault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren-broker/warren/jepsen/lab"
)

// copyAge gives a node the time to start again, and to vouch for entries that its copy lacks.
const copyAge = 4 * time.Second

func whileStopped(n *lab.Node, do func() error) error {
	n.Stop()
	return errors.Join(do(), n.Resume())
}

// oldFolder copies a minority's folders, and ends by putting the copies back. A node can tell such a copy
// by itself, so that may happen in the middle of other faults.
func oldFolder(t Target) (Injury, error) {
	return afflict(t.minority(), "are copied, and later go back", func(n *lab.Node) (func() error, error) {
		var putBack func() error
		err := whileStopped(n, func() (err error) {
			putBack, err = n.CopyFolder()
			return err
		})
		return func() error { return whileStopped(n, putBack) }, err
	})
}

// oldVolume puts back a snapshot of one node's disk. Only a peer that has seen more can
// show that it is old, so that waits until all nodes have been together again.
func oldVolume(t Target) (Injury, error) {
	n := t.one()[0]
	var putBack func() error
	err := whileStopped(n, func() (err error) {
		putBack, err = n.CopyVolume()
		return err
	})
	letPeersNote := func(context.Context) error {
		time.Sleep(time.Second) // they keep each other's progress twice a second
		return nil
	}
	return Injury{
		Note:    fmt.Sprintf("%v is copied, and goes back after the round", n),
		Heal:    infallible(func() {}),
		Repairs: []Repair{t.AllVote, t.RecordHashes, letPeersNote, func(context.Context) error { return whileStopped(n, putBack) }},
	}, err
}
