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

// gate lets one slow hash run at a time. Origins take turns, so that a flood
// from one address costs each other client one hash's wait.
type gate struct {
	mu      sync.Mutex
	held    bool
	turns   []netip.Prefix // the origins with waiters, the next one first
	waiters map[netip.Prefix][]chan struct{}
	waiting int
}

func newGate() *gate { return &gate{waiters: map[netip.Prefix][]chan struct{}{}} }

// originOf counts an IPv6 /64 as one client, because one host can use all of it.
func originOf(peer netip.Addr) netip.Prefix {
	peer = peer.Unmap()
	origin, _ := peer.Prefix(min(peer.BitLen(), 64)) // the length is always in range
	return origin
}

// enter waits for the caller's turn, which leave ends.
func (g *gate) enter(ctx context.Context, peer netip.Addr) error {
	origin := originOf(peer)
	turn, err := g.join(origin)
	if turn == nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, maxWait, ErrBusy)
	defer cancel()
	select {
	case <-turn:
		return nil
	case <-ctx.Done():
		if !g.withdraw(origin, turn) {
			g.leave() // the turn came at the same moment
		}
		return context.Cause(ctx)
	}
}

// join returns no channel if the caller need not, or may not, wait.
func (g *gate) join(origin netip.Prefix) (chan struct{}, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	line := g.waiters[origin]
	switch {
	case !g.held:
		g.held = true
		return nil, nil
	case len(line) >= maxWaitingByOrigin || g.waiting >= maxWaiting:
		return nil, ErrBusy
	case len(line) == 0:
		g.turns = append(g.turns, origin)
	}
	turn := make(chan struct{})
	g.waiters[origin] = append(line, turn)
	g.waiting++
	return turn, nil
}

func (g *gate) withdraw(origin netip.Prefix, turn chan struct{}) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.waiters[origin], turn)
	if i >= 0 {
		g.remove(origin, i)
	}
	return i >= 0
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.turns) == 0 {
		g.held = false
		return
	}
	origin := g.turns[0]
	g.turns = append(g.turns[1:], origin)
	close(g.waiters[origin][0])
	g.remove(origin, 0)
}

func (g *gate) remove(origin netip.Prefix, i int) {
	g.waiting--
	g.waiters[origin] = slices.Delete(g.waiters[origin], i, i+1)
	if len(g.waiters[origin]) == 0 {
		delete(g.waiters, origin)
		g.turns = slices.DeleteFunc(g.turns, func(p netip.Prefix) bool { return p == origin })
	}
}
