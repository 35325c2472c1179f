package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

type channel struct {
	channelRecord
	imageStatus
	at         address
	connection *connection
	consumers  map[string]*consumer
	replyTo    *consumer    // of the direct reply-to pseudo-queue
	mqtt       *mqttSession // that it owns

	unacked    queue.Ledger[delivery]
	unwritten  queue.Ledger[delivery] // no-ack deliveries that the node has yet to write
	prefetched int                    // unacked deliveries that count against GlobalPrefetch

	holding []*queueState

	// waiting holds consumers who had credit of their own when the channel had none.
	waiting queue.Rotation[*consumer]

	// target remembers the checks of the last publish, while the revision holds.
	target struct {
		exchange *exchange
		keys     []pattern
		revision uint64
	}
}

type channelRecord struct {
	ID        uint64
	Channel   command.ChannelID
	Number    uint16
	Failed    bool
	Overdue   bool `cbor:",omitempty"` // it failed by an ack timeout
	Paused    bool
	LastQueue string

	Prefetch, GlobalPrefetch uint16
	LastTag, Written         command.DeliveryTag
	Due                      command.Millis

	Confirms  bool
	Published uint64

	Staged      []command.Extent
	StagedBytes uint32

	Transactional bool
	Tx            transaction

	Counters command.Counters

	Forwarding  forwarding  `cbor:",omitzero"`
	Contained   bool        `cbor:",omitzero" since:"2"`
	Reinstating reinstating `cbor:",omitzero" since:"2"`

	// While it closes in steps: the queues that wait for its deliveries, so that their order holds.
	Holding []uint64 `cbor:",omitempty" since:"2"`
}

func (ch *channel) limits() *command.Limits { return &ch.at.epoch.Limits }

func (m *Machine) openChannel(r request, conn *connection, c command.OpenChannel) {
	if !conn.Internal && conn.user != nil {
		if limit, reached := conn.user.Quotas.reached(command.MaxChannels, conn.user.channels); reached {
			m.failConnection(conn, r.from.channel, r.op, amqp.ConnectionError(amqp.NotAllowed,
				"number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", conn.user.Name, limit))
			return
		}
	}
	if !conn.Internal {
		m.state.Churn.ChannelsOpened++
		conn.epoch.Counts.ChannelsOpened++
	}
	m.addChannel(conn, channelRecord{ID: m.newID(), Channel: r.from.channel, Number: c.Number, Contained: c.Contained})
	m.answer(r, command.Reply{})
}

func (m *Machine) addChannel(conn *connection, record channelRecord) *channel {
	ch := &channel{channelRecord: record, at: address{conn.epoch, conn.ID, record.Channel}, connection: conn}
	conn.channels[ch.Channel] = ch
	ch.touch()
	m.tally(conn, 0, 1)
	return ch
}

// fail closes the channel or its connection inside the machine, so that the
// commands pipelined behind a failed one are dropped.
func (m *Machine) fail(ch *channel, op command.Op, err *amqp.Error) {
	if err.Scope == amqp.ScopeConnection && !ch.Contained {
		m.failConnection(ch.connection, ch.Channel, op, err)
		return
	}
	m.failChannel(ch, op, err)
	m.failSiblings(ch.connection, op, err)
}

func (m *Machine) failChannel(ch *channel, op command.Op, err *amqp.Error) {
	m.emitReply(ch.at, command.ChannelFailed, command.Reply{Op: op, Err: err})
	m.halt(ch)
}

// halt stops all that a channel does, and leaves it its deliveries. Consumers
// that do not fit in the step get nothing more, and are left to closeChannel.
func (m *Machine) halt(ch *channel) (done bool) {
	ch.touch()
	if ch.mqtt != nil {
		m.leaveSession(ch, ch.LastTag)
	}
	ch.Failed = true
	m.charge(len(ch.consumers))
	for _, c := range inOrder(ch.consumers) {
		m.cancel(c)
		if m.stepIsOver() {
			break
		}
	}
	ch.Staged, ch.StagedBytes = nil, 0
	ch.forgetTx()
	m.timers.clear(ch.ID, &ch.Due)
	return len(ch.consumers) == 0
}

