package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// maxOverflowBacklog bounds the dead letters that other dead letters push out
// of one full queue. Full queues that dead-letter into one another would
// multiply those without end.
const maxOverflowBacklog = 100_000

// deadLetter is a message that has been routed to its next queues, and is not yet in them.
type deadLetter struct {
	arrival  arrival
	exchange *exchange // nil if there is none
	keys     [][]byte
	queues   []*queueState // valid until the next route
	cycles   int           // queues that it may not return to
	wait     command.DeadLetterWait
}

func (q *queueState) strategy() command.DeadLetterStrategy {
	switch {
	case !q.settings.HasDeadLetterExchange:
		return command.NoDeadLetters
	case q.keepsDeadLetters():
		return command.AtLeastOnce
	default:
		return command.AtMostOnce
	}
}

// keepsDeadLetters also holds while a queue has no dead-letter exchange, as
// between the deletion of a policy and its replacement.
func (q *queueState) keepsDeadLetters() bool {
	if !q.vhost.machine.has(deadLettersWait) {
		return q.settings.AtLeastOnce && q.settings.HasDeadLetterExchange
	}
	return !q.settings.AtMostOnce
}

// condemn takes a message that has left the queue's order. If the queue has a
// dead-letter exchange the message waits, in order, for sendDeadLetters. The
// caller sees to the queue's timer.
func (m *Machine) condemn(q *queueState, item *queue.Item, reason queue.Reason) {
	q.freeKey(item.Number)
	if m.has(dropsCounted) {
		m.state.Deaths[q.Type][q.strategy()][reason.Drop()]++
	}
	switch {
	case !q.settings.HasDeadLetterExchange:
		m.dropFromQueue(q, reason.Drop(), 1)
		m.tapStep(command.StepDrop, q, item.Message, reason.String())
	case reason == queue.MaxLength && q.dead.Len() >= maxOverflowBacklog && !q.keepsDeadLetters() && lastDeathIs(item, reason):
		m.dropFromQueue(q, command.DropMaxLength, 1)
		m.tapStep(command.StepDrop, q, item.Message, reason.String())
	default:
		q.dead.Push(&queue.Item{Message: item.Message, Reason: reason})
		m.tapStep(command.StepDie, q, item.Message, reason.String())
	}
}

// reserveForDeadLetter makes sending a rejected message part of the command's
// step. The client's next command may delete the queue, as a cancel does to an auto-delete one.
func (m *Machine) reserveForDeadLetter(q *queueState) {
	const work = 2 * workPerDeadLetter // with a few copies
	if q.settings.HasDeadLetterExchange && m.has(deadLettersWait) {
		m.grant(work)
		m.stepEnd -= work
	}
}

func lastDeathIs(item *queue.Item, reason queue.Reason) bool {
	deaths := item.Message.Overlay.Changes().Deaths
	return len(deaths) > 0 && deaths[0].Reason == reason.String()
}

// sendDeadLetters tries those that wait before any later one, so that none is overtaken once it can go.
func (m *Machine) sendDeadLetters(q *queueState) {
	hasUntried := func() bool { return q.dead.Len() > 0 && q.RetryAt <= m.state.Now }
	if q.isBlocked() && (hasUntried() || q.features.Waiting.RetryAt <= m.state.Now) && !m.retryWaiting(q) {
		return
	}
	for hasUntried() && m.budget > 0 && m.fault == nil {
		m.budget -= workPerDeadLetter
		if !m.sendOrLineUp(q, q.dead.Front()) {
			q.RetryAt = m.state.Now + deadLetterRetry
			return
		}
		q.dead.Pop()
	}
}

// sendOrLineUp returns false, having changed nothing, if the message must stay where it is.
func (m *Machine) sendOrLineUp(q *queueState, item *queue.Item) bool {
	letter := m.routeDeadLetter(q, item)
	line := q.lineFor(letter.keys)
	if line == nil && !letter.mustWait(m, q) {
		m.sendDeadLetter(q, &letter)
		return true
	}
	if line == nil {
		line = m.startLine(q, &letter)
	}
	if line != nil {
		q.joinLine(line, *item)
	}
	return line != nil
}

func (letter *deadLetter) mustWait(m *Machine, q *queueState) bool {
	return m.fault != nil || letter.wait.Reason == command.MemoryShort || letter.wait.Reason != "" && q.keepsDeadLetters()
}

