package transport

import (
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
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
	var resources []string
	s.config.Broker.Query(func(view command.View) {
		for _, alarm := range view.Alarms() {
			resources = append(resources, string(alarm.Resource))
		}
	})
	if len(resources) > 0 {
		slices.Sort(resources)
		s.alarm.Store(new("low on " + strings.Join(slices.Compact(resources), " & ")))
	} else if s.alarm.Swap(nil) != nil {
		for _, c := range s.openConnections() {
			// A wake-up would break a TLS handshake.
			if c.check(func() bool { return c.opened != nil }) {
				c.wakeReader()
			}
		}
	}
	return changed
}

// block holds back a channel that publishes during an alarm. All its later
// frames wait too: an ack must not overtake the publish that it stands for.
func (r *reader) block(ch *channel) {
	ch.held = true
	if r.blocked() {
		return
	}
	r.stats.BlockedConnections++
	if r.wantsBlocked {
		r.send(0, &amqp.ConnectionBlocked{Reason: *r.alarm})
	}
}

func (r *reader) blocked() bool { return len(r.held) > 0 }

// unblock handles the frames that were held back.
func (r *reader) unblock() error {
	held := r.dropHeld()
	if r.wantsBlocked {
		r.send(0, &amqp.ConnectionUnblocked{})
	}
	_, _, err := r.handleFrames(held)
	return err
}

func (r *reader) dropHeld() (held []byte) {
	if !r.blocked() {
		return nil
	}
	r.stats.BlockedConnections--
	for _, ch := range r.numbers {
		ch.held = false
	}
	held, r.held = r.held, nil
	return held
}
