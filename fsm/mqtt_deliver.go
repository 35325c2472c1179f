package fsm

import (
	"math"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/queue"
)

// mqttFlight is a delivery with QoS 1 or 2 that is not complete. The session
// holds it, and not the channel, as it keeps its packet identifier through a reconnect.
type mqttFlight struct {
	command.MQTTDelivery
	Item     queue.Item          `cbor:",omitzero"`
	Queue    uint64              `cbor:",omitzero"`
	Tag      command.DeliveryTag `cbor:",omitzero"` // on the present channel; 0 until it is sent there
	Resent   bool                `cbor:",omitzero"`
	Released bool                `cbor:",omitzero"` // its PUBREC has come, and the message is gone
}

// markHeader is where an item's overlay says how to deliver it. The commonest case in each queue needs none.
const markHeader = "x-mqtt-delivery"

// plainMarks are the overlays that hold only a QoS.
var plainMarks = [3]command.Overlay{
	withMark("", &command.MQTTDelivery{QoS: 0}), withMark("", &command.MQTTDelivery{QoS: 1}), withMark("", &command.MQTTDelivery{QoS: 2}),
}

func withMark(overlay command.Overlay, mark *command.MQTTDelivery) command.Overlay {
	changes := overlay.Changes()
	changes.SetHeader(markHeader, amqp.Value{Kind: amqp.KindBytes, Data: []byte(mark.Encode())})
	return changes.Overlay()
}

func (r *mqttQueue) unmarkedQoS() uint8 {
	if r.isShared() {
		return 1
	}
	return uint8(r.Reliable)
}

func marked(q *queueState, message command.Message, mark *command.MQTTDelivery) command.Message {
	switch {
	case message.Overlay != "" || mark.Retain || len(mark.SubscriptionIDs) > 0:
		message.Overlay = withMark(message.Overlay, mark)
	case mark.QoS != q.MQTT.unmarkedQoS():
		message.Overlay = plainMarks[mark.QoS]
	}
	return message
}

func markOf(q *queueState, overlay command.Overlay) command.MQTTDelivery {
	if overlay != "" {
		if qos := slices.Index(plainMarks[:], overlay); qos >= 0 {
			return command.MQTTDelivery{QoS: uint8(qos)}
		}
		if value, given := overlay.Changes().Headers.Get(markHeader); given {
			return command.ParseMQTTDelivery(string(value.Data))
		}
	}
	return command.MQTTDelivery{QoS: q.MQTT.unmarkedQoS()}
}

// deliverMQTT is deliver for a session's channel and one of MQTT's queues.
func (m *Machine) deliverMQTT(c *consumer, item *queue.Item) {
	ch, q, s := c.channel, c.queue, c.channel.mqtt
	d := markOf(q, item.Message.Overlay)
	if i, isShared := s.findShare(q.ID); isShared {
		share := &s.Shares[i]
		d.QoS, d.Retain = min(d.QoS, share.Options.QoS()), d.Retain && share.Options.Has(mqtt.RetainAsPublished)
		if share.ID != 0 {
			d.SubscriptionIDs = []uint32{share.ID}
		}
	}
	if d.QoS == 0 || c.NoAck {
		d.QoS = 0
		m.count(ch, q, command.DeliveredNoAck)
		m.hold(ch, q, c, item, true)
		m.emitMQTT(ch, item, d, false)
		return
	}
	m.charge(workPerDelivery)
	m.count(ch, q, command.Delivered)
	q.keyGoesOut(item.Number)
	ch.LastTag++
	ch.prefetched++
	d.PacketID = s.nextPacketID()
	s.InFlight = append(s.InFlight, mqttFlight{MQTTDelivery: d, Item: *item, Queue: q.ID, Tag: ch.LastTag})
	q.countInFlight(item, 1)
	m.traceFlight(ch, q, item, false)
	m.emitMQTT(ch, item, d, false)
}

// traceFlight tells those who follow messages of a delivery, as hold does for all others.
func (m *Machine) traceFlight(ch *channel, q *queueState, item *queue.Item, again bool) {
	if q.deleted {
		return
	}
	if q.vhost.Tracing {
		m.copyToFirehose(traceCopy{vhost: q.vhost, channel: ch, message: item.Message, queue: q, redelivered: again})
	}
	if m.isTapped() {
		note := ""
		if again {
			note = deliveryNote(1, false)
		}
		m.tapDelivery(command.StepDeliver, ch, q, ch.consumers[q.Name], item.Message, note)
	}
}