// holdQueues stops deliveries from the queues that a closing channel has messages of.
func (m *Machine) holdQueues(ch *channel) {
	if len(ch.Holding) > 0 {
		return
	}
	ch.touch()
	m.charge(ch.unacked.Len() / 64)
	queues := map[uint64]*queueState{}
	for shape := range ch.unacked.Shapes() {
		if q := shape.queue; !q.deleted {
			queues[q.ID] = q
		}
	}
	for _, q := range inOrder(queues) {
		ch.Holding = append(ch.Holding, q.ID)
		ch.holdQueue(q)
	}
}

func (ch *channel) holdQueue(q *queueState) {
	ch.holding = append(ch.holding, q)
	q.closingChannels++
}

// closeChannel may take several steps.
func (m *Machine) closeChannel(ch *channel, written command.DeliveryTag) {
	m.charge(workPerObject)
	if ch.mqtt != nil {
		m.leaveSession(ch, max(written, ch.Written))
	}
	if !m.halt(ch) || !m.returnDeliveries(ch, max(written, ch.Written)) {
		m.outcome = unfinished
		m.holdQueues(ch)
		return
	}
	for _, q := range ch.holding {
		q.closingChannels--
		m.wake(q)
	}
	conn := ch.connection
	delete(conn.channels, ch.Channel)
	m.forgetImage(ch)
	m.tally(conn, 0, -1)
	if !conn.Internal {
		m.state.Churn.ChannelsClosed++
		conn.epoch.Counts.ChannelsClosed++
	}
}

func (m *Machine) returnDeliveries(ch *channel, written command.DeliveryTag) (done bool) {
	for e := range ch.unwritten.Through(ch.LastTag) {
		if d := &e.Delivery; e.Tag > written {
			m.putBack(d.queue, &d.item)
		} else {
			d.queue.freeDeliveredKey(d.item.Number)
		}
		ch.unwritten.Remove(e)
	}
	for e := range ch.unacked.Through(ch.LastTag) {
		tag, d := e.Tag, m.release(ch, e)
		if tag > written {
			m.putBack(d.queue, &d.item)
		} else {
			m.requeue(d.queue, &d.item, ch.lossCause())
		}
		if m.stepIsOver() {
			break
		}
	}
	return ch.unacked.Len() == 0
}

func (ch *channel) lossCause() queue.Cause {
	if ch.Overdue {
		return queue.Returned
	}
	return queue.Failed
}

func (ch *channel) selectConfirms() *amqp.Error {
	if ch.Transactional {
		return amqp.ChannelError(amqp.PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	ch.Confirms = true
	return nil
}

func (m *Machine) qos(ch *channel, c command.Qos) {
	if c.Global {
		ch.GlobalPrefetch = c.Prefetch
		return
	}
	ch.Prefetch, ch.GlobalPrefetch = c.Prefetch, 0 // RabbitMQ lifts the shared limit too
	if ch.connection.LiveQos {
		m.charge(len(ch.consumers))
		for _, running := range inOrder(ch.consumers) {
			running.Prefetch = c.Prefetch
			m.offerTurn(running)
		}
	}
}

// hasWindow tells whether the node can take another delivery for the channel.
func (ch *channel) hasWindow() bool {
	return !ch.Paused && !ch.Failed && ch.at.epoch.Open && ch.LastTag-ch.Written < command.DeliveryWindow
}

// hasPrefetch tells whether the channel may hold another unacked delivery.
func (ch *channel) hasPrefetch() bool {
	return (ch.GlobalPrefetch == 0 || ch.prefetched < int(ch.GlobalPrefetch)) && ch.unacked.Len() < ch.mostUnacked()
}
