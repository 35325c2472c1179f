package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// maxDeaths bounds the entries of x-death. A longer history counts as a cycle.
const maxDeaths = 256

// die records a death in the changes, and returns the keys to route by.
func (s *storedMessage) die(q *queueState, reason queue.Reason, wall command.Millis) [][]byte {
	c := &s.changes
	death := command.Death{Queue: q.placeOfDeath(), Reason: reason.String(), Count: 1, Wall: wall}
	s.fixAddress()
	if !c.Moved() {
		death.OriginalExpiration = string(s.properties.Expiration)
	}
	death.Exchange = c.Exchange
	keys := s.appendCopies([][]byte{[]byte(c.RoutingKey)}, "CC")
	for _, key := range keys {
		death.RoutingKeys = append(death.RoutingKeys, string(key))
	}
	keys = s.appendCopies(keys, "BCC")
	recordDeath(c, death)

	c.Exchange = q.settings.DeadLetterExchange
	if q.settings.HasDeadLetterKey {
		c.RoutingKey, c.HideCC = q.settings.DeadLetterKey, true
		return [][]byte{[]byte(c.RoutingKey)}
	}
	return keys
}

// appendCopies adds the keys of CC or BCC, unless a dead-letter key has replaced them.
func (s *storedMessage) appendCopies(keys [][]byte, header string) [][]byte {
	if value, found := s.properties.Headers.Get(header); found && !s.changes.HideCC {
		return appendKeys(keys, value)
	}
	return keys
}

// recordDeath puts a death first. A repeat keeps its details and raises its count.
func recordDeath(c *command.Changes, death command.Death) {
	i := slices.IndexFunc(c.Deaths, func(d command.Death) bool { return d.Queue == death.Queue && d.Reason == death.Reason })
	if i < 0 {
		i, c.Deaths = len(c.Deaths), append(c.Deaths, death)
	} else {
		death = c.Deaths[i]
		death.Count++
	}
	copy(c.Deaths[1:], c.Deaths[:i])
	c.Deaths[0] = death
	switch {
	case c.FirstDeath == i:
		c.FirstDeath = 0
	case c.FirstDeath < i:
		c.FirstDeath++
	}
}

// isCycle is RabbitMQ's rule: a message may not return to a queue that it died
// in unless a client has rejected it since. Only the machine's own record
// counts, never an x-death header that a client published. Passing the default
// delivery limit is like a rejection: nobody has asked to lose the message by it.
func (m *Machine) isCycle(deaths []command.Death, target *queueState) bool {
	if len(deaths) > maxDeaths {
		return true
	}
	for _, d := range deaths {
		if d.Reason == queue.Rejected.String() {
			return false
		}
		if m.isByDefaultLimit(d, target.vhost) {
			return false
		}
		if d.Queue == target.Name {
			return true
		}
	}
	return false
}

func (m *Machine) isByDefaultLimit(d command.Death, v *vhost) bool {
	if d.Reason != queue.DeliveryLimit.String() || !m.has(deadLettersWait) {
		return false
	}
	q := v.queue(d.Queue)
	return q != nil && q.settings.DefaultDeliveryLimit
}
