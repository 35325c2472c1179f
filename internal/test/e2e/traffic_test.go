package e2e

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const (
	bodyBytes = kib
	window    = 64 // unconfirmed messages of a publisher, and unacked ones of a consumer

	// A publisher sends at most a window in each pace, so that a fast machine builds no huge backlog.
	pace = 20 * time.Millisecond
)

var lastPublisherID atomic.Uint32

// body names its publisher and its number in every eight bytes.
func body(publisher uint32, number int64, size int) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, uint64(publisher)<<32|uint64(number)), size/8)
}

func parseBody(data []byte) (publisher uint32, number int64, err error) {
	if len(data) >= 8 {
		publisher, number = binary.BigEndian.Uint32(data), int64(binary.BigEndian.Uint32(data[4:]))
	}
	if len(data) < bodyBytes || !bytes.Equal(data, body(publisher, number, len(data))) {
		return 0, 0, fmt.Errorf("a damaged body of %d bytes: %.32x", len(data), data)
	}
	return publisher, number, nil
}

// publisher sends messages numbered from 1, with confirms.
type publisher struct {
	t     *testing.T
	id    uint32
	label string

	channel         *amqp.Channel
	queue           string
	size            int
	consumer        *consumer // if set, the publisher stays within a window of it
	sent, confirmed atomic.Int64
	quit, done      chan struct{}
	err             error // may be read once done is closed
}

func newPublisher(t *testing.T, n *testcluster.Node, queue string, size int) *publisher {
	t.Helper()
	p := &publisher{
		t: t, id: lastPublisherID.Add(1), label: fmt.Sprintf("the publisher to %s on %s", queue, n.Name),
		channel: n.Channel(), queue: queue, size: size, quit: make(chan struct{}), done: make(chan struct{}),
	}
	declare(t, p.channel, queue)
	check(t, p.channel.Confirm(false))
	return p
}

// publish keeps sending until finish is called or the connection ends.
func publish(t *testing.T, n *testcluster.Node, queue string) *publisher {
	t.Helper()
	p := newPublisher(t, n, queue, bodyBytes)
	p.start(-1)
	return p
}

// fill returns once that many messages are confirmed.
func fill(t *testing.T, n *testcluster.Node, queue string, count int64, size int) *publisher {
	t.Helper()
	p := newPublisher(t, n, queue, size)
	p.start(count)
	check(t, p.wait())
	return p
}

func (p *publisher) start(limit int64) {
	confirms := p.channel.NotifyPublish(make(chan amqp.Confirmation, window))
	closed := p.channel.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		defer close(p.done)
		p.err = p.run(limit, confirms)
		if errors.Is(p.err, amqp.ErrClosed) {
			p.err = fmt.Errorf("%s was closed: %w", p.label, <-closed)
		}
	}()
}

var errNacked = errors.New("a message was nacked")

func (p *publisher) run(limit int64, confirms <-chan amqp.Confirmation) error {
	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	for quit := p.quit; p.confirmed.Load() != limit; {
		select {
		case <-quit:
			quit, limit = nil, p.sent.Load()
		case <-ticker.C:
			for p.sent.Load() != limit && p.hasRoom() {
				message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body(p.id, p.sent.Add(1), p.size)}
				if p.channel.Publish("", p.queue, false, false, message) != nil {
					break // confirms closes, after those that did arrive
				}
			}
		case confirm, open := <-confirms:
			if !open {
				return amqp.ErrClosed
			}
			if !confirm.Ack {
				return errNacked
			}
			p.confirmed.Add(1)
		}
	}
	return nil
}

func (p *publisher) hasRoom() bool {
	finished := p.confirmed.Load()
	if c := p.consumer; c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		finished = min(finished, c.total)
	}
	return p.sent.Load()-finished < window
}

func (p *publisher) wait() error {
	p.t.Helper()
	testcluster.Receive(p.t, "the end of "+p.label, p.done)
	return p.err
}

// finish stops sending, and expects a confirm for all that was sent.
func (p *publisher) finish() {
	p.t.Helper()
	close(p.quit)
	check(p.t, p.wait())
}

// awaitCutOff expects the connection to end, with no nack before.
func (p *publisher) awaitCutOff() {
	p.t.Helper()
	if err := p.wait(); err == nil || errors.Is(err, errNacked) {
		p.t.Fatalf("%s should have lost its connection, but ended with %v", p.label, err)
	}
}

// advance waits for the confirms of that many messages that are not yet sent.
func (p *publisher) advance(count int64) {
	p.t.Helper()
	p.reach(p.sent.Load() + count)
}

func (p *publisher) reach(goal int64) {
	p.t.Helper()
	testcluster.Eventually(p.t, p.label+" gets its confirms", func() error {
		select {
		case <-p.done:
			p.t.Fatalf("%s has ended: %v", p.label, p.err)
		default:
		}
		if p.consumer != nil {
			p.consumer.reach(0) // its failure would stall the publisher
		}
		return atLeast(p.confirmed.Load(), goal)
	})
}

