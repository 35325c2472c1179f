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

// heldPublish was routed when it was published, as in RabbitMQ.
type heldPublish struct {
	Arrival   arrival
	Mandatory bool
	Queues    []uint64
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
		return amqp.ChannelError(amqp.PreconditionFailed, "the transaction exceeds the maximum (%d) of routed copies", limit*copiesPerTxItem)
	}
	return nil
}

func (ch *channel) holdPublish(a arrival, mandatory bool, queues []*queueState) *amqp.Error {
	if err := ch.checkTxRoom(len(queues)); err != nil {
		return err
	}
	held := heldPublish{Arrival: a, Mandatory: mandatory, Queues: make([]uint64, len(queues))}
	for i, q := range queues {
		held.Queues[i] = q.ID
	}
	ch.Tx.Publishes = append(ch.Tx.Publishes, held)
	ch.Tx.Copies += len(queues)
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
	if err := tx.checkFits(v); err != nil {
		return err
	}
	ch.Tx = transaction{}
	var queues []*queueState
	for _, held := range tx.Publishes {
		queues = v.surviving(held.Queues, queues[:0])
		m.distribute(ch, &held.Arrival, held.Mandatory, queues)
	}
	for _, s := range tx.Settlements {
		m.conclude(ch, ch.unacked.Find(s.Tag), s.Op, s.Requeue)
	}
	return nil
}

// checkFits refuses the whole commit if a full queue would refuse a part of it.
func (tx *transaction) checkFits(v *vhost) *amqp.Error {
	type load struct {
		messages int
		bytes    int64
	}
	loads := map[*queueState]load{}
	var queues []*queueState
	for _, held := range tx.Publishes {
		queues = v.surviving(held.Queues, queues[:0])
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
