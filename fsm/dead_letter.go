package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	// maxDeaths bounds the entries of x-death. A longer history counts as a cycle.
	maxDeaths = 256

	// maxOverflowBacklog bounds the dead letters that wait in one queue because
	// they overflowed a second time. Full queues that dead-letter into one
	// another multiply those without end.
	maxOverflowBacklog = 100_000

	// deadLetterRetry is the wait of an at-least-once dead letter that no queue takes.
	deadLetterRetry command.Millis = 1000
)

// condemn takes a message that has left the queue's order. If the queue has a
// dead-letter exchange the message waits, in order, for sendDeadLetters. The
// caller sees to the queue's timer.
func (m *Machine) condemn(q *queueState, item *queue.Item, reason queue.Reason) {
	if !q.settings.HasDeadLetterExchange {
		return
	}
	if reason == queue.MaxLength && q.dead.Len() >= maxOverflowBacklog && !q.settings.AtLeastOnce {
		if deaths := item.Message.Overlay.Changes().Deaths; len(deaths) > 0 && deaths[0].Reason == reason.String() {
			return
		}
	}
	q.dead.Push(&queue.Item{Message: item.Message, Reason: reason})
}

func (m *Machine) sendDeadLetters(q *queueState) {
	for q.dead.Len() > 0 && q.RetryAt <= m.state.Now && m.budget > 0 && m.fault == nil {
		m.budget -= workPerDeadLetter
		if q.settings.HasDeadLetterExchange && !m.deadLetter(q, q.dead.Front()) {
			q.RetryAt = m.state.Now + deadLetterRetry
			return
		}
		q.dead.Pop()
	}
}

// deadLetter routes a message to all of its new queues in one step. It returns
// false, having changed nothing, if the message must wait.
func (m *Machine) deadLetter(q *queueState, item *queue.Item) bool {
	x := q.vhost.exchanges.get(q.settings.DeadLetterExchange)
	if x == nil {
		return !q.settings.AtLeastOnce
	}
	stored, ok := m.readMessage(item.Message)
	if !ok {
		return false
	}
	keys := stored.die(q, item.Reason, m.state.Wall)
	a := stored.arrival(item.Message)
	m.router.addressStored(keys, &stored)

	queues := m.route(x, &a, nil)
	m.budget -= m.copies(queues)
	unroutable := m.unroutable(queues)
	blocked := unroutable || m.fullHolder() != nil
	queues = slices.DeleteFunc(queues, func(target *queueState) bool { return isCycle(stored.changes.Deaths, target.Name) })
	if q.settings.AtLeastOnce && (blocked || slices.ContainsFunc(queues, func(target *queueState) bool {
		return target.refuses(1, int64(a.Message.BodyBytes))
	})) {
		return false
	}
	m.count(nil, q, command.DeadLettered)
	if unroutable {
		m.dropUnroutable(x, keys[0], stored.properties.Headers)
	}
	m.place(&a, queues)
	return true
}

// die records a death in the changes, and returns the keys to route by.
func (s *storedMessage) die(q *queueState, reason queue.Reason, wall command.Millis) [][]byte {
	c := &s.changes
	death := command.Death{Queue: q.Name, Reason: reason.String(), Count: 1, Wall: wall}
	if s.fixAddress(); !c.Moved() {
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
// counts, never an x-death header that a client published.
func isCycle(deaths []command.Death, target string) bool {
	if len(deaths) > maxDeaths {
		return true
	}
	for _, d := range deaths {
		if d.Reason == queue.Rejected.String() {
			return false
		}
		if d.Queue == target {
			return true
		}
	}
	return false
}
