package fsm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	redriveCountHeader = "x-redrive-count"

	// redriveWait is how often a redrive looks at a destination that is full.
	redriveWait command.Millis = 250
)

// redrive is a walk over a queue's ready messages, in the order of their numbers.
type redrive struct {
	command.RedriveInfo
	Next, Last uint64
	Chosen     []uint64       // sorted, from Next on; none for all
	Due        command.Millis // of the next step; 0 unless it runs
}

func (q *queueState) isRedriving() bool { return q.features != nil && q.features.Redrive.Due != 0 }

func (m *Machine) startRedrive(ch *channel, c command.Redrive) (total uint64, err *amqp.Error) {
	q, err := ch.redrivenQueue(c.Queue)
	if err != nil {
		return 0, err
	}
	c.To = cleanName(c.To)
	if err := q.checkRedrive(c); err != nil {
		return 0, err
	}
	r := redrive{Next: 1, Last: q.LastNumber, Due: m.state.Now, RedriveInfo: command.RedriveInfo{
		State: command.RedriveRunning, To: c.To, Total: uint64(q.ready.Len()), StartedAt: m.state.Wall,
	}}
	if c.DeadLetters {
		dead, _ := q.deadLetters()
		r.DeadLetters, r.Total = true, uint64(dead)
	}
	if len(c.Numbers) > 0 {
		r.Chosen = slices.Compact(slices.Sorted(slices.Values(c.Numbers)))
		r.Total, r.Last = uint64(len(r.Chosen)), r.Chosen[len(r.Chosen)-1]
	}
	q.useFeatures().Redrive = r
	m.schedule(q)
	return r.Total, nil
}

// redrivenQueue asks for the access that doing the same by hand would need.
func (ch *channel) redrivenQueue(name string) (*queueState, *amqp.Error) {
	if err := ch.connection.allow(write, "exchange", ""); err != nil {
		return nil, err
	}
	return ch.useQueue(name, read)
}

func (q *queueState) checkRedrive(c command.Redrive) *amqp.Error {
	refuse := func(format string, args ...any) *amqp.Error {
		return amqp.ChannelError(amqp.PreconditionFailed, "cannot redrive %s: "+format, append([]any{q.describe()}, args...)...)
	}
	switch {
	case q.isStream():
		return refuse("a stream keeps its messages")
	case q.isRedriving():
		return refuse("a redrive is running already")
	case c.DeadLetters && len(c.Numbers) > 0:
		return refuse("waiting dead letters move together, and cannot be chosen")
	case c.To == q.Name && !c.DeadLetters:
		return refuse("it cannot be its own destination")
	case c.To != "" && q.vhost.queue(c.To) == nil:
		return q.vhost.notFound("queue", c.To)
	case len(c.Numbers) > command.MaxChosenMessages:
		return refuse("%d chosen messages are more than the maximum (%d)", len(c.Numbers), command.MaxChosenMessages)
	}
	for _, number := range c.Numbers {
		if number == 0 || number > q.LastNumber {
			return refuse("it has never had a message numbered %d", number)
		}
	}
	return nil
}

func (m *Machine) cancelRedrive(ch *channel, c command.CancelRedrive) (wasRunning bool, err *amqp.Error) {
	q, err := ch.redrivenQueue(c.Queue)
	if err != nil || !q.isRedriving() {
		return false, err
	}
	m.endRedrive(q, command.RedriveCancelled)
	m.schedule(q)
	return true, nil
}

func (m *Machine) endRedrive(q *queueState, state command.RedriveState) {
	info := q.features.Redrive.RedriveInfo
	info.State, info.WaitingFor, info.EndedAt = state, "", m.state.Wall
	q.features.Redrive, q.LastUsed = redrive{RedriveInfo: info}, m.state.Now
}

