package transport

import "github.com/warren-broker/warren/internal/session"

// startWatchingAlarms returns once the present alarms are known, so that no
// client slips past one.
func (s *Server) startWatchingAlarms() {
	changed := s.readAlarm()
	s.goroutines.Go(func() {
		for {
			select {
			case <-changed:
				changed = s.readAlarm()
			case <-s.serving.Done():
				return
			}
		}
	})
}

func (s *Server) readAlarm() (changed <-chan struct{}) {
	changed = s.config.Broker.Changed()
	alarm := session.ReadAlarm(s.config.Broker)
	previous := s.alarm.Swap(alarm)
	if previous == nil || alarm != nil {
		return changed
	}
	for _, c := range s.openConnections() {
		// Ending a read would break a TLS handshake.
		if c.running.Load() {
			c.Session.Wake()
			c.endRead()
		}
	}
	return changed
}

// Alarm is nil while the server's clients may publish.
func (s *Server) Alarm() *session.Alarm { return s.alarm.Load() }

// Alarm is nil if the frames that are being decoded may publish.
func (c *Conn) Alarm() *session.Alarm { return c.alarm }

// Hold keeps a whole frame until the alarm clears, and then has it decoded
// again. A codec holds a publish, and all that must not overtake it. Reading
// goes on, up to Bounds.HeldBytes, so that other acks get through.
func (c *Conn) Hold(frame []byte) {
	if !c.Blocked() {
		c.stats.BlockedConnections++
	}
	c.held = append(c.held, frame...)
}

// Blocked tells whether frames are held.
func (c *Conn) Blocked() bool { return len(c.held) > 0 }

// noteAlarm decodes the held frames if the alarm has cleared.
func (c *Conn) noteAlarm() error {
	previous := c.alarm
	c.alarm = c.server.alarm.Load()
	if previous == nil || c.alarm != nil {
		return nil
	}
	c.codec.Resume()
	_, _, err := c.codec.Decode(c.takeHeld())
	return err
}

func (c *Conn) takeHeld() (held []byte) {
	if c.Blocked() {
		c.stats.BlockedConnections--
	}
	held, c.held = c.held, nil
	return held
}
