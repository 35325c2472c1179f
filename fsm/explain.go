package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// tracer takes notes of the router's walks. It is nil for a real message.
type tracer struct {
	command.Explanation
	visits   map[*exchange]int // by their places in Exchanges
	reached  map[*queueState]bool
	released bool
}

// visit finds the notes on an exchange. They are valid until the next call.
func (t *tracer) visit(x *exchange) *command.ExchangeVisit {
	i, seen := t.visits[x]
	if !seen {
		i, t.visits[x] = len(t.Exchanges), len(t.Exchanges)
		t.Exchanges = append(t.Exchanges, command.ExchangeVisit{Exchange: x.info(), Released: t.released})
	}
	return &t.Exchanges[i]
}

func (t *tracer) noteMatches(x *exchange, headers amqp.Table, matched []*destination, alternateUsed bool) {
	visit := t.visit(x)
	visit.Headers = headers
	visit.Matched, visit.AlternateUsed = make([]command.Destination, len(matched)), alternateUsed
	for i, d := range matched {
		if d.queue != nil {
			visit.Matched[i] = command.Destination{Name: d.queue.Name}
		} else {
			visit.Matched[i] = command.Destination{Name: d.exchange.Name, IsExchange: true}
		}
	}
}

// Explain routes a message as a publish would, and then as each delayed exchange would at its due time.
func (w view) Explain(vhostName, exchangeName, routingKey string, properties *amqp.Properties, wall command.Millis) command.Explanation {
	m, v := w.m, w.vhost(vhostName)
	first := v.exchanges.get(exchangeName)
	if first == nil {
		return command.Explanation{Err: amqp.ChannelError(amqp.NotFound, "no exchange '%s' in vhost '%s'", exchangeName, vhostName)}
	}
	if _, err := m.router.address([]byte(routingKey), properties.Headers); err != nil {
		return command.Explanation{Err: err}
	}
	m.router.message.Properties = properties.Append(nil)
	t := &tracer{visits: map[*exchange]int{}, reached: map[*queueState]bool{}}
	t.Keys = slices.Clone(m.router.message.Keys)

	// The clock of an idle machine stands still, and keys leave a window by it.
	now := m.state.Now
	m.state.Now += max(wall-m.state.Wall, 0)
	m.router.tracer = t
	defer func() { m.state.Now, m.router.tracer = now, nil }()

	a := arrival{headers: properties.Headers, read: true}
	t.Routed = m.trace(first, &a, nil)
	holders, delay := slices.Clone(m.interceptions.holders), m.delayOf(&a)
	sortByName(holders)

	t.released = true
	a.headers = properties.Headers.Merge(nil, amqp.Table{}.Append(delayHeader, amqp.Int64(-int64(delay)))).Without("BCC")
	m.router.message.Headers = a.headers
	for _, x := range holders {
		t.visit(x).Delay = delay
		m.trace(x, &a, x)
	}
	return t.Explanation
}

// trace tells whether the message was routed.
func (m *Machine) trace(first *exchange, a *arrival, releasing *exchange) bool {
	t := m.router.tracer
	queues := m.route(first, a, releasing)
	for _, x := range m.interceptions.repeats {
		t.visit(x).Repeat = true
	}
	for _, q := range queues {
		if !t.reached[q] {
			t.reached[q] = true
			t.Queues = append(t.Queues, command.QueueVisit{
				Name: q.Name, Repeat: q.features != nil && m.isRepeatIn(q, a), Full: !q.isStream() && q.refuses(1, 1),
			})
		}
	}
	return !m.unroutable(queues)
}
