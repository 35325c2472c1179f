package transport

import (
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// Whatever the others take, a connection may have this much held back by an
	// alarm, and this much memory in unfinished messages, which is one of any size.
	leastHeldBytes     = 16 << 10
	leastAssemblyBytes = 512 << 10

	// overdraftInterval lets one waiting reader in, unless memory is short.
	// Otherwise clients that stop within a frame could keep the others waiting.
	overdraftInterval = 10 * time.Millisecond
)

// budget counts what all connections have received and not yet passed on: large
// input buffers, frames that an alarm holds, and unfinished messages.
type budget struct {
	memoryBytes     atomic.Int64
	unfinishedBytes atomic.Int64 // most of which are staged in the log

	freed     chan struct{} // hands a large buffer's place to the reader that has waited longest
	overdraft *time.Ticker
}

// share is a connection's part of the budget.
type share struct {
	memoryBytes, unfinishedBytes int64
}

func (s *Server) overBudget() bool { return s.budget.memoryBytes.Load() > s.config.BufferedBytes }

func (c *Conn) setShare(now share) {
	if now != c.share {
		c.server.budget.memoryBytes.Add(now.memoryBytes - c.share.memoryBytes)
		c.server.budget.unfinishedBytes.Add(now.unfinishedBytes - c.share.unfinishedBytes)
		c.share = now
	}
}

// countShare is called between reads, so that it costs a message nothing.
func (c *Conn) countShare() {
	assemblyBytes, unfinishedBytes := c.Session.Unfinished()
	now := share{memoryBytes: assemblyBytes + int64(cap(c.held)), unfinishedBytes: unfinishedBytes}
	if c.in.large != nil {
		now.memoryBytes += MaxReadBytes
	}
	c.setShare(now)
}

// keepToBudget gives back what the connection can spare, if the budget is spent.
// Messages that are interleaved may each wait for another, so a connection that
// adds to several is refused instead.
func (c *Conn) keepToBudget() error {
	assemblyBytes, unfinishedBytes := c.Session.Unfinished()
	assemblyGrew, unfinishedGrew := assemblyBytes > c.assemblyBytes, unfinishedBytes > c.share.unfinishedBytes
	c.assemblyBytes = assemblyBytes
	c.countShare()
	if limit := c.Config.Bounds.AllUnfinishedBytes; unfinishedGrew && unfinishedBytes > c.Config.MaxMessageBytes && c.server.budget.unfinishedBytes.Load() > limit {
		return amqp.ConnectionError(amqp.ResourceError, "the unfinished messages of this node's clients are larger than %d bytes in all", limit)
	}
	c.in.frugal = c.server.overBudget()
	c.Session.StageEarly(c.in.frugal)
	if !c.in.frugal {
		return nil
	}
	if assemblyGrew && assemblyBytes > leastAssemblyBytes {
		return amqp.ConnectionError(amqp.ResourceError,
			"this node's clients hold more than %d bytes of memory, so a connection must finish a message before it starts others", c.Config.BufferedBytes)
	}
	if c.in.large != nil && len(c.in.unread) <= smallInputBytes {
		c.in.shrink()
		c.countShare()
		select {
		case c.server.budget.freed <- struct{}{}:
		default:
		}
	}
	return nil
}

// mayHoldMore tells whether a blocked connection is read on.
func (c *Conn) mayHoldMore(need int) bool {
	if c.in.frugal && c.Blocked() {
		return len(c.held)+need < min(leastHeldBytes, c.Config.Bounds.HeldBytes)
	}
	return len(c.held) < c.Config.Bounds.HeldBytes
}

// prepareInput borrows a large buffer for the next read, if that needs one or
// the budget has room. It counts before the read, as many may start at once.
func (c *Conn) prepareInput(need int) {
	if c.in.large != nil || need <= smallInputBytes && (!c.in.busy || c.in.frugal) {
		return
	}
	if need > smallInputBytes {
		c.awaitBudget()
	}
	c.in.grow()
	c.countShare()
}

func (c *Conn) awaitBudget() {
	for c.server.overBudget() && c.Session.Err() == nil {
		select {
		case <-c.server.budget.freed:
			return
		case <-c.server.budget.overdraft.C:
			if !c.server.Alarms().ShortOfMemory {
				return
			}
		case <-c.server.serving.Done():
			return
		}
	}
}
