package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// copiesPerTxItem bounds a commit's fan-out, as a multiple of its size limit.
const copiesPerTxItem = 10

// transaction is what a channel has done since its last commit. Its slices
// are only appended to or dropped, so a snapshot may share them.
type transaction struct {
	Publishes   []heldPublish
	Settlements []heldSettlement
	Copies      int
}

// heldPublish was routed when it was published, as in RabbitMQ. But what an interceptor
// does to it is known only at the commit, so one that met any is routed again.
type heldPublish struct {
	Arrival        arrival
	Mandatory      bool
	Queues         []uint64
	RouteAgainFrom string `cbor:"Gated,omitempty"`     // an exchange
	Exchange       string `cbor:",omitzero" since:"2"` // counts it if it is unroutable
}

type heldSettlement struct {
	Tag     command.DeliveryTag
	Op      command.Op
	Requeue bool
}

func notTransactional() *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed, "channel is not transactional")
}

func (ch *channel) selectTx() *amqp.Error {
	if ch.Confirms {
		return amqp.ChannelError(amqp.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	ch.Transactional = true
	return nil
}

func (ch *channel) checkTxRoom(copies int) *amqp.Error {
	switch limit := ch.limits().TransactionSize; {
	case len(ch.Tx.Publishes)+len(ch.Tx.Settlements) >= limit:
		return amqp.ChannelError(amqp.PreconditionFailed, "the transaction exceeds the maximum (%d) of publishes and acknowledgements", limit)
	case ch.Tx.Copies+copies > limit*copiesPerTxItem:
		return tooManyCopies(ch.limits())
	}
	return nil
}

func tooManyCopies(limits *command.Limits) *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed,
		"the transaction exceeds the maximum (%d) of routed copies", limits.TransactionSize*copiesPerTxItem)
}

func (m *Machine) holdPublish(ch *channel, x *exchange, a *arrival, mandatory bool, queues []*queueState) *amqp.Error {
	if err := ch.checkTxRoom(m.copies(queues)); err != nil {
		return err
	}
	held := heldPublish{Arrival: arrival{Message: a.Message, TTL: a.TTL, Priority: a.Priority}, Mandatory: mandatory, Queues: make([]uint64, len(queues))}
	if m.interceptions.any {
		held.RouteAgainFrom = x.Name
	}
	if m.has(dropsCounted) {
		held.Exchange = x.Name
	}
	for i, q := range queues {
		held.Queues[i] = q.ID
	}
	ch.Tx.Publishes = append(ch.Tx.Publishes, held)
	ch.Tx.Copies += m.copies(queues)
	return nil
}

func (ch *channel) holdSettlement(e *ledgerEntry, s heldSettlement) *amqp.Error {
	if err := ch.checkTxRoom(0); err != nil {
		return err
	}
	e.Delivery.inTx = true
	ch.Tx.Settlements = append(ch.Tx.Settlements, s)
	return nil
}

func (m *Machine) commit(ch *channel) *amqp.Error {
	if !ch.Transactional {
		return notTransactional()
	}
	tx, v := ch.Tx, ch.connection.vhost
	if err := m.checkFits(ch); err != nil {
		return err
	}
	ch.Tx = transaction{}
	var queues []*queueState
	for _, held := range tx.Publishes {
		queues = m.routeHeld(v, &held, queues[:0])
		m.distribute(ch, v.exchanges.get(held.Exchange), &held.Arrival, held.Mandatory, queues)
	}
	for _, s := range tx.Settlements {
		m.conclude(ch, ch.unacked.Find(s.Tag), s.Op, s.Requeue)
	}
	return nil
}

// checkFits refuses the whole commit if a full queue would refuse a part of it.
func (m *Machine) checkFits(ch *channel) *amqp.Error {
	type load struct {
		messages int
		bytes    int64
	}
	loads, holds, copies := map[*queueState]load{}, map[*exchange]int{}, 0
	var queues []*queueState
	for _, held := range ch.Tx.Publishes {
		queues = m.routeHeld(ch.connection.vhost, &held, queues[:0])
		copies += m.copies(queues)
		if copies > ch.limits().TransactionSize*copiesPerTxItem {
			return tooManyCopies(ch.limits())
		}
		sortByName(m.interceptions.holders)
		for _, x := range m.interceptions.holders {
			holds[x]++
			if !m.canHold(x, holds[x]) {
				return amqp.ChannelError(amqp.PreconditionFailed,
					"nothing was committed: %s holds the maximum (%d) of delayed messages", x.describe(), m.bounds.held)
			}
		}
		for _, q := range queues {
			l := loads[q]
			l = load{l.messages + 1, l.bytes + int64(held.Arrival.Message.BodyBytes)}
			if q.refuses(l.messages, l.bytes) {
				return amqp.ChannelError(amqp.PreconditionFailed, "nothing was committed: %s is full and rejects publishes", q.describe())
			}
			loads[q] = l
		}
	}
	return nil
}

// routeHeld appends the queues that a held publish would reach now.
func (m *Machine) routeHeld(v *vhost, held *heldPublish, queues []*queueState) []*queueState {
	if x := v.exchanges.get(held.RouteAgainFrom); held.RouteAgainFrom != "" && x != nil {
		if stored, ok := m.readMessage(held.Arrival.Message); ok {
			held.Arrival.headers, held.Arrival.read = stored.properties.Headers, true
			m.router.addressStored(stored.keys(), &stored)
			return append(queues, m.route(x, &held.Arrival, nil)...)
		}
	}
	m.interceptions.reset()
	if held.RouteAgainFrom != "" {
		return queues
	}
	return v.surviving(held.Queues, queues)
}

func (v *vhost) surviving(ids []uint64, queues []*queueState) []*queueState {
	for _, id := range ids {
		if q := v.queuesByID[id]; q != nil {
			queues = append(queues, q)
		}
	}
	return queues
}

func (ch *channel) rollback() *amqp.Error {
	if !ch.Transactional {
		return notTransactional()
	}
	ch.forgetTx()
	return nil
}

func (ch *channel) forgetTx() {
	for _, s := range ch.Tx.Settlements {
		ch.unacked.Find(s.Tag).Delivery.inTx = false
	}
	ch.Tx = transaction{}
}