func atLeast(got, goal int64) error {
	if got < goal {
		return fmt.Errorf("it is at %d of %d", got, goal)
	}
	return nil
}

// consumer acks all that it gets. It expects each publisher's messages whole, once and in order.
type consumer struct {
	t     *testing.T
	label string

	mu          sync.Mutex
	last        map[uint32]int64 // by publisher
	total       int64
	redelivered int64
	err         error
}

func consume(t *testing.T, n *testcluster.Node, queue string) *consumer {
	t.Helper()
	c := &consumer{t: t, label: fmt.Sprintf("the consumer of %s on %s", queue, n.Name), last: map[uint32]int64{}}
	channel := n.Channel()
	declare(t, channel, queue)
	check(t, channel.Qos(window, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	check(t, err)
	go func() {
		for d := range deliveries {
			if err := errors.Join(c.record(d), d.Ack(false)); err != nil {
				c.fail(err)
				return
			}
		}
		c.fail(errors.New("it was cancelled or closed"))
	}()
	return c
}

func (c *consumer) record(d amqp.Delivery) error {
	publisher, number, err := parseBody(d.Body)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.last[publisher]; number != last+1 {
		return fmt.Errorf("message %d of publisher %d came after %d (redelivered: %t)", number, publisher, last, d.Redelivered)
	}
	c.last[publisher] = number
	c.total++
	if d.Redelivered {
		c.redelivered++
	}
	return nil
}

func (c *consumer) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = err
}

// reach waits for that many messages in all. It returns how many came from each
// publisher, and how many were marked as redelivered.
func (c *consumer) reach(goal int64) (from map[uint32]int64, redelivered int64) {
	c.t.Helper()
	testcluster.Eventually(c.t, c.label+" gets its messages", func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.err != nil {
			c.t.Fatalf("%s: %v", c.label, c.err)
		}
		from, redelivered = maps.Clone(c.last), c.redelivered
		return atLeast(c.total, goal)
	})
	return from, redelivered
}

// drain empties a queue through the node. It expects all that was confirmed to
// the publishers, once and in order, and nothing that they did not send.
func drain(t *testing.T, n *testcluster.Node, publishers ...*publisher) {
	t.Helper()
	queue := publishers[0].queue
	held := declare(t, n.Channel(), queue).Messages
	from, _ := consume(t, n, queue).reach(int64(held))
	for _, p := range publishers {
		if got := from[p.id]; got < p.confirmed.Load() || got > p.sent.Load() {
			t.Fatalf("%s sent %d and had %d confirmed, but %s has %d", p.label, p.sent.Load(), p.confirmed.Load(), n.Name, got)
		}
		delete(from, p.id)
	}
	if len(from) > 0 {
		t.Fatalf("%s has messages from other publishers: %v", queue, from)
	}
}

// load is steady traffic, with no growing backlog, whose clients must notice nothing but pauses.
type load struct {
	t          *testing.T
	publishers []*publisher
}

// startLoad gives each node a publisher, whose messages are consumed through the next node.
func startLoad(t *testing.T, nodes ...*testcluster.Node) *load {
	t.Helper()
	l := &load{t: t}
	for i, n := range nodes {
		p := newPublisher(t, n, fmt.Sprintf("load-%d", lastPublisherID.Add(1)), bodyBytes)
		p.consumer = consume(t, nodes[(i+1)%len(nodes)], p.queue)
		l.publishers = append(l.publishers, p)
		p.start(-1)
	}
	l.flow(256 * kib)
	return l
}

// flow waits until that many new bytes, shared between the publishers, are confirmed and consumed.
func (l *load) flow(size int) {
	l.t.Helper()
	var goals []int64
	for _, p := range l.publishers {
		goals = append(goals, p.sent.Load()+int64(size/bodyBytes/len(l.publishers))+1)
	}
	for i, goal := range goals {
		p := l.publishers[i]
		p.reach(goal)
		p.consumer.reach(goal)
	}
}

// finish expects every message to have been confirmed, and delivered exactly once.
func (l *load) finish() {
	l.t.Helper()
	for _, p := range l.publishers {
		p.finish()
	}
	for _, p := range l.publishers {
		from, redelivered := p.consumer.reach(p.sent.Load())
		if left := declare(l.t, p.channel, p.queue).Messages; from[p.id] != p.sent.Load() || redelivered > 0 || left > 0 {
			l.t.Fatalf("%s sent %d: %d came, %d as redelivered, and %d are left", p.label, p.sent.Load(), from[p.id], redelivered, left)
		}
	}
}

// hold takes that many messages from a queue and never acks them.
func hold(t *testing.T, n *testcluster.Node, queue string, count int) *amqp.Channel {
	t.Helper()
	channel := n.Channel()
	check(t, channel.Qos(count, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	check(t, err)
	for range count {
		if d := testcluster.Receive(t, "a message to hold", deliveries); d.Body == nil || d.Redelivered {
			t.Fatalf("expected a new message, got %+v", d)
		}
	}
	return channel
}
