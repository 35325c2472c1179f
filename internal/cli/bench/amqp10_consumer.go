package bench

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/warren-broker/warren/internal/amqp10"
)

// plentyOfCredit stands for a prefetch without a limit.
const plentyOfCredit = 1 << 20

// consumer10 has a link of AMQP 1.0 for each of its queues. Its credit is the prefetch.
type consumer10 struct {
	*run
	conn  *conn10
	links []link10 // by handle

	// The reader's own.
	nextIncomingID uint32
	receipts       []receipt
	answers        []byte
	accepted       amqp10.Disposition // a range that is not in answers yet, if it has a State

	mu      sync.Mutex
	closing bool // nothing may follow the close
}

type link10 struct {
	queue          int
	count, granted uint32 // the delivery count, now and at the last grant
	id             uint32 // of the delivery that has begun
	parts          []byte
}

func (r *run) openConsumer10(dialing, alive context.Context, id int) (receiver, error) {
	conn, err := r.dial10(dialing, alive, r.config.Publishers+id, fmt.Sprint("warren bench consumer ", id))
	if err != nil {
		return nil, err
	}
	c := &consumer10{run: r, conn: conn, nextIncomingID: conn.begin.NextOutgoingID}
	for queue := id % r.config.Queues; queue < r.config.Queues; queue += r.config.Consumers {
		if err := c.attach(queue); err != nil {
			return nil, err
		}
	}
	if r.config.FillThenDrain {
		return c, nil
	}
	return c, c.subscribe(true)
}

func (c *consumer10) attach(queue int) error {
	handle := uint32(len(c.links))
	if limit := c.conn.begin.HandleMax; handle > limit {
		return fmt.Errorf("the broker allows a consumer %d queues, so give more --consumers", limit+1)
	}
	source := amqp10.Terminus{Type: amqp10.SourceType, Address: amqp10.QueueAddress(c.topology.queue(queue))}
	target := amqp10.Terminus{Type: amqp10.TargetType}
	attach := amqp10.Attach{
		Name: strconv.Itoa(queue), Handle: handle, Role: amqp10.Receiver, SenderMode: amqp10.SendUnsettled,
		Source: source.Value(), Target: target.Value(),
	}
	if err := c.conn.Write(attach.AppendFrame(nil, 0)); err != nil {
		return err
	}
	if err := c.conn.read(amqp10.AttachType, &attach); err != nil {
		return err
	}
	if attach.Handle != handle {
		return fmt.Errorf("the broker answered handle %d with handle %d", handle, attach.Handle)
	}
	c.links = append(c.links, link10{queue: queue, count: attach.InitialDeliveryCount, granted: attach.InitialDeliveryCount})
	return nil
}

func (c *consumer10) credit() uint32 { return uint32(cmp.Or(c.config.Prefetch, plentyOfCredit)) }

// subscribe gives the links their first credit. Until then the reader gets nothing.
func (c *consumer10) subscribe(bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var frames []byte
	for handle := range c.links {
		frames = c.appendGrant(frames, uint32(handle))
	}
	return c.conn.Write(frames)
}

func (c *consumer10) appendGrant(dst []byte, handle uint32) []byte {
	l := &c.links[handle]
	l.granted = l.count
	flow := amqp10.Flow{
		NextIncomingID: amqp10.Some(c.nextIncomingID), IncomingWindow: sessionWindow10, OutgoingWindow: sessionWindow10,
		Handle: amqp10.Some(handle), DeliveryCount: amqp10.Some(l.count), LinkCredit: amqp10.Some(c.credit()),
	}
	return flow.AppendFrame(dst, 0)
}

// consume accepts, with one write, all that each read of the socket brings.
func (c *consumer10) consume() error {
	c.conn.whenIdle(c.answer)
	for {
		frame, err := c.conn.next()
		if err == nil && frame.Type == amqp10.TransferType {
			err = c.take(&frame)
		}
		if err != nil {
			c.ledger.received(c.receipts, c.now())
			return err
		}
	}
}

func (c *consumer10) take(frame *amqp10.Frame) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var t amqp10.Transfer
	if t.Parse(frame.Fields) != nil || int(t.Handle) >= len(c.links) {
		return fmt.Errorf("the broker sent a malformed transfer")
	}
	c.nextIncomingID++
	l, payload := &c.links[t.Handle], frame.Payload
	l.id = t.DeliveryID.Or(l.id)
	if t.More || len(l.parts) > 0 {
		l.parts = append(l.parts, payload...)
		payload = l.parts
	}
	if t.More {
		return nil
	}
	l.parts = l.parts[:0]
	c.receipts = append(c.receipts, c.receiptFor(payload, l.queue))
	c.accept(l.id)
	l.count++
	if l.count-l.granted > c.credit()/2 {
		c.closeRange()
		c.answers = c.appendGrant(c.answers, t.Handle)
	}
	return nil
}

func (c *consumer10) receiptFor(payload []byte, queue int) receipt {
	var m amqp10.Message
	if m.Parse(payload) == nil {
		if s, intact := c.bodies.check(m.Body); intact {
			return receipt{s, queue}
		}
	}
	return receipt{queue: -1}
}

func (c *consumer10) accept(id uint32) {
	if c.config.MultiAck && !c.accepted.State.IsNull() && c.accepted.Last+1 == id {
		c.accepted.Last = id
		return
	}
	c.closeRange()
	c.accepted = amqp10.Disposition{Role: amqp10.Receiver, First: id, Last: id, Settled: true, State: amqp10.Accepted}
}

func (c *consumer10) closeRange() {
	if !c.accepted.State.IsNull() {
		c.answers = c.accepted.AppendFrame(c.answers, 0)
		c.accepted = amqp10.Disposition{}
	}
}

func (c *consumer10) answer() error {
	if len(c.receipts) == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ledger.received(c.receipts, c.now())
	c.closeRange()
	answers := c.answers
	c.receipts, c.answers = c.receipts[:0], c.answers[:0]
	if c.closing {
		return nil
	}
	return c.conn.Write(answers)
}

func (c *consumer10) beginClose() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	return c.conn.BeginClose()
}
