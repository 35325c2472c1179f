package opstest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const (
	workQueue    = "work"    // consumed all the time
	backlogQueue = "backlog" // gets the same messages, and keeps them

	window = 8
)

// load publishes numbered messages with confirms and consumes them, and moves to
// the next node when its connection ends.
type load struct {
	t    *testing.T
	urls []string
	stop func()

	mu                  sync.Mutex
	published           int
	confirmed, consumed map[int]bool
	disconnects         int
}

func startLoad(t *testing.T, through ...*testcluster.Node) *load {
	t.Helper()
	ch := through[0].Channel()
	for _, queue := range []string{workQueue, backlogQueue} {
		_, err := ch.QueueDeclare(queue, true, false, false, false, nil)
		must(t, errors.Join(err, ch.QueueBind(queue, "", "amq.fanout", false, nil)))
	}
	l := &load{t: t, confirmed: map[int]bool{}, consumed: map[int]bool{}}
	for _, n := range through {
		l.urls = append(l.urls, n.URL())
	}
	ctx, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	clients.Go(func() { l.keepConnected(ctx, l.publish) })
	clients.Go(func() { l.keepConnected(ctx, l.consume) })
	l.stop = func() { cancel(); clients.Wait() }
	t.Cleanup(l.stop)
	l.awaitProgress()
	return l
}

func (l *load) with(use func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	use()
}

func (l *load) keepConnected(ctx context.Context, work func(context.Context, *amqp.Channel)) {
	for try := 0; ctx.Err() == nil; try++ {
		conn, err := amqp.DialConfig(l.urls[try%len(l.urls)], amqp.Config{Heartbeat: testcluster.Patience})
		if err != nil {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		if ch, err := conn.Channel(); err == nil {
			work(ctx, ch)
		}
		if ctx.Err() == nil {
			l.with(func() { l.disconnects++ })
		}
		_ = conn.CloseDeadline(time.Now().Add(5 * time.Second)) // its node may be gone
	}
}

func body(number int) string { return strings.Repeat(fmt.Sprintf("%07d ", number), 64) }

// publish is paced, so that the test's cost does not grow with the machine's speed.
func (l *load) publish(ctx context.Context, ch *amqp.Channel) {
	if ch.Confirm(false) != nil {
		return
	}
	for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-pace {
		pending := map[int]*amqp.DeferredConfirmation{}
		for range window {
			var number int
			l.with(func() { l.published++; number = l.published })
			confirm, err := ch.PublishWithDeferredConfirm("amq.fanout", "", false, false, amqp.Publishing{MessageId: strconv.Itoa(number), Body: []byte(body(number))})
			if err != nil {
				return
			}
			pending[number] = confirm
		}
		for number, confirm := range pending {
			if acked, _ := confirm.WaitContext(ctx); !acked {
				return
			}
			l.with(func() { l.confirmed[number] = true })
		}
	}
}

func (l *load) consume(ctx context.Context, ch *amqp.Channel) {
	if ch.Qos(4*window, 0, false) != nil {
		return
	}
	deliveries, err := ch.Consume(workQueue, "", false, false, false, false, nil)
	for err == nil {
		select {
		case d, open := <-deliveries:
			if !open {
				return
			}
			number := l.numberOf(d)
			l.with(func() { l.consumed[number] = true })
			err = d.Ack(false)
		case <-ctx.Done():
			return
		}
	}
}

func (l *load) numberOf(d amqp.Delivery) int {
	number, _ := strconv.Atoi(d.MessageId)
	l.with(func() {
		if number < 1 || number > l.published || string(d.Body) != body(number) {
			l.t.Errorf("message %q with the body %.40q was never published", d.MessageId, d.Body)
		}
	})
	return number
}

// awaitProgress waits for enough traffic to fill a snapshot, and returns what has been confirmed.
func (l *load) awaitProgress() (confirmed map[int]bool) {
	l.t.Helper()
	var confirms, deliveries int
	l.with(func() { confirms, deliveries = len(l.confirmed)+256, len(l.consumed)+128 })
	testcluster.Eventually(l.t, "messages flow", func() (err error) {
		l.with(func() {
			confirmed = maps.Clone(l.confirmed)
			if len(confirmed) < confirms || len(l.consumed) < deliveries {
				err = fmt.Errorf("%d of %d confirms, %d of %d deliveries", len(confirmed), confirms, len(l.consumed), deliveries)
			}
		})
		return err
	})
	return confirmed
}

func (l *load) expectNoDisconnect() {
	l.t.Helper()
	l.with(func() {
		if l.disconnects != 0 {
			l.t.Errorf("clients of a node that stayed up lost %d connections", l.disconnects)
		}
	})
}

// finish stops the load, and checks through a node that both queues have had every confirmed message.
func (l *load) finish(n *testcluster.Node) {
	l.t.Helper()
	l.awaitProgress()
	l.stop()
	l.expectHeld(n, l.confirmed)
}

// expectHeld empties the queues, and returns how many messages the backlog had.
func (l *load) expectHeld(n *testcluster.Node, confirmed map[int]bool) int {
	l.t.Helper()
	backlog, work := l.empty(n, backlogQueue), l.empty(n, workQueue)
	for number := range confirmed {
		if !backlog[number] || !work[number] && !l.consumed[number] {
			l.t.Fatalf("confirmed message %d is lost (in the backlog: %t)", number, backlog[number])
		}
	}
	return len(backlog)
}

// empty reads a queue that nobody else uses any more.
func (l *load) empty(n *testcluster.Node, queue string) map[int]bool {
	l.t.Helper()
	ch := n.Channel()
	var state amqp.Queue
	testcluster.Eventually(l.t, queue+" has no consumer", func() (err error) {
		state, err = ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err == nil && state.Consumers > 0 {
			return errors.New("it has")
		}
		return err
	})
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	must(l.t, err)
	found := map[int]bool{}
	for range state.Messages {
		number := l.numberOf(testcluster.Receive(l.t, "a message of "+queue, deliveries))
		if found[number] {
			l.t.Fatalf("%s holds message %d twice", queue, number)
		}
		found[number] = true
	}
	return found
}