func (m *Machine) emitMQTT(ch *channel, item *queue.Item, d command.MQTTDelivery, again bool) {
	effect := m.emit(ch.at, command.Deliver)
	if effect == nil {
		return
	}
	d.ExpirySeconds = secondsLeft(item, m.state.Now)
	effect.Name, effect.Tag, effect.Message = d.Encode(), uint64(ch.LastTag), item.Message
	effect.Redelivered, effect.NoAck = again, d.QoS == 0
	if slices.Contains(plainMarks[:], item.Message.Overlay) {
		effect.Message.Overlay = "" // which spares the node a merge
	}
}

func (q *queueState) countInFlight(item *queue.Item, sign int) {
	q.touch()
	q.unacked += sign
	q.unackedBytes += int64(sign) * int64(item.Message.BodyBytes)
	q.unackedEnvelopeBytes += int64(sign) * queue.EnvelopeBytes(&item.Message)
}

// nextPacketID takes the next identifier that is not in flight.
func (s *mqttSession) nextPacketID() uint16 {
	for {
		s.LastPacketID = s.LastPacketID%math.MaxUint16 + 1
		if s.freeIDs == 0 {
			s.freeIDs = math.MaxUint16
			for i := range s.InFlight {
				ahead := (int(s.InFlight[i].PacketID) - int(s.LastPacketID) + math.MaxUint16) % math.MaxUint16
				s.freeIDs = min(s.freeIDs, ahead)
			}
		}
		if s.freeIDs > 0 {
			s.freeIDs--
			return s.LastPacketID
		}
	}
}

// queueOf stands a deleted queue in for one that is gone.
func (s *mqttSession) queueOf(f *mqttFlight) *queueState {
	if q := s.vhost.queuesByID[f.Queue]; q != nil {
		return q
	}
	return &queueState{deleted: true}
}

// land takes the message out of a flight, and returns its queue.
func (m *Machine) land(s *mqttSession, f *mqttFlight) *queueState {
	q := s.queueOf(f)
	q.countInFlight(&f.Item, -1)
	if f.Tag == 0 {
		s.unsent--
	}
	if q.HandingOver && q.unacked == 0 {
		q.HandingOver = false
		m.activate(q, q.active)
	}
	return q
}

func (m *Machine) acknowledge(s *mqttSession, c command.MQTTAcknowledge) *command.MQTTReply {
	var acks []mqtt.Ack
	for _, id := range c.PacketIDs {
		switch {
		case c.Type == mqtt.PUBREL:
			acks = append(acks, s.releaseReceived(id))
		case id == 0:
			m.dropFromVHost(s.vhost, command.DropRejected, 1)
		case c.Type == mqtt.PUBREC && !c.Refused:
			acks = append(acks, m.takePubrec(s, id))
		default:
			m.completeFlight(s, id, c)
		}
	}
	if acks == nil {
		return nil
	}
	return &command.MQTTReply{Acks: acks}
}

// findFlight is quick for a client that acknowledges in order, as the standard demands.
func (m *Machine) findFlight(s *mqttSession, id uint16) (int, *mqttFlight) {
	for i := range s.InFlight {
		if s.InFlight[i].PacketID == id {
			m.charge(workPerDelivery + i/64)
			return i, &s.InFlight[i]
		}
	}
	m.charge(workPerDelivery + len(s.InFlight)/64)
	return 0, nil
}

func (m *Machine) takePubrec(s *mqttSession, id uint16) mqtt.Ack {
	_, f := m.findFlight(s, id)
	if f == nil || f.QoS != 2 {
		return mqtt.Ack{Type: mqtt.PUBREL, PacketID: id, Reason: mqtt.PacketIDNotFound}
	}
	if !f.Released {
		m.concludeFlight(s, f, false)
		*f = mqttFlight{MQTTDelivery: command.MQTTDelivery{PacketID: id, QoS: 2}, Released: true}
	}
	return mqtt.Ack{Type: mqtt.PUBREL, PacketID: id}
}

