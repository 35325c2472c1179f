package stomp

import (
	"iter"
	"sync"

	"github.com/google/btree"

	"github.com/warren-broker/warren/internal/command"
)

// unacked holds the tags of one subscription's deliveries. The channel's own
// record cannot serve: a cumulative ACK must spare the other subscriptions.
type unacked struct {
	mu    sync.Mutex
	tags  *btree.BTreeG[command.DeliveryTag]
	first command.DeliveryTag // that it was ever given, or 0
}

func newUnacked() *unacked { return &unacked{tags: btree.NewOrderedG[command.DeliveryTag](32)} }

func (u *unacked) add(tag command.DeliveryTag) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.tags.ReplaceOrInsert(tag)
	if u.first == 0 {
		u.first = tag
	}
}

// startedAfter tells that a delivery was for an earlier subscription with the same id.
func (u *unacked) startedAfter(tag command.DeliveryTag) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.first == 0 || tag < u.first
}

// take removes a tag, and with cumulative those before it. It returns none if that tag is not there.
func (u *unacked) take(tag command.DeliveryTag, cumulative bool) (taken []command.DeliveryTag) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if _, found := u.tags.Delete(tag); !found {
		return nil
	}
	if cumulative {
		taken = u.takeBefore(tag)
	}
	return append(taken, tag)
}

func (u *unacked) takeAll() []command.DeliveryTag {
	u.mu.Lock()
	defer u.mu.Unlock()
	last, _ := u.tags.Max()
	return u.takeBefore(last + 1)
}

func (u *unacked) takeBefore(end command.DeliveryTag) (taken []command.DeliveryTag) {
	for {
		tag, found := u.tags.Min()
		if !found || tag >= end {
			return taken
		}
		u.tags.DeleteMin()
		taken = append(taken, tag)
	}
}

// ranges joins neighbouring tags into settlements of one kind.
func ranges(kind command.Settle, tags []command.DeliveryTag) iter.Seq[command.Settle] {
	return func(yield func(command.Settle) bool) {
		for i := 0; i < len(tags); {
			kind.First, kind.Last = tags[i], tags[i]
			for i++; i < len(tags) && tags[i] == kind.Last+1; i++ {
				kind.Last++
			}
			if !yield(kind) {
				return
			}
		}
	}
}
