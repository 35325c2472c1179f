package transport

import (
	"fmt"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const (
	// writeBytes is about the most that goes into one write.
	writeBytes = 256 << 10

	// reportEvery deliveries are reported written, so that the machine's window
	// moves on well before it is used up.
	reportEvery = command.DeliveryWindow / 4
)

var batches = sync.Pool{New: func() any { return new(batch) }}

// batch is the memory that a writer borrows while it has work.
type batch struct {
	items    []item
	out      []byte
	toReport []*channel
	reports  command.Buffer
	content  command.Content
	consumer []byte
}

// writer is the state that only a connection's writing goroutine touches.
type writer struct {
	*connection
	*batch
	bodies command.BodyReader
}

// write drains the outbox until it is finished, or the socket fails.
func (c *connection) write() {
	w := writer{connection: c, bodies: c.server.config.Broker.NewReader()}
	err := c.guard(w.run)
	w.bodies.Release()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken, c.outbox.sealed = true, true
	signal(c.readerSignal)
	// After a failed write the reader goes on, to the end of what the client
	// has sent. After a failure of our own, a message may be cut short, and no
	// frame can follow that.
	if faultOf(err) != nil {
		c.interruptLocked(fmt.Errorf("cannot write to the client: %s", err.Error()))
	}
}

func (w *writer) run() error {
	for {
		select {
		case <-w.writerSignal:
		case <-w.alive.Done():
			return nil
		}
		w.batch, _ = batches.Get().(*batch)
		finished, err := w.drain()
		if err != nil {
			return err
		}
		w.content = command.Content{}
		batches.Put(w.batch)
		w.batch = nil
		w.bodies.Release()
		if finished {
			return nil
		}
	}
}

func (w *writer) drain() (finished bool, err error) {
	for owed := int64(0); ; {
		if owed, finished = w.take(owed); len(w.items) == 0 {
			return finished, nil
		}
		for i := range w.items {
			if err := w.encode(&w.items[i]); err != nil {
				return false, err
			}
		}
		clear(w.items)
		if err := w.flush(); err != nil {
			return false, err
		}
		w.reportWritten()
	}
}

// take moves about one write's worth of items out of the outbox. From here on
// their deliveries count as seen by the client. It is told the owedBytes of the
// last batch, which are paid now, and returns those of this one.
func (w *writer) take(paid int64) (owed int64, finished bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.items = w.items[:0]
	for size := 0; size < writeBytes && !w.outbox.empty(); w.outbox.pop() {
		it := w.outbox.first()
		if it.isDelivery() {
			if it.ch.ending || w.failure != nil {
				paid += it.owedBytes()
				continue
			}
			it.ch.offered = command.DeliveryTag(it.tag)
			size += itemBytes + int(max(it.message.Extent.Length, it.message.BodyBytes))
		}
		bytes := it.owedBytes()
		owed += bytes
		size += int(bytes)
		w.items = append(w.items, *it)
	}
	if w.outbox.owedBytes >= w.server.bounds.pauseBytes {
		signal(w.readerSignal)
	}
	w.outbox.owedBytes -= paid
	return owed, w.outbox.finished
}

func (w *writer) encode(it *item) error {
	switch ch := it.ch; it.kind {
	case command.Deliver, command.GetOk:
		return w.encodeDelivery(it)
	case command.Confirm:
		ack := amqp.BasicAck{DeliveryTag: it.tag, Multiple: it.tag > ch.confirmed+1}
		w.out, ch.confirmed = ack.AppendFrame(w.out, ch.number), it.tag
	case command.Refuse:
		nack := amqp.BasicNack{DeliveryTag: it.tag}
		w.out, ch.confirmed = nack.AppendFrame(w.out, ch.number), it.tag
	case command.Return:
		e := it.returned
		method := amqp.BasicReturn{ReplyCode: amqp.NoRoute, ReplyText: amqp.NoRoute.String(), Exchange: e.Exchange, RoutingKey: e.RoutingKey}
		w.out = amqp.AppendContentHeader(method.AppendFrame(w.out, ch.number), ch.number, uint64(len(e.Body)), e.Properties)
		return w.encodeBody(ch, e.Body)
	default:
		w.out = append(w.out, it.data...)
	}
	return nil
}

func (w *writer) encodeDelivery(it *item) error {
	ch, content := it.ch, &w.content
	if it.message.BodyBytes > stageBytes {
		// It may take several writes, and must be finished even if its channel closes between them.
		defer w.pin()()
	}
	stored, err := w.bodies.Read(it.message.Extent)
	if err == nil {
		err = content.Open(&it.message, stored, it.data)
	}
	if err != nil {
		w.skipUnreadable(ch, err)
		return nil
	}
	if it.kind == command.Deliver {
		w.consumer = append(w.consumer[:0], it.consumer...)
		method := amqp.BasicDeliver{
			ConsumerTag: w.consumer, DeliveryTag: it.tag, Redelivered: it.redelivered,
			Exchange: content.Exchange, RoutingKey: content.RoutingKey,
		}
		w.out = method.AppendFrame(w.out, ch.number)
	} else {
		method := amqp.BasicGetOK{
			DeliveryTag: it.tag, Redelivered: it.redelivered, MessageCount: it.remaining,
			Exchange: content.Exchange, RoutingKey: content.RoutingKey,
		}
		w.out = method.AppendFrame(w.out, ch.number)
	}
	w.out = amqp.AppendContentHeader(w.out, ch.number, uint64(it.message.BodyBytes), content.Properties)
	if tag := command.DeliveryTag(it.tag); it.noAck || tag-ch.reported >= reportEvery {
		if ch.toReport == 0 {
			w.toReport = append(w.toReport, ch)
		}
		ch.toReport = tag
	}
	if len(content.Chunks) > 0 {
		return w.encodeChunks(ch, it.message.Extent)
	}
	w.out = amqp.AppendBody(w.out, ch.number, content.Body, int(w.peer.FrameMax))
	return nil
}

// pin lapses by itself: it keeps every file of the store, so a client that
// stops reading could otherwise keep a disk alarm raised for all others.
func (w *writer) pin() (release func()) {
	unpin := w.server.config.Broker.Pin()
	lapse := time.AfterFunc(w.server.bounds.pinTime, unpin)
	return func() {
		if lapse.Stop() {
			unpin()
		}
	}
}

// skipUnreadable is harmless if the channel's close has freed the message.
// Otherwise the connection is closed, and no later delivery of the batch is written.
func (w *writer) skipUnreadable(ch *channel, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ch.ending {
		return
	}
	w.fail(&fault{cause: amqp.ConnectionError(amqp.InternalError, "cannot read a message: %v", cause)})
	// Otherwise an ack of a later tag with multiple set would settle this one unseen.
	for i := range w.items {
		if w.items[i].isDelivery() {
			w.items[i] = item{}
		}
	}
}

// encodeChunks streams a staged body. Its tail is read again, as the chunks overwrite it.
func (w *writer) encodeChunks(ch *channel, envelope command.Extent) error {
	chunks := w.content.Chunks
	for i := 0; i <= len(chunks); i++ {
		var part []byte
		var err error
		if i < len(chunks) {
			part, err = w.bodies.Read(chunks[i])
		} else if part, err = w.bodies.Read(envelope); err == nil {
			part = part[len(part)-len(w.content.Body):]
		}
		if err != nil {
			return amqp.ConnectionError(amqp.InternalError, "cannot read a message: %v", err)
		}
		if err := w.encodeBody(ch, part); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) encodeBody(ch *channel, body []byte) error {
	for len(body) > 0 {
		n := min(len(body), command.MaxChunkBytes)
		w.out, body = amqp.AppendBody(w.out, ch.number, body[:n], int(w.peer.FrameMax)), body[n:]
		if len(w.out) >= writeBytes {
			if err := w.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) flush() error {
	if len(w.out) == 0 {
		return nil
	}
	_, err := w.socket.Write(w.out)
	w.out = w.out[:0]
	if err != nil {
		return fmt.Errorf("write frames: %w", err)
	}
	if w.listening.Load() > 1 {
		signal(w.readerSignal) // for a paused reader, this is the client's sign of life
	}
	return nil
}

func (w *writer) reportWritten() {
	if len(w.toReport) == 0 {
		return
	}
	for _, ch := range w.toReport {
		w.reports.Written(ch.id, ch.toReport)
		ch.reported, ch.toReport = ch.toReport, 0
	}
	clear(w.toReport)
	w.toReport = w.toReport[:0]
	w.session.Post(&w.reports)
}
