package workload

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// stream has readers that replay its latest messages, and then follow it for
// a while. Retention cuts it in a long run, but far behind any of them.
func stream(e Env) (Plan, error) {
	readers := &streamReaders{queue: "stream", replay: 100}
	send, read := e.client(publisher{key: readers.queue, targets: []string{readers.queue}, perSecond: 12}.run), e.client(readers.run)
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(readers.queue, true, false, false, false, amqp.Table{"x-queue-type": "stream", "x-max-length-bytes": 2 << 20})
			return err
		},
		Clients:  []func(context.Context){send, send, read, read},
		Finish:   func(context.Context) error { return e.visit(readers.readToEnd) },
		Drops:    map[string]string{readers.queue: "maxlen"},
		Checkers: check.Stream,
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}

// archive is a long stream that is read from anywhere. It starts a little short of the
// length at which the broker moves a stream's index to the disk, so that happens under faults.
func archive(e Env) (Plan, error) {
	const preloaded = 16<<10 - 100
	readers := &streamReaders{queue: "archive", replay: preloaded, unread: preloaded}
	return Plan{
		Setup: func(ch *amqp.Channel) error { return preload(ch, readers.queue, preloaded) },
		Clients: []func(context.Context){
			e.client(publisher{key: readers.queue, targets: []string{readers.queue}, perSecond: 8}.run), e.client(readers.run),
		},
		Finish:   func(context.Context) error { return e.visit(readers.readToEnd) },
		Checkers: check.Stream,
		Counted:  history.Deliver, MinPerSecond: 2,
	}, nil
}

// preload first deletes what an earlier try has left.
func preload(ch *amqp.Channel, queue string, length int) error {
	_, err := ch.QueueDelete(queue, false, false, false)
	if err == nil {
		_, err = ch.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-queue-type": "stream"})
	}
	for offset := 0; err == nil && offset < length; offset++ {
		m := history.Preloaded(int64(offset))
		err = ch.Publish("", queue, false, false, amqp.Publishing{MessageId: fmt.Sprintf(idFormat, m.Channel, m.Number)})
	}
	if err != nil {
		return err
	}
	state, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	if err == nil && state.Messages != length {
		err = fmt.Errorf("%s has %d messages, not %d", queue, state.Messages, length)
	}
	return err
}