// completeFlight takes a PUBACK, a PUBCOMP or a refusal. It ignores one that does not fit the flight.
func (m *Machine) completeFlight(s *mqttSession, id uint16, c command.MQTTAcknowledge) {
	i, f := m.findFlight(s, id)
	switch {
	case f == nil, f.Released != (c.Type == mqtt.PUBCOMP), f.QoS == 2 && !f.Released && !c.Refused:
		return
	case !f.Released:
		m.concludeFlight(s, f, c.Refused)
	}
	s.owner.prefetched--
	copy(s.InFlight[1:], s.InFlight[:i])
	s.InFlight[0] = mqttFlight{}
	s.InFlight = s.InFlight[1:]
	if len(s.InFlight) == 0 {
		s.InFlight = nil // an idle client holds nothing
	}
}

func (m *Machine) concludeFlight(s *mqttSession, f *mqttFlight, refused bool) {
	switch q := m.land(s, f); {
	case !refused:
		m.count(s.owner, q, command.Acked)
		c := s.owner.consumers[q.Name]
		if c != nil {
			c.acks.Add(m.state.Wall, 1)
		}
		if m.isTapped() && !q.deleted {
			m.tapDelivery(command.StepAck, s.owner, q, c, f.Item.Message, "")
		}
		q.freeDeliveredKey(f.Item.Number)
	case q.deleted:
		m.dropFromQueue(q, command.DropRejected, 1)
	default:
		m.condemn(q, &f.Item, queue.Rejected)
		m.reserveForDeadLetter(q)
		m.wake(q)
	}
}

// resend sends what was in flight when the client left, as far as its Receive
// Maximum allows. New messages wait meanwhile, since all flights count as prefetched.
func (m *Machine) resend(s *mqttSession) {
	ch := s.owner
	for i := 0; s.unsent > 0 && len(s.InFlight)-s.unsent < int(ch.GlobalPrefetch); i++ {
		f := &s.InFlight[i]
		if f.Tag != 0 || f.Released {
			continue
		}
		ch.LastTag++
		s.unsent--
		f.Tag, f.Resent = ch.LastTag, true
		q := s.queueOf(f)
		m.count(ch, q, command.Redelivered)
		m.traceFlight(ch, q, &f.Item, true)
		m.emitMQTT(ch, &f.Item, f.MQTTDelivery, true)
	}
}

func (s *mqttSession) unfinishedReleases() (acks []mqtt.Ack) {
	for i := range s.InFlight {
		if f := &s.InFlight[i]; f.Released {
			acks = append(acks, mqtt.Ack{Type: mqtt.PUBREL, PacketID: f.PacketID})
		}
	}
	return acks
}

// suspendDeliveries keeps for the client's return what it may have seen. The rest
// goes back to its queue, and so does what another member of a share can take.
func (m *Machine) suspendDeliveries(s *mqttSession, ch *channel, written command.DeliveryTag) {
	for e := range ch.unwritten.Through(written) { // QoS 0 is never sent twice
		e.Delivery.queue.freeDeliveredKey(e.Delivery.item.Number)
		ch.unwritten.Remove(e)
	}
	m.charge(workPerReturn * len(s.InFlight))
	var kept []mqttFlight
	for _, f := range s.InFlight {
		switch role := s.queueOf(&f).MQTT; {
		case f.Released || f.Tag == 0:
			kept = append(kept, f)
		case f.Tag > written && !f.Resent:
			m.putBack(m.land(s, &f), &f.Item)
		case f.QoS == 1 && role != nil && role.Members > 1:
			m.requeue(m.land(s, &f), &f.Item, queue.Failed)
		default:
			f.Tag = 0
			s.unsent++
			kept = append(kept, f)
		}
	}
	s.InFlight = kept
}

// abandonDeliveries is for a session that ends. The standard lets no other client have a message with QoS 2 that this one may have.
func (m *Machine) abandonDeliveries(s *mqttSession) {
	for i := range s.InFlight {
		f := &s.InFlight[i]
		if f.Released {
			continue
		}
		q := m.land(s, f)
		if f.QoS == 1 && !q.deleted && q.MQTT.isShared() {
			m.requeue(q, &f.Item, queue.Failed)
			continue
		}
		q.freeDeliveredKey(f.Item.Number)
		m.dropFromVHost(s.vhost, command.DropDeleted, 1)
	}
	s.InFlight = nil
}

func (s *mqttSession) heldMessages() (messages int) {
	for i := range s.InFlight {
		if !s.InFlight[i].Released {
			messages++
		}
	}
	return messages
}
