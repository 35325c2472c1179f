package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/history"
)

// A reader's stint ends at either limit.
const (
	readTime = 2 * time.Second
	maxRead  = 150
)

// streamReaders never start beyond what one of them has read, so together they read every offset.
type streamReaders struct {
	queue  string
	replay int64 // how far back they may start

	mu     sync.Mutex
	unread int64
}

func (r *streamReaders) reach(offset int64) (unread int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unread = max(r.unread, offset)
	return r.unread
}

func (r *streamReaders) run(ctx context.Context, c *connection) error {
	for c.pause(ctx, stintPause) {
		quota := maxRead
		if _, err := r.read(c, r.replay, func(history.Message) bool { quota--; return quota == 0 }); err != nil {
			return err
		}
	}
	return nil
}

// readToEnd publishes a last message, and reads as far as that.
func (r *streamReaders) readToEnd(c *connection) error {
	ch, err := c.open()
	if err != nil {
		return err
	}
	op, message := ch.compose(r.queue)
	if err := ch.finish(errors.Join(ch.Publish("", r.queue, false, false, message), ch.close()), op); err != nil {
		return err
	}
	found, err := r.read(c, 0, func(m history.Message) bool { return m == op.Message })
	if err == nil && !found {
		err = errors.New("a reader does not get to the end of the stream")
	}
	return err
}

// read goes on for readTime, or until it has found the last message.
func (r *streamReaders) read(c *connection, replay int64, isLast func(history.Message) bool) (found bool, err error) {
	ch, err := c.open()
	if err != nil {
		return false, err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return false, err
	}
	seek, op := ch.begin(history.Seek, r.queue), ch.begin(history.Deliver, r.queue)
	seek.Offset = max(0, r.reach(0)-rand.Int64N(replay+1))
	deliveries, err := ch.Consume(r.queue, "", false, false, false, false, amqp.Table{"x-stream-offset": seek.Offset})
	if ch.finish(err, seek) != nil {
		return false, err
	}
	for timeUp := time.After(readTime); !found; found = isLast(op.Message) {
		select {
		case <-timeUp:
			return false, ch.close()
		case d, open := <-deliveries:
			if !open {
				return false, amqp.ErrClosed
			}
			c.progress()
			identify(&op, d)
			op.Offset, _ = d.Headers["x-stream-offset"].(int64) // a missing one shows as a gap
			_ = ch.finish(nil, op)
			r.reach(op.Offset + 1)
			if d.DeliveryTag%meanAckGroup == 0 {
				_ = d.Ack(true) // a failure ends the deliveries
			}
		}
	}
	return true, ch.close()
}