// stepRedrive moves the next few messages. Each leaves the queue in the entry
// in which it enters the other.
func (m *Machine) stepRedrive(q *queueState) {
	r := &q.features.Redrive
	if r.Due == 0 || r.Due > m.state.Now {
		return
	}
	if r.DeadLetters {
		m.redriveDeadLetters(q)
		return
	}
	if len(r.Chosen) > 0 {
		r.Next = r.Chosen[0]
	}
	items, next := q.ready.Between(r.Next, min(r.Next+m.bounds.redriveStep-1, r.Last))
	m.budget -= len(items) + workPerDeadLetter
	r.Due, r.WaitingFor = m.state.Now+1, ""
	var moved []queue.Item
	for _, item := range items {
		if _, chosen := slices.BinarySearch(r.Chosen, item.Number); !chosen && len(r.Chosen) > 0 {
			continue
		}
		if item.Expired(m.state.Now) { // a move would revive it
			continue
		}
		m.budget -= workPerDeadLetter
		target, skipReason := r.destination(q, item.Message)
		if target == nil {
			m.skip(r, skipReason, 1)
			continue
		}
		if !target.hasRoomForRedriven(item.Message) {
			next, r.WaitingFor, r.Due = item.Number, target.Name, m.state.Now+redriveWait
			break
		}
		m.revive(item.Message, target, true)
		q.freeKey(item.Number)
		moved = append(moved, item)
	}
	q.ready.Remove(moved)
	m.countRedriven(q, len(moved))
	r.Total = max(r.Total, r.Moved+r.Skipped) // some were out with a consumer at the start
	passed, _ := slices.BinarySearch(r.Chosen, next)
	r.Next, r.Chosen = next, r.Chosen[passed:]
	if next > r.Last {
		m.endRedrive(q, command.RedriveDone)
	}
}

// redriveDeadLetters moves the next few that wait, oldest first.
func (m *Machine) redriveDeadLetters(q *queueState) {
	r := &q.features.Redrive
	defer q.features.dropEmptyLines()
	r.Due, r.WaitingFor = m.state.Now+1, ""
	name := cmp.Or(r.To, q.Name)
	target := q.vhost.queue(name)
	if target == nil {
		m.skip(r, queueGone(name), r.Total-r.Moved)
	}
	for range m.bounds.redriveStep {
		letters := q.oldestDeadLetters()
		if letters.Len() == 0 || r.Moved+r.Skipped == r.Total {
			m.endRedrive(q, command.RedriveDone)
			return
		}
		message := letters.Front().Message
		staysInQueue := target == q && q.hasRoomForReady(1, int64(message.BodyBytes))
		if !staysInQueue && !target.hasRoomForRedriven(message) {
			r.WaitingFor, r.Due = target.Name, m.state.Now+redriveWait
			return
		}
		m.budget -= workPerDeadLetter
		letters.Pop()
		m.revive(message, target, false)
		m.countRedriven(q, 1)
	}
}

// hasRoomForRedriven ignores the queue's overflow: a full one would lose this message or another.
func (q *queueState) hasRoomForRedriven(message command.Message) bool {
	bytes := int64(message.BodyBytes)
	return q.isStream() || q.hasRoomForReady(1, bytes) && !q.refuses(1, bytes)
}

func (m *Machine) countRedriven(q *queueState, messages int) {
	q.features.Redrive.Moved += uint64(messages)
	q.features.Totals.Redriven += uint64(messages)
	m.state.Extensions.Redriven += uint64(messages)
}

func (m *Machine) skip(r *redrive, reason string, messages uint64) {
	r.Skipped += messages
	if m.has(dropsCounted) {
		r.SkipReason = reason
	}
}

func queueGone(name string) string { return fmt.Sprintf("The queue %q does not exist.", name) }

// destination trusts only the machine's own record of a death. A header would
// let any publisher pick the queue.
func (r *redrive) destination(from *queueState, message command.Message) (target *queueState, skipReason string) {
	name := r.To
	if name == "" {
		deaths := message.Overlay.Changes().Deaths
		if len(deaths) == 0 || deaths[0].Queue == from.Name {
			return nil, "A message that did not die in another queue needs a destination."
		}
		name = deaths[0].Queue
	}
	if target := from.vhost.queue(name); target != nil {
		return target, ""
	}
	return nil, queueGone(name)
}

// revive enqueues a message in a queue that has room. One that was dead-lettered
// gets back the address that it had when it last died. It forgets its deaths, or
// its next one could be taken for a cycle and lose it.
func (m *Machine) revive(message command.Message, target *queueState, wasDeadLettered bool) {
	stored, ok := m.readMessage(message)
	if !ok {
		return
	}
	c := &stored.changes
	stored.fixAddress()
	if wasDeadLettered && len(c.Deaths) > 0 {
		c.Exchange, c.RoutingKey = c.Deaths[0].Exchange, c.Deaths[0].RoutingKeys[0]
	}
	c.Redriven, c.Deaths, c.FirstDeath = true, nil, 0
	before, _ := c.Headers.Get(redriveCountHeader)
	count, _ := before.Int()
	c.SetHeader(redriveCountHeader, amqp.Int64(count+1))
	a := stored.arrival(message)
	a.hasRoom = true
	if m.isTapped() {
		m.tapMove(command.StepRedrive, target.vhost, "", a.Message, []*queueState{target})
	}
	m.enqueue(target, &a)
}