// routeDeadLetter finds where a message would go, and changes no state.
func (m *Machine) routeDeadLetter(q *queueState, item *queue.Item) (letter deadLetter) {
	stored, ok := m.readMessage(item.Message)
	if !ok {
		return letter
	}
	letter.keys = stored.die(q, item.Reason, m.state.Wall)
	if !q.settings.HasDeadLetterExchange {
		letter.wait.Reason = command.ExchangeUnset
		return letter
	}
	letter.exchange = q.vhost.exchanges.get(q.settings.DeadLetterExchange)
	if letter.exchange == nil {
		letter.wait = command.DeadLetterWait{Reason: command.ExchangeMissing, Name: q.settings.DeadLetterExchange}
		return letter
	}
	letter.arrival = stored.arrival(item.Message)
	letter.arrival.mustRoute = q.keepsDeadLetters()
	m.router.addressStored(letter.keys, &stored)
	reached := m.route(letter.exchange, &letter.arrival, nil)
	m.drawCopies(m.copies(reached))
	if m.unroutable(reached) {
		letter.wait = command.DeadLetterWait{Reason: command.NoBinding, Name: letter.exchange.Name, RoutingKey: string(letter.keys[0])}
		return letter
	}
	letter.queues = slices.DeleteFunc(reached, func(target *queueState) bool { return m.isCycle(stored.changes.Deaths, target) })
	letter.cycles = len(reached) - len(letter.queues)
	letter.wait = m.firstFull(q, &letter)
	return letter
}

// firstFull names what has no room for a dead letter that has just been routed.
func (m *Machine) firstFull(from *queueState, letter *deadLetter) command.DeadLetterWait {
	if !m.hasMemoryFor(letter.queues, 1) {
		return command.DeadLetterWait{Reason: command.MemoryShort}
	}
	if x := m.fullHolder(); x != nil {
		return command.DeadLetterWait{Reason: command.ExchangeFull, Name: x.Name}
	}
	bytes := int64(letter.arrival.Message.BodyBytes)
	for _, target := range letter.queues {
		if target == from && m.has(deadLettersWait) && target.hasRoomForReady(1, bytes) {
			continue // the letter counts towards that queue's length already
		}
		if target.refuses(1, bytes) || m.has(deadLettersWait) && target.isFlooded(bytes) {
			return command.DeadLetterWait{Reason: command.QueueFull, Name: target.Name}
		}
	}
	return command.DeadLetterWait{}
}

// isFlooded tells whether one more message would add to a backlog of overflowed ones that is at its bound.
func (q *queueState) isFlooded(bytes int64) bool {
	return q.dead.Len() >= maxOverflowBacklog && q.keepsDeadLetters() && !q.hasRoomForReady(1, bytes)
}

// sendDeadLetter puts the letter that was last routed in all of its queues, in one step.
func (m *Machine) sendDeadLetter(q *queueState, letter *deadLetter) {
	if letter.exchange == nil {
		m.dropFromQueue(q, command.DropUnroutable, 1)
		return
	}
	m.count(nil, q, command.DeadLettered)
	m.dropFromQueue(q, command.DropCycle, letter.cycles)
	if letter.wait.Reason == command.NoBinding {
		m.dropFromQueue(q, command.DropUnroutable, 1)
		m.noteUnroutable(letter.exchange, letter.keys[0], letter.arrival.headers)
	}
	m.countInflow(inflowOrigin{exchange: letter.exchange, diedIn: q}, letter.queues)
	if m.isTapped() {
		m.tapMove(command.StepDeadLetter, q.vhost, q.Name, letter.arrival.Message, letter.queues)
	}
	letter.arrival.hasRoom = letter.wait.Reason == ""
	m.place(&letter.arrival, letter.queues)
}

// canDeadLetter tells whether a message would leave at once if it died now. It
// has a router of its own, since another message may be on its way.
func (m *Machine) canDeadLetter(q *queueState, message command.Message, reason queue.Reason) bool {
	if !m.has(deadLettersWait) || q.strategy() != command.AtLeastOnce {
		return true
	}
	m.budget -= workPerDeadLetter
	busyRouter, busyInterceptions := m.router, m.interceptions
	m.router, m.interceptions = router{visit: busyRouter.visit}, interceptions{}
	letter := m.routeDeadLetter(q, &queue.Item{Message: message, Reason: reason})
	busyRouter.visit = m.router.visit
	m.router, m.interceptions = busyRouter, busyInterceptions
	return !letter.mustWait(m, q)
}
