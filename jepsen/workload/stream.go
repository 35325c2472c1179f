package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

const (
	streamQueue = "stream"

	// Retention cuts the stream in a long run, but far behind any reader.
	streamBytes = 2 << 20
	maxReplay   = 200

	readTime = 2 * time.Second
)

// stream has readers that replay its latest messages, and then follow it for a while.
func stream(e Env) (Plan, error) {
	var readers streamReaders
	send := e.client(publisher{key: streamQueue, targets: []string{streamQueue}, perSecond: 12}.run)
	read := e.client(readers.run)
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(streamQueue, true, false, false, false, amqp.Table{"x-queue-type": "stream", "x-max-length-bytes": streamBytes})
			return err
		},
		Clients:  []func(context.Context){send, send, read, read},
		Finish:   func(context.Context) error { return e.visit(readers.readToEnd) },
		Checkers: check.Stream,
		Counted:  history.Publish, MinPerSecond: 2,
	}, nil
}

// streamReaders never start beyond what one of them has read, so together they read every offset.
type streamReaders struct {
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
		if _, err := r.read(c, history.Message{}); err != nil {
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
	op, message := ch.compose(streamQueue)
	if err := ch.finish(errors.Join(ch.Publish("", streamQueue, false, false, message), ch.close()), op); err != nil {
		return err
	}
	found, err := r.read(c, op.Message)
	if err == nil && !found {
		err = errors.New("a reader does not get to the end of the stream")
	}
	return err
}

// read goes on for readTime, or until it has found the last message.
func (r *streamReaders) read(c *connection, last history.Message) (found bool, err error) {
	ch, err := c.open()
	if err != nil {
		return false, err
	}
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return false, err
	}
	seek, op := ch.begin(history.Seek, streamQueue), ch.begin(history.Deliver, streamQueue)
	seek.Offset = max(0, r.reach(0)-rand.Int64N(maxReplay))
	deliveries, err := ch.Consume(streamQueue, "", false, false, false, false, amqp.Table{"x-stream-offset": seek.Offset})
	if ch.finish(err, seek) != nil {
		return false, err
	}
	for timeUp := time.After(readTime); !found; found = op.Message == last {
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
