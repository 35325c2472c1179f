package fsm

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	delayHeader    = "x-delay"
	maxDelayMillis = math.MaxUint32

	// A due message that a full queue refuses waits this long, and twice as
	// long each time, up to 64 times.
	firstRefusalWait command.Millis = 1000
	refusalDoublings uint32         = 6
)

// parseDelay gives 0 for anything that is to be routed at once.
func parseDelay(value amqp.Value) command.Millis {
	millis, _ := value.Float()
	if n, isInteger := value.Int(); isInteger {
		millis = float64(n)
	} else if text, isText := value.Text(); isText {
		millis, _ = strconv.ParseFloat(text, 64)
	}
	if millis >= 1 && millis <= maxDelayMillis {
		return command.Millis(math.Ceil(millis))
	}
	return 0
}

func (m *Machine) delayOf(a *arrival) command.Millis { return parseDelay(m.header(a, delayHeader)) }

// after is the first time that is surely a whole delay from now, since a stamp
// leaves out the fraction of its millisecond.
func (m *Machine) after(delay command.Millis) command.Millis { return m.state.Now + delay + 1 }

func sortByName(exchanges []*exchange) {
	slices.SortFunc(exchanges, func(a, b *exchange) int { return strings.Compare(a.Name, b.Name) })
}

// canHold tells whether an exchange has room for so many more messages.
func (m *Machine) canHold(x *exchange, messages int) bool {
	return x.interceptor.held.Len()+messages <= m.bounds.held
}

// holdBack tells whether the exchange took the message.
func (m *Machine) holdBack(x *exchange, a *arrival) bool {
	if !m.canHold(x, 1) {
		m.dropFromExchange(x, command.DropRefused, 1)
		return false
	}
	g := x.interceptor
	if g.ID == 0 {
		g.ID = m.newID()
	}
	g.LastNumber++
	g.Totals.Delayed++
	m.state.Extensions.Delayed++
	item := queue.Item{Message: a.Message, Number: g.LastNumber}
	if a.mustRoute && m.has(delayedMessagesWait) {
		item.Reason = queue.MustRoute
	}
	m.holdUntil(x, &item, m.after(m.delayOf(a)))
	return true
}

func (m *Machine) holdUntil(x *exchange, item *queue.Item, due command.Millis) {
	x.touch()
	x.interceptor.held.Add(item, due)
	m.totals.held++
	m.store(x.vhost, storedBytesOf(&item.Message))
	m.timers.set(x.interceptor.ID, &x.interceptor.Due, due, x)
}

// releaseDue routes the messages whose delay is over.
func (m *Machine) releaseDue(x *exchange) {
	g := x.interceptor
	for ; m.budget > 0 && m.fault == nil; m.budget -= workPerDeadLetter {
		dueAt := g.held.Due()
		item, due := g.held.Pop(m.state.Now)
		if !due {
			break
		}
		released, hasMemory := m.releaseHeld(x, &item)
		if !hasMemory {
			g.held.Add(&item, dueAt) // it keeps its place
			m.timers.set(g.ID, &g.Due, m.state.Now+memoryRetry, x)
			return
		}
		m.totals.held--
		m.store(x.vhost, -storedBytesOf(&item.Message))
		if !released {
			wait := firstRefusalWait << item.Returns
			item.Returns = min(item.Returns+1, refusalDoublings)
			m.holdUntil(x, &item, m.state.Now+wait)
		}
	}
	if g.held.Len() > 0 {
		m.timers.set(g.ID, &g.Due, max(g.held.Due(), m.state.Now), x)
	}
}

// releaseHeld changes nothing if the message must wait:
// it was confirmed long ago, so a full queue has nobody to refuse it to.
func (m *Machine) releaseHeld(x *exchange, item *queue.Item) (released, hasMemory bool) {
	message := item.Message
	stored, ok := m.readMessage(message)
	if !ok {
		return false, true
	}
	// A negative delay tells the consumer how long it was, and no exchange holds it again.
	delay, _ := stored.properties.Headers.Get(delayHeader)
	stored.changes.SetHeader(delayHeader, amqp.Int64(-int64(parseDelay(delay))))
	keys := stored.keys()
	a := stored.arrival(message)
	m.router.addressStored(keys, &stored)
	queues := m.route(x, &a, x)
	m.drawCopies(m.copies(queues))
	if !m.hasMemoryFor(queues, 1) {
		return false, false
	}
	if slices.ContainsFunc(queues, func(q *queueState) bool {
		deadLetters := q.settings.Overflow == queue.RejectPublishDeadLetter && q.settings.HasDeadLetterExchange && !q.isBlocked()
		return !deadLetters && q.refuses(1, int64(message.BodyBytes))
	}) {
		return false, true
	}
	if m.unroutable(queues) && item.Reason == queue.MustRoute {
		return false, true
	}
	x.PublishOut += uint64(len(queues))
	if m.unroutable(queues) {
		m.dropFromExchange(x, command.DropUnroutable, 1)
		m.noteUnroutable(x, keys[0], stored.properties.Headers)
	}
	m.countInflow(inflowOrigin{exchange: x}, queues)
	if m.isTapped() {
		m.tapMove(command.StepRelease, x.vhost, "", a.Message, queues)
	}
	m.place(&a, queues)
	return true, true
}
