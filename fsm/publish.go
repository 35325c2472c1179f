package fsm

import (
	"math"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
	"github.com/warren-broker/warren/queue"
)

// arrival is a message on its way into queues.
type arrival struct {
	Message  command.Message
	TTL      command.Millis // or queue.Unlimited
	Priority uint8

	// What follows lives for one command at most.
	headers amqp.Table
	key     queue.Key
	read    bool // headers is set
	hashed  bool // key is set
	moved   bool // it is a dead letter, or was redriven
	marked  bool // it says already how to deliver it to an MQTT client

	mustRoute bool // it is mandatory, or a dead letter that waits
	refusable bool // it is a plain publish, whose sender can be told
	hasRoom   bool // its queues have been asked, and none may refuse it now
}

func (ch *channel) stage(chunk command.Extent) *amqp.Error {
	if uint64(ch.StagedBytes)+uint64(chunk.Length) > math.MaxInt32 {
		return amqp.ChannelError(amqp.PreconditionFailed, "message size is larger than %d", math.MaxInt32)
	}
	ch.Staged = append(ch.Staged, chunk)
	ch.StagedBytes += chunk.Length
	return nil
}

func (m *Machine) publish(ch *channel, flags command.PublishFlags, stored []byte, at command.Extent) *amqp.Error {
	var envelope command.Envelope
	var properties amqp.Properties
	if err := envelope.Parse(stored); err != nil {
		return malformed(err)
	}
	if envelope.Sections != nil && !m.has(amqp10Messages) {
		return malformed(wire.ErrMalformed)
	}
	if err := properties.Parse(envelope.Properties); err != nil {
		return malformed(err)
	}
	if ch.Reinstating.Queue != 0 {
		m.publishReinstated(ch, storedMessage{envelope: envelope, properties: properties}, at)
		return nil
	}
	a := arrival{Priority: properties.Priority, Message: command.Message{Extent: at, BodyBytes: ch.StagedBytes + uint32(len(envelope.Body))}}
	a.headers, a.read = properties.Headers, true
	if ch.Forwarding.Queue != "" {
		return m.publishToQueue(ch, &a, &properties, &envelope)
	}
	x, err := m.publishTarget(ch, &envelope)
	if err != nil {
		return err
	}
	a.TTL, err = m.checkProperties(ch, &properties)
	if err != nil {
		return err
	}
	hasBCC, err := m.router.address(envelope.RoutingKey, properties.Headers)
	if err != nil {
		return err
	}
	if hasBCC || len(ch.Staged) > 0 {
		a.Message.Overlay = (&command.Changes{Chunks: ch.Staged, HideBCC: hasBCC}).Overlay()
	}
	m.router.message.Properties = envelope.Properties
	queues := m.route(x, &a, nil)
	if limit := ch.limits().FanOut; m.copies(queues) > limit {
		return amqp.ChannelError(amqp.PreconditionFailed,
			"a message to %s would reach %d queues, more than the maximum (%d)", x.describe(), m.copies(queues), limit)
	}
	if m.publishMustWait(ch, queues) {
		return nil
	}
	ch.Staged, ch.StagedBytes = nil, 0
	if ch.Forwarding.Claim != 0 {
		if isNew, err := m.admitForwarded(ch, x, &a, queues); !isNew {
			return err
		}
	}
	m.count(ch, nil, command.Published)
	x.countPublish(len(queues))
	if m.unroutable(queues) {
		x.sampleUnroutable(m.state.Wall, envelope.RoutingKey, properties.Headers)
		if m.isItemized(flags) {
			m.count(ch, nil, command.Returned)
			m.notePublish(ch, x, &a, queues, true)
			return errNoRoute
		}
	}
	if ch.mqtt != nil {
		m.distributeMQTT(ch, x, &a, queues)
		return nil
	}
	mandatory := flags&command.Mandatory != 0
	if ch.Transactional {
		return m.holdPublish(ch, x, &a, mandatory, queues)
	}
	a.refusable = ch.Forwarding.Claim == 0
	returned := mandatory && m.unroutable(queues)
	switch taken := m.distribute(ch, x, &a, mandatory, queues); {
	case !ch.Confirms:
	case !taken:
		m.refuse(ch)
		return ch.afterRefusal()
	case returned:
		m.confirm(ch)
		return ch.afterRefusal()
	default:
		m.confirm(ch)
	}
	return nil
}

