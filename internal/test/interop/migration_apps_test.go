//go:build interop

package interop

import (
	"fmt"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/fedtest"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// app is a login in a vhost of one broker.
type app struct {
	t   *testing.T
	uri string
}

func appAt(t *testing.T, addrs testcluster.Addrs, vhost string) app {
	return app{t, "amqp://app:secret@" + addrs.AMQP + "/" + url.PathEscape(vhost)}
}

func (a app) channel() (_ *amqp.Channel, done func()) {
	a.t.Helper()
	conn, err := amqp.DialConfig(a.uri, amqp.Config{Heartbeat: testcluster.Patience})
	fedtest.Check(a.t, err)
	done = func() { _ = conn.CloseDeadline(time.Now().Add(testcluster.Patience)) }
	a.t.Cleanup(done)
	channel, err := conn.Channel()
	fedtest.Check(a.t, err)
	fedtest.Check(a.t, channel.Confirm(false))
	return channel, done
}

// numbered is a message with the properties that must survive a move.
func numbered(n int) amqp.Publishing {
	return amqp.Publishing{
		Body: []byte(strconv.Itoa(n)), DeliveryMode: amqp.Persistent, UserId: "app", Priority: uint8(n % 2), Headers: amqp.Table{"n": int64(n)},
	}
}

func sendRange(channel *amqp.Channel, exchange, key string, first, last int) error {
	var confirms []*amqp.DeferredConfirmation
	for n := first; n <= last; n++ {
		confirm, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, numbered(n))
		if err != nil {
			return err
		}
		confirms = append(confirms, confirm)
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return fmt.Errorf("a message to %s with the key %s was not confirmed", exchange, key)
		}
	}
	return nil
}

func (a app) send(exchange, key string, first, last int) {
	a.t.Helper()
	channel, done := a.channel()
	defer done()
	fedtest.Check(a.t, sendRange(channel, exchange, key, first, last))
}

// peek gives the first messages of a queue or a stream, and leaves them there.
func (a app) peek(queue string, count int, arguments amqp.Table) (got []amqp.Delivery) {
	a.t.Helper()
	channel, done := a.channel()
	defer done()
	fedtest.Check(a.t, channel.Qos(count, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, arguments)
	fedtest.Check(a.t, err)
	for range count {
		got = append(got, testcluster.Receive(a.t, fmt.Sprintf("message %d of %d in %s", len(got)+1, count, queue), deliveries))
	}
	return got
}

// flow is a publisher and a consumer, each of which can move to another broker, and their ledger.
type flow struct {
	t                    *testing.T
	exchange, key, queue string

	stopPublisher, stopConsumer func()

	mu        sync.Mutex
	confirmed int
	times     map[string]int
	fault     error
}

func (f *flow) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *flow) last() (n int) {
	f.locked(func() { n = f.confirmed })
	return n
}

func (f *flow) publishAt(a app) {
	if f.stopPublisher != nil {
		f.stopPublisher()
	}
	channel, done := a.channel()
	stop, stopped := make(chan struct{}), make(chan struct{})
	f.stopPublisher = sync.OnceFunc(func() {
		close(stop)
		<-stopped
		done()
	})
	f.t.Cleanup(f.stopPublisher)
	go func() {
		defer close(stopped)
		const batch = 10
		for pace := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-pace:
			}
			err := sendRange(channel, f.exchange, f.key, f.last()+1, f.last()+batch)
			if err != nil && f.queue == "" && !channel.IsClosed() {
				continue // RabbitMQ nacks what is on its way to a subscriber who leaves
			}
			if err != nil {
				f.locked(func() { f.fault = err })
				return
			}
			f.locked(func() { f.confirmed += batch })
		}
	}()
}

// consumeAt binds a temporary queue if the flow has none. The former consumer stays until the caller stops it.
func (f *flow) consumeAt(a app) (stopFormer func()) {
	channel, done := a.channel()
	queue := f.queue
	if queue == "" {
		q, err := channel.QueueDeclare("", false, true, true, false, nil)
		fedtest.Check(f.t, err)
		queue = q.Name
		fedtest.Check(f.t, channel.QueueBind(queue, f.key, f.exchange, false, nil))
	}
	fedtest.Check(f.t, channel.Qos(50, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	fedtest.Check(f.t, err)
	go func() {
		for d := range deliveries {
			f.record(d)
			_ = d.Ack(false) // it fails once the consumer has moved, and the message comes again
		}
	}()
	stopFormer, f.stopConsumer = f.stopConsumer, done
	return stopFormer
}

func (f *flow) record(d amqp.Delivery) {
	f.locked(func() {
		if f.times == nil {
			f.times = map[string]int{}
		}
		f.times[string(d.Body)]++
		if d.Exchange != f.exchange && d.Headers["x-original-exchange"] != f.exchange || d.RoutingKey != f.key || d.UserId != "app" {
			f.fault = fmt.Errorf("a message came as %+v", d)
		}
	})
}

// advance waits until more messages are confirmed, and the consumer has had all so far.
func (f *flow) advance(more int) {
	f.t.Helper()
	goal := f.last() + more
	testcluster.Eventually(f.t, "the consumer of "+f.key+" has every message", func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.fault != nil {
			f.t.Fatal(f.fault)
		}
		for n := 1; n <= goal; n++ {
			if f.times[strconv.Itoa(n)] == 0 {
				return fmt.Errorf("message %d of %d is missing", n, goal)
			}
		}
		return nil
	})
}

func (f *flow) repeats() (count int) {
	f.locked(func() {
		for _, times := range f.times {
			count += times - 1
		}
	})
	return count
}
