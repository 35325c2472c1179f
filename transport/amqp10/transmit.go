package amqp10

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
	"github.com/warren-broker/warren/transport/amqp10/filter"
)

// transmission cuts one message into transfer frames. It can stop between two
// frames, and go on later if it is given the message again from its start.
type transmission struct {
	link         *link
	id           uint32
	head, footer []byte // what comes before and after the body
	payloadMax   uint64 // of one frame
	total, sent  uint64

	frameLeft uint64 // bytes that the open frame still needs
	skip      uint64 // bytes that are given again
	stopped   bool
}

func (c *codec) begin(l *link, head []byte, bodyBytes uint64, footer []byte) transmission {
	t := transmission{
		link: l, id: l.session.nextDeliveryID, head: head, footer: footer,
		payloadMax: uint64(c.peerFrameMax - proto.MaxTransferOverhead), total: uint64(len(head)+len(footer)) + bodyBytes,
	}
	l.session.nextDeliveryID++
	if l.metered {
		l.meter.count++
		l.meter.credit--
	}
	return t
}

func (t *transmission) write(out *transport.Output, data []byte) {
	skipped := min(t.skip, uint64(len(data)))
	data = data[skipped:]
	t.skip -= skipped
	for len(data) > 0 && (t.frameLeft > 0 || t.startFrame(out)) {
		n := min(t.frameLeft, uint64(len(data)))
		out.Bytes = append(out.Bytes, data[:n]...)
		data = data[n:]
		t.frameLeft -= n
		t.sent += n
	}
}

func (t *transmission) startFrame(out *transport.Output) bool {
	s := t.link.session
	t.stopped = t.stopped || t.sent > 0 && !s.hasWindow()
	if t.stopped {
		return false
	}
	t.frameLeft = min(t.total-t.sent, t.payloadMax)
	var tag [4]byte
	binary.BigEndian.PutUint32(tag[:], t.id)
	transfer := proto.Transfer{
		Handle: t.link.handle, DeliveryID: proto.Some(t.id), Tag: tag[:],
		Settled: t.link.sendsSettled, More: t.sent+t.frameLeft < t.total,
	}
	s.sent.Add(1)
	out.Bytes = transfer.AppendFrame(out.Bytes, s.channel, int(t.frameLeft))
	return true
}

// finish writes the footer, and tells whether all is written. If not, the link keeps what it needs to go on.
func (t *transmission) finish(out *transport.Output) (done bool) {
	t.write(out, t.footer)
	l := t.link
	if !t.stopped {
		l.partial = nil
		return true
	}
	kept := *t
	if l.partial == nil {
		kept.head, kept.footer = bytes.Clone(t.head), bytes.Clone(t.footer)
	}
	kept.skip, kept.stopped = t.sent, false
	l.partial = &kept
	return false
}

func (c *codec) transmitReply(out *transport.Output, l *link, reply []byte) (done bool, err error) {
	var t transmission
	if l.partial != nil {
		t = *l.partial
	} else {
		t = c.begin(l, reply, 0, nil)
	}
	t.write(out, t.head)
	return t.finish(out), nil
}

func (c *codec) transmitDelivery(out *transport.Output, l *link, e *session.Event, m *session.Message) (done bool, err error) {
	var t transmission
	var part []byte // of the body, that has been read already
	if l.partial != nil {
		t = *l.partial
		t.write(out, t.head)
		t.skip = m.Skip(t.skip)
	} else {
		var wanted bool
		part, wanted, err = c.prepare(l, e, m)
		if err != nil || !wanted {
			c.conn.Session.Done(e)
			return true, err
		}
		if size := uint64(len(c.head)+len(c.footer)) + m.BodyBytes; l.maxMessageBytes != 0 && size > l.maxMessageBytes {
			c.conn.Session.TakeBack(e)
			l.writeDetach(out, proto.Errorf(proto.MessageSizeExceeded,
				"the next message has %d bytes, more than the link's max-message-size (%d)", size, l.maxMessageBytes))
			return true, nil
		}
		t = c.begin(l, c.head, m.BodyBytes, c.footer)
		if !e.NoAck {
			l.session.track(t.id, unsettled{link: l, tag: command.DeliveryTag(e.Tag)})
		}
		t.write(out, t.head)
	}
	t.write(out, part)
	for !t.stopped && m.HasPart() {
		part, err = m.NextPart()
		if err != nil {
			return false, err
		}
		t.write(out, part)
		if err := out.FlushIfFull(); err != nil {
			return false, err
		}
	}
	if !t.finish(out) {
		return false, nil
	}
	c.conn.Session.Done(e)
	return true, out.FlushIfFull()
}

// prepare fills the codec's head and footer, if the link's filters want the
// message. It may have to read the first part of the body.
func (c *codec) prepare(l *link, e *session.Event, m *session.Message) (part []byte, wanted bool, err error) {
	additions := e.Additions()
	d := proto.Delivery{
		Exchange: m.Exchange, RoutingKey: m.RoutingKey, Changes: additions.Overlay.Changes(), Added: additions.Headers, Returns: e.Count,
	}
	if err := d.Properties.Parse(m.Properties); err != nil {
		return nil, false, amqp.ConnectionError(amqp.InternalError, "cannot read a message: %v", err)
	}
	if m.Sections != nil {
		d.Original.ParseStored(m.Sections)
		d.HasOriginal = true
	}
	c.head, c.footer = d.AppendHead(c.head[:0]), append(c.footer[:0], d.Original.Footer...)
	if len(l.filters) > 0 && !filter.Match(l.filters, c.head, time.Now().UnixMilli()) {
		return nil, false, nil
	}
	if d.HasOriginal {
		c.head = append(c.head, d.Original.BodyPrefix...)
		return nil, true, nil
	}
	if d.ClaimsEncodedBody() && m.HasPart() {
		part, err = m.NextPart()
		if err != nil || proto.IsEncodedBody(part, !m.HasPart()) {
			return part, true, err
		}
	}
	c.head = proto.AppendDataPrefix(c.head, m.BodyBytes)
	return part, true, nil
}