// publishMustWait sets the outcome of a publish that is to be run again later.
func (m *Machine) publishMustWait(ch *channel, queues []*queueState) bool {
	switch {
	case !m.hasMemoryFor(queues, publishCopiesWhileShort):
		m.outcome = awaitsMemory
	case !m.takeRate(ch.connection.vhost):
		m.outcome = awaitsRate
	}
	return m.outcome != finished
}

// publishTarget finds the exchange and checks that the user may publish to it.
func (m *Machine) publishTarget(ch *channel, e *command.Envelope) (*exchange, *amqp.Error) {
	target, conn := &ch.target, ch.connection
	if target.exchange == nil || target.revision != m.revision || target.exchange.Name != string(e.Exchange) {
		name := string(e.Exchange)
		if err := conn.allow(write, "exchange", name); err != nil {
			return nil, err
		}
		x := conn.vhost.exchanges.get(name)
		if x == nil {
			return nil, conn.vhost.notFound("exchange", name)
		}
		if x.Internal {
			return nil, amqp.ChannelError(amqp.AccessRefused, "cannot publish to internal %s", x.describe())
		}
		target.exchange, target.keys, target.revision = x, conn.allowedKeys(write, x), m.revision
	}
	return target.exchange, conn.allowKey(target.keys, write, target.exchange.Name, e.RoutingKey)
}

// checkProperties returns the message's own time to live.
func (m *Machine) checkProperties(ch *channel, p *amqp.Properties) (command.Millis, *amqp.Error) {
	if p.Flags&amqp.HasUserID != 0 {
		if err := m.checkUserID(ch.connection, p.UserID); err != nil {
			return 0, err
		}
	}
	if string(p.ReplyTo) == command.ReplyTo {
		return 0, amqp.ChannelError(amqp.PreconditionFailed, "fast reply consumer does not exist")
	}
	return timeToLive(p)
}

func timeToLive(p *amqp.Properties) (command.Millis, *amqp.Error) {
	if p.Flags&amqp.HasExpiration == 0 {
		return queue.Unlimited, nil
	}
	ttl, err := strconv.ParseInt(string(p.Expiration), 10, 64)
	if err != nil || ttl < 0 || ttl > queue.MaxSpanMillis {
		return 0, amqp.ChannelError(amqp.PreconditionFailed,
			"invalid expiration '%s': expected whole milliseconds from 0 to %d", string(p.Expiration), queue.MaxSpanMillis)
	}
	return command.Millis(ttl), nil
}

// distribute offers a client's message to its queues, and tells whether
// all took it. The exchange is nil if it has been deleted since the publish.
func (m *Machine) distribute(ch *channel, x *exchange, a *arrival, mandatory bool, queues []*queueState) bool {
	a.mustRoute = mandatory || ch.Forwarding.MustRoute
	switch {
	case !m.unroutable(queues):
	case mandatory:
		m.count(ch, nil, command.Returned)
		if effect := m.emit(ch.at, command.Return); effect != nil {
			effect.Message = a.Message
		}
	default:
		m.count(ch, nil, command.DroppedUnroutable)
		if x != nil {
			m.dropFromExchange(x, command.DropUnroutable, 1)
		} else {
			m.dropFromVHost(ch.connection.vhost, command.DropUnroutable, 1)
		}
	}
	ch.connection.countTraffic(command.Classic, command.Routed, uint64(len(queues)))
	if ch.Confirms {
		ch.at.epoch.Counts.PublishedToConfirm++
		if counts := ch.connection.protocolCounts(); counts != nil {
			counts.PublishedToConfirm++
		}
	}
	m.notePublish(ch, x, a, queues, mandatory)
	return m.place(a, queues)
}

// notePublish tells those who follow messages of one that has just been routed.
func (m *Machine) notePublish(ch *channel, x *exchange, a *arrival, queues []*queueState, returnable bool) {
	m.countInflow(inflowOrigin{exchange: x, connection: ch.connection}, queues)
	if v := ch.connection.vhost; v.Tracing {
		m.copyToFirehose(traceCopy{vhost: v, channel: ch, message: a.Message, routed: queues})
	}
	if m.isTapped() {
		m.tapPublish(ch, a, queues, returnable)
	}
}
