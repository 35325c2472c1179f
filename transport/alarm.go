package transport

import (
	"sync"

	"github.com/warren-broker/warren/internal/session"
)

// startWatchingAlarms returns once the present alarms are known, so that no
// client slips past one.
func (s *Server) startWatchingAlarms() {
	changed := s.readAlarms()
	s.goroutines.Go(func() {
		for {
			select {
			case <-changed:
				changed = s.readAlarms()
			case <-s.serving.Done():
				return
			}
		}
	})
}

func (s *Server) readAlarms() (changed <-chan struct{}) {
	changed = s.config.Broker.Changed()
	alarms := session.ReadAlarms(s.config.Broker)
	previous := s.alarms.Swap(alarms)
	if alarms.Equal(previous) {
		return changed
	}
	for _, c := range s.openConnections() {
		// Ending a read would break a TLS handshake.
		if !c.running.Load() {
			continue
		}
		c.changeNotice(func(*notice) {})
		if vhost := c.Peer.VHost; previous.Holding(vhost) != nil && alarms.Holding(vhost) == nil {
			c.Session.Wake()
			c.endRead()
		}
	}
	return changed
}

// Alarms are those that the server has last seen.
func (s *Server) Alarms() *session.Alarms { return s.alarms.Load() }

// Alarm is nil if the frames that are being decoded may publish.
func (c *Conn) Alarm() *session.Alarm { return c.alarm }

func (c *Conn) latestAlarm() *session.Alarm { return c.server.Alarms().Holding(c.Peer.VHost) }

// Hold keeps a whole frame until the alarm clears, and then has it decoded
// again. A codec holds a publish, and all that must not overtake it. Reading
// goes on, up to Bounds.HeldBytes, so that other acks get through.
func (c *Conn) Hold(frame []byte) {
	if !c.Blocked() {
		c.changeNotice(func(n *notice) { n.heldFor = c.alarm })
	}
	c.held = append(c.held, frame...)
}

// Blocked tells whether frames are held.
func (c *Conn) Blocked() bool { return len(c.held) > 0 }

// noteAlarm decodes the held frames if the alarm has cleared.
func (c *Conn) noteAlarm() error {
	previous := c.alarm
	c.alarm = c.latestAlarm()
	if previous == nil || c.alarm != nil {
		return nil
	}
	c.codec.Resume()
	held := c.held
	c.held = nil
	c.changeNotice(func(n *notice) { n.heldFor = nil })
	_, _, err := c.codec.Decode(held)
	return err
}

// BlockNotifier is a Codec whose protocol can tell a client that it is blocked.
type BlockNotifier interface {
	// NotifyBlocked sends the reason, or with an empty one that the client may go
	// on. Any goroutine may call it.
	NotifyBlocked(reason string)
}

// notice is whether a connection counts as blocked. The watcher of alarms
// changes it too, since a reader may be waiting for its vhost's rate.
type notice struct {
	mu         sync.Mutex
	heldFor    *session.Alarm
	publishers int // channels
	closed     bool
	told       string // the reason, or empty
}

func (c *Conn) changeNotice(change func(*notice)) {
	n := &c.notice
	n.mu.Lock()
	defer n.mu.Unlock()
	change(n)
	alarm := n.heldFor
	if alarm == nil && n.publishers > 0 {
		alarm = c.server.Alarms().Slowing(c.Peer.VHost)
	}
	reason := ""
	if alarm != nil && !n.closed {
		reason = alarm.Reason
	}
	if reason == n.told {
		return
	}
	if n.told != "" {
		c.server.blocked.Add(-1)
		c.notify("")
	}
	n.told = reason
	if reason != "" {
		c.server.blocked.Add(1)
		c.notify(reason)
	}
}

func (c *Conn) notify(reason string) {
	if notifier, ok := c.codec.(BlockNotifier); ok && !c.notice.closed {
		notifier.NotifyBlocked(reason)
	}
}
