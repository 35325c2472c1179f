package transport

import (
	"cmp"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ticksPerTimeout is the least number of times that a client's silence is looked at before it is too long.
const ticksPerTimeout = 4

var errSilent = errors.New("missed heartbeats from the client")

// Heartbeat is what a handshake has agreed on. A zero duration turns its half off.
type Heartbeat struct {
	Frame   []byte        // harmless to send at any time, or nil
	Every   time.Duration // the longest pause between the frames that the client gets
	Timeout time.Duration // the longest that the client may be silent
}

// pulse is the timer of a connection's heartbeats.
type pulse struct {
	// listening is 0 unless the reader waits for the client. Then it is 1 and the ticks since.
	listening atomic.Int64

	mu    sync.Mutex
	timer *time.Timer
}

func (p *pulse) listen(on bool) {
	if on {
		p.listening.Store(1)
	} else {
		p.listening.Store(0)
	}
}

func (c *Conn) startHeartbeats() {
	every, timeout := c.Heartbeat.Every, c.Heartbeat.Timeout
	tick := cmp.Or(timeout/ticksPerTimeout, every)
	if every > 0 {
		tick = min(tick, every)
	}
	if tick == 0 {
		return
	}
	p := &c.pulse
	p.mu.Lock()
	defer p.mu.Unlock()
	p.timer = time.AfterFunc(tick, func() {
		if every > 0 {
			c.sendHeartbeat()
		}
		if ticks := p.listening.Load(); ticks > 0 && timeout > 0 {
			p.listening.CompareAndSwap(ticks, ticks+1)
			if time.Duration(ticks-1)*tick >= timeout {
				c.Session.Stop(errSilent)
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.timer != nil {
			p.timer.Reset(tick)
		}
	})
}

func (p *pulse) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

func (c *Conn) sendHeartbeat() { c.Session.SendIfIdle(c.Heartbeat.Frame) }
