package fsm

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// hasRoomForReady tells whether so many more ready messages are within the length limits.
func (q *queueState) hasRoomForReady(messages int, bytes int64) bool {
	return !q.settings.Exceeded(q.ready.Len()+messages, q.ready.Bytes()+bytes)
}

// exceedsOperatorLimit counts the messages that wait for a retry too, or a failing consumer could get round it.
func (q *queueState) exceedsOperatorLimit(messages int, bytes int64) bool {
	if q.features == nil || q.features.retrying.Len() == 0 || !q.vhost.machine.has(operatorLimitsHold) {
		return false
	}
	waiting, waitingBytes := q.waiting()
	return q.features.settings.OperatorLimit.Exceeded(waiting+messages, waitingBytes+bytes)
}

// refuses tells whether the queue would turn away so many more messages. While
// dead letters wait they count too, and dropping the head would make no room.
func (q *queueState) refuses(messages int, bytes int64) bool {
	if q.settings.Overflow != queue.DropHead && q.exceedsOperatorLimit(messages, bytes) {
		return true
	}
	if q.isBlocked() {
		dead, deadBytes := q.deadLetters()
		return !q.hasRoomForReady(messages+dead, bytes+deadBytes)
	}
	return q.settings.Overflow != queue.DropHead && !q.hasRoomForReady(messages, bytes)
}

// turnsAway looks further for a plain publish: it would push out the head, and that could not leave.
func (m *Machine) turnsAway(q *queueState, a *arrival) bool {
	bytes := int64(a.Message.BodyBytes)
	switch {
	case a.hasRoom:
		return false
	case q.refuses(1, bytes):
		return true
	case !a.refusable || !q.settings.HasDeadLetterExchange || q.hasRoomForReady(1, bytes):
		return false
	case q.ready.Len() > 0:
		return !m.canDeadLetter(q, q.ready.Front().Message, queue.MaxLength)
	default:
		return len(q.consumers) == 0 && !m.canDeadLetter(q, a.Message, queue.MaxLength)
	}
}

// enqueue tells whether the queue took the message. A repeat counts as taken.
func (m *Machine) enqueue(q *queueState, a *arrival) bool {
	m.charge(workPerCopy)
	q.touch()
	if q.features != nil && m.isRepeatIn(q, a) {
		m.countRepeat(&q.features.Totals)
		m.dropFromQueue(q, command.DropRepeat, 1)
		m.tapStep(command.StepDrop, q, a.Message, command.DropRepeat.String())
		return true
	}
	if m.turnsAway(q, a) {
		m.turnAway(q, a) // it leaves no key, so its publisher can send it again
		return false
	}
	if q.features != nil {
		m.rememberIn(q, a)
	}
	if q.isStream() {
		m.appendToStream(q, a)
	} else {
		m.appendToQueue(q, a)
	}
	return true
}

func (m *Machine) turnAway(q *queueState, a *arrival) {
	if q.settings.Overflow != queue.RejectPublishDeadLetter || a.refusable && !m.canDeadLetter(q, a.Message, queue.MaxLength) {
		m.dropFromQueue(q, command.DropRefused, 1)
		m.tapStep(command.StepDrop, q, a.Message, command.DropRefused.String())
		return
	}
	m.condemn(q, &queue.Item{Message: a.Message}, queue.MaxLength)
	m.schedule(q)
}

func (m *Machine) appendToQueue(q *queueState, a *arrival) {
	q.LastNumber++
	item := queue.Item{
		Message: a.Message, Number: q.LastNumber,
		Priority: q.settings.Level(a.Priority), Deadline: q.settings.Deadline(m.state.Now, a.TTL),
	}
	if q.MQTT != nil {
		item.Message = m.markForMQTT(q, a)
	}
	m.count(nil, q, command.Routed)
	if q.ready.Len() == 0 {
		if c := q.nextConsumer(); c != nil {
			m.deliver(c, &item)
			return
		}
	}
	q.ready.Push(&item)
	m.watchDeadline(q, item.Deadline)
	m.dispatch(q)
}
