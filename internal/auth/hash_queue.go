package auth

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// ErrBusy means that a password was neither checked nor hashed, because too
// many others were waiting. The caller may try again.
var ErrBusy = errors.New("too many password checks are waiting: try again shortly")

// Past any of these, a caller gets ErrBusy.
const (
	maxWait            = 10 * time.Second
	maxWaitingByOrigin = 128
	maxWaiting         = 4096
)

// hashQueue lets one slow hash run at a time. Origins take turns, so that a flood
// from one address costs each other client one hash's wait.
type hashQueue struct {
	mu      sync.Mutex
	held    bool
	turns   []netip.Prefix // the origins with waiters, the next one first
	waiters map[netip.Prefix][]chan struct{}
	waiting int
}

func newHashQueue() *hashQueue { return &hashQueue{waiters: map[netip.Prefix][]chan struct{}{}} }

// originOf counts an IPv6 /64 as one client, because one host can use all of it.
func originOf(peer netip.Addr) netip.Prefix {
	peer = peer.Unmap()
	origin, _ := peer.Prefix(min(peer.BitLen(), 64)) // the length is always in range
	return origin
}

// enter waits for the caller's turn, which leave ends.
func (q *hashQueue) enter(ctx context.Context, peer netip.Addr) error {
	origin := originOf(peer)
	turn, err := q.join(origin)
	if turn == nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, ErrBusy)
	defer cancel()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		if !q.withdraw(origin, turn) {
			q.leave() // the turn came at the same moment
		}
		return context.Cause(ctx)
	}
}

// join returns no channel if the caller need not, or may not, wait.
func (q *hashQueue) join(origin netip.Prefix) (chan struct{}, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	line := q.waiters[origin]
	switch {
	case !q.held:
		q.held = true
		return nil, nil
	case len(line) >= maxWaitingByOrigin || q.waiting >= maxWaiting:
		return nil, ErrBusy
	case len(line) == 0:
		q.turns = append(q.turns, origin)
	}
	turn := make(chan struct{})
	q.waiters[origin] = append(line, turn)
	q.waiting++
	return turn, nil
}

func (q *hashQueue) withdraw(origin netip.Prefix, turn chan struct{}) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiters[origin], turn)
	if i >= 0 {
		q.remove(origin, i)
	}
	return i >= 0
}

func (q *hashQueue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.turns) == 0 {
		q.held = false
		return
	}
	origin := q.turns[0]
	q.turns = append(q.turns[1:], origin)
	close(q.waiters[origin][0])
	q.remove(origin, 0)
}

func (q *hashQueue) remove(origin netip.Prefix, i int) {
	q.waiting--
	q.waiters[origin] = slices.Delete(q.waiters[origin], i, i+1)
	if len(q.waiters[origin]) == 0 {
		delete(q.waiters, origin)
		q.turns = slices.DeleteFunc(q.turns, func(p netip.Prefix) bool { return p == origin })
	}
}
