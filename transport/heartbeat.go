package transport

import (
	"errors"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

// A client may be silent for two heartbeat intervals, and there are two ticks in each.
const maxSilentTicks = 4

var (
	errSilent      = errors.New("missed heartbeats from the client")
	heartbeatFrame = amqp.AppendHeartbeat(nil)
)

func (c *connection) startHeartbeats() {
	if c.peer.HeartbeatSeconds == 0 {
		return
	}
	tick := time.Duration(c.peer.HeartbeatSeconds) * time.Second / 2
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pulse = time.AfterFunc(tick, func() {
		c.sendHeartbeat()
		c.mu.Lock()
		defer c.mu.Unlock()
		if ticks := c.listening.Load(); ticks > maxSilentTicks {
			c.interruptLocked(errSilent)
		} else if ticks > 0 {
			c.listening.CompareAndSwap(ticks, ticks+1)
		}
		if c.pulse != nil {
			c.pulse.Reset(tick)
		}
	})
}

func (c *connection) stopHeartbeats() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulse != nil {
		c.pulse.Stop()
		c.pulse = nil
	}
}

// sendHeartbeat does nothing while other frames wait, so heartbeats never pile up.
func (c *connection) sendHeartbeat() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outbox.empty() {
		c.outbox.push(&item{data: heartbeatFrame})
		signal(c.writerSignal)
	}
}
