package amqp10

import (
	"sync/atomic"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// linkCredit is the most messages that a publisher may have on their way into the log.
const linkCredit = 4096

const publishFlags = command.Mandatory | command.Itemized

// contentHeaderBytes is what a frame of AMQP 0-9-1 adds to a message's properties.
var contentHeaderBytes = len(amqp.AppendContentHeader(nil, 0, 0, nil))

// incoming is the part of a link on which the client sends.
type incoming struct {
	target        address
	anonymous     bool // each message names its address
	settlesSecond bool
	publishes     publishes

	// Delivery counts, which wrap round.
	received  atomic.Uint32 // by the reader
	creditEnd atomic.Uint32 // by the writer
	finished  uint32        // the writer's own: those that have had their answer
	window    uint32        // the writer's own: how many may await theirs

	// The reader's own: the delivery that has begun.
	receiving bool
	current   arrival
	parts     []byte
	staging   *staging
}

// arrival is what a delivery's transfers say about it.
type arrival struct {
	id          uint32
	format      uint32
	settled     bool
	transaction string // its id, if there is one
}

func (c *codec) attachTarget(l *link, request, answer *proto.Attach) error {
	l.settlesSecond = request.ReceiverMode == proto.SettleSecond
	l.finished = request.InitialDeliveryCount
	l.received.Store(l.finished)
	answer.MaxMessageBytes = uint64(c.conn.Config.MaxMessageBytes)
	if kind, _ := request.Target.Type(); kind == proto.CoordinatorType {
		l.node, answer.Target = coordinatorNode, coordinator
		return nil
	}
	var target proto.Terminus
	if err := target.Parse(request.Target, proto.TargetType); err != nil {
		return err
	}
	if target.Address == managementAddress {
		l.node, answer.Properties = managementNode, paired
		return nil
	}
	if target.Dynamic {
		if err := c.declareOwned(l); err != nil {
			return err
		}
		target.Address = proto.QueueAddress(l.owned)
		answer.Target = target.Value()
	}
	if err := c.openConfirming(l); err != nil {
		return err
	}
	l.anonymous = target.Address == ""
	if l.anonymous {
		return nil
	}
	return c.checkTarget(l, &target)
}

func (c *codec) openConfirming(l *link) error {
	c.openChannel(l)
	return l.channel.Request(command.SelectConfirms{}, true)
}

func (c *codec) checkTarget(l *link, target *proto.Terminus) error {
	to, refusal := parseAddress([]byte(target.Address))
	if refusal != nil {
		return refusal
	}
	l.target = to
	check := command.CheckTarget{Exchange: string(to.exchange)}
	if to.isQueue {
		check.Queue = string(to.key)
	}
	if to.declares {
		if err := c.declareIfMissing(check.Queue, target); err != nil {
			return err
		}
	}
	_, err := l.channel.Call(check)
	return err
}

func (c *codec) handleTransfer(s *amqpSession, frame *proto.Frame) error {
	var t proto.Transfer
	if err := t.Parse(frame.Fields); err != nil {
		return err
	}
	s.incoming.take(len(frame.Payload))
	c.renewWindow(s)
	l := s.links[t.Handle]
	switch {
	case l == nil:
		return c.endForHandle(s, t.Handle)
	case l.role == proto.Sender:
		return proto.Errorf(proto.IllegalState, "a transfer came on handle %d, on which the client receives", t.Handle)
	case l.closed || l.detached.Load():
		c.doom(transactionOf(t.State), errLinkEnded)
		return nil
	}
	if refusal := l.noteTransfer(&t); refusal != nil {
		c.doom(transactionOf(t.State), refusal)
		return c.failLink(l, refusal)
	}
	switch {
	case t.Aborted:
		c.answer(l, arrival{settled: true}, proto.Value{}) // which frees its credit
		return c.abandon(l)
	case t.More || l.parts != nil:
		return c.takePart(l, frame.Payload, t.More)
	default:
		l.receiving = false
		return c.receive(l, l.current, frame.Payload)
	}
}

// takePart gathers a message of several transfers in memory, until it is large enough to be staged.
func (c *codec) takePart(l *link, part []byte, more bool) error {
	if refusal := c.addPart(l, part); refusal != nil {
		return c.failLink(l, refusal)
	}
	if l.staging != nil || more && c.mayStage(l) {
		if err := c.stageParts(l); err != nil || l.closed || more {
			return err
		}
		return c.finishStaging(l)
	}
	if more {
		return nil
	}
	payload := l.parts
	l.receiving = false
	c.dropParts(l)
	return c.receive(l, l.current, payload)
}

// noteTransfer starts a delivery, or checks that a transfer continues the one that has begun.
func (l *link) noteTransfer(t *proto.Transfer) *proto.Error {
	switch {
	case l.receiving && t.DeliveryID.Or(l.current.id) != l.current.id:
		return proto.Errorf(proto.InvalidField, "delivery %d began before delivery %d was finished", t.DeliveryID.Value, l.current.id)
	case l.receiving:
	case !t.DeliveryID.Set:
		return proto.Errorf(proto.InvalidField, "the first transfer of a delivery has no delivery-id")
	case t.Resume:
		return proto.Errorf(proto.NotImplemented, "deliveries cannot be resumed: send the message again")
	case l.received.Load() == l.creditEnd.Load():
		return proto.Errorf(proto.TransferLimitExceeded, "the link has no credit")
	default:
		l.received.Add(1)
		l.receiving, l.current = true, arrival{id: t.DeliveryID.Value, format: t.Format}
	}
	l.current.settled = l.current.settled || t.Settled
	if !t.State.IsNull() {
		l.current.transaction = transactionOf(t.State)
	}
	return nil
}

func (c *codec) addPart(l *link, part []byte) *proto.Error {
	// The limit is on the body, and the other sections have one of their own.
	if limit := c.conn.Config.MaxMessageBytes; int64(len(l.parts)+len(part)) > limit+session.MaxCommandBytes {
		return tooLarge(limit)
	}
	if refusal := c.buffer(len(part)); refusal != nil {
		return refusal
	}
	l.parts = append(l.parts, part...)
	return nil
}

func tooLarge(limit int64) *proto.Error {
	return proto.Errorf(proto.MessageSizeExceeded, "the message is larger than the maximum (%d bytes)", limit)
}

// buffer counts bytes against the connection's limit, which has room for one message of any size.
func (c *codec) buffer(bytes int) *proto.Error {
	limit := c.conn.Config.MaxMessageBytes + int64(c.conn.Config.Bounds.AssemblyBytes)
	if c.bufferedBytes+int64(bytes) > limit {
		return proto.Errorf(proto.ResourceLimitExceeded,
			"the connection's messages that are unfinished, or wait for an alarm to clear, are larger than %d bytes in all", limit)
	}
	c.unbuffer(-bytes)
	return nil
}

func (c *codec) unbuffer(bytes int) {
	c.bufferedBytes -= int64(bytes)
	c.conn.Session.SetGathered(c.bufferedBytes)
}

func (c *codec) dropParts(l *link) {
	if l.receiving {
		c.doom(l.current.transaction, errLinkEnded)
	}
	if l.staging != nil {
		c.unbuffer(len(l.staging.head))
	}
	c.unbuffer(len(l.parts))
	l.parts, l.staging = nil, nil
}

// receive takes a whole message.
func (c *codec) receive(l *link, a arrival, payload []byte) error {
	if c.mustHold(l) {
		return c.hold(l, a, payload)
	}
	if a.format != 0 {
		return c.reject(l, a, proto.Errorf(proto.NotImplemented, "message-format %d is not supported", a.format))
	}
	var m proto.Message
	if refusal := m.Parse(payload); refusal != nil {
		return c.reject(l, a, refusal)
	}
	switch limit := c.conn.Config.MaxMessageBytes; {
	case int64(len(m.Body)) > limit:
		c.doom(a.transaction, tooLarge(limit))
		return c.failLink(l, tooLarge(limit))
	case len(payload)-len(m.Body) > session.MaxCommandBytes:
		return c.reject(l, a, errSectionsTooLarge)
	case l.node == managementNode:
		return c.manage(l, a, m)
	case l.node == coordinatorNode && c.held.hasWorkOf(m.BodyValue()):
		return c.hold(l, a, payload)
	case l.node == coordinatorNode:
		return c.coordinate(l, a, m.BodyValue())
	}
	if refusal := c.publish(l, a, &m); refusal != nil {
		return c.reject(l, a, refusal)
	}
	return nil
}

func (c *codec) publish(l *link, a arrival, m *proto.Message) *proto.Error {
	to, refusal := l.addressOf(m)
	if refusal != nil {
		return refusal
	}
	properties, refusal := c.convert(m)
	if refusal != nil {
		return refusal
	}
	channel, awaiting := l.channel, &l.publishes
	if a.transaction != "" {
		t := c.transactions[a.transaction]
		if t == nil {
			return errUnknownTransaction
		}
		channel, awaiting = t.channel, &t.publishes
	}
	c.stored = m.AppendStored(c.stored[:0])
	envelope := command.Envelope{Exchange: to.exchange, RoutingKey: to.key, Properties: properties, Sections: c.stored, Body: m.Body}
	if refusal := awaiting.add(l, a); refusal != nil {
		return refusal
	}
	if err := channel.Publish(publishFlags, envelope); err != nil {
		awaiting.takeBack()
		return errorFor(err)
	}
	return nil
}

// convert refuses properties that no consumer of AMQP 0-9-1 could be sent. It
// would close its connection, and the message would come back for the next.
func (c *codec) convert(m *proto.Message) (properties []byte, refusal *proto.Error) {
	properties, refusal = c.converter.Convert(m)
	if limit := int(c.conn.Config.FrameMax); len(properties)+contentHeaderBytes > limit {
		return nil, proto.Errorf(proto.ResourceLimitExceeded,
			"in AMQP 0-9-1 the properties and annotations would need a larger frame than frame-max (%d)", limit)
	}
	return properties, refusal
}

func (l *link) addressOf(m *proto.Message) (to address, refusal *proto.Error) {
	to = l.target
	if l.anonymous {
		text, _ := proto.Content(m.Properties).At(proto.ToField).Bytes()
		if len(text) == 0 {
			return to, proto.Errorf(proto.PreconditionFailed, "a link without a target needs an address in each message's property 'to'")
		}
		to, refusal = parseAddress(text)
	}
	if to.keyInSubject {
		to.key, _ = proto.Content(m.Properties).At(proto.SubjectField).Bytes()
	}
	return to, refusal
}
