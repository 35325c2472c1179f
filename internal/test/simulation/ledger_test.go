package simulation

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// filler is what bodies are cut from, each at a place of its own.
var filler = func() []byte {
	p := make([]byte, 2*command.MaxChunkBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(p) // it never fails
	return p
}()

// ledger follows every message, as the clients see it.
type ledger struct {
	*history

	// Faults listen here for their moment.
	publishes, confirms chan struct{}

	mu            sync.Mutex
	messages      []*message // by id
	keptConfirmed int64
}

type message struct {
	id, size int
	channel  *publishingChannel
	number   int // on its channel, from 1
	route    *route
	copies   []*queuedCopy

	confirmed, refused bool
	story              []event
}

type event struct {
	at        time.Duration
	who, what string
}

// queuedCopy is a message in one queue.
type queuedCopy struct {
	*message
	queue  string
	holder *consumingChannel

	seen            bool
	acked, rejected bool // a client has sent that, which may not have applied
	gone            bool // an ack has applied
}

type publishingChannel struct {
	name     string
	messages []*message
	answered int
	applied  int // the last that was answered or delivered
}

type consumingChannel struct {
	name, queue string
	lastNumbers map[*publishingChannel]int
	closed      bool
	robbedOf    *queuedCopy // the first that it held and another got
	robbedAt    time.Duration
}

func newLedger(h *history) *ledger {
	return &ledger{history: h, publishes: make(chan struct{}), confirms: make(chan struct{})}
}

func newConsumingChannel(name, queue string) *consumingChannel {
	return &consumingChannel{name: name, queue: queue, lastNumbers: map[*publishingChannel]int{}}
}

func tellListener(moment chan struct{}) {
	select {
	case moment <- struct{}{}:
	default:
	}
}

func (m *message) body() []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(m.id)), filler[m.id%1000:][:m.size]...)
}

func (m *message) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "message %d, number %d of its channel, for %v", m.id, m.number, m.route.queues)
	for _, e := range m.story {
		fmt.Fprintf(&text, "\n\t%10.6f %s %s", e.at.Seconds(), e.who, e.what)
	}
	return text.String()
}

func (l *ledger) record(m *message, who, what string) {
	m.story = append(m.story, event{l.now(), who, what})
}

func (l *ledger) send(ch *publishingChannel, r *route, size int) command.Envelope {
	l.mu.Lock()
	defer l.mu.Unlock()
	m := &message{id: len(l.messages), size: size, channel: ch, number: len(ch.messages) + 1, route: r}
	for _, queue := range r.queues {
		m.copies = append(m.copies, &queuedCopy{message: m, queue: queue})
	}
	l.messages, ch.messages = append(l.messages, m), append(ch.messages, m)
	l.record(m, ch.name, "publishes")
	tellListener(l.publishes)
	return command.Envelope{Exchange: []byte(r.exchange), RoutingKey: []byte(r.key), Properties: []byte{0, 0}, Body: m.body()}
}

func (l *ledger) unanswered(ch *publishingChannel) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(ch.messages) - ch.answered
}

func (l *ledger) confirmedInKept() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.keptConfirmed
}

func (l *ledger) answered(ch *publishingChannel, accepted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ch.answered == len(ch.messages) {
		l.found("%s has more confirms than publishes", ch.name)
		return
	}
	m := ch.messages[ch.answered]
	ch.answered++
	ch.applied = max(ch.applied, m.number)
	m.confirmed, m.refused = accepted, !accepted
	if m.refused {
		l.record(m, ch.name, "gets a nack")
		if m.route != toFull {
			l.found("refused by a queue that has no limit: %v", m)
		}
		return
	}
	l.record(m, ch.name, "gets a confirm")
	l.count("messages confirmed", 1)
	if m.route == toBoth {
		l.keptConfirmed++
	}
	tellListener(l.confirms)
}

// identify returns nil for bytes that nobody has sent to that queue.
func (l *ledger) identify(queue string, body []byte) *queuedCopy {
	if len(body) < 4 || int(binary.BigEndian.Uint32(body)) >= len(l.messages) {
		return nil
	}
	m := l.messages[binary.BigEndian.Uint32(body)]
	i := slices.Index(m.route.queues, queue)
	if i < 0 || !bytes.Equal(body, m.body()) {
		return nil
	}
	return m.copies[i]
}

func (l *ledger) delivered(ch *consumingChannel, d session.Delivery) *queuedCopy {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.identify(ch.queue, d.Body)
	if c == nil {
		l.found("%s got bytes from %s that nobody sent there: %.40q", ch.name, ch.queue, d.Body)
		return &queuedCopy{message: &message{}}
	}
	mark := ""
	if d.Redelivered {
		mark = ", marked"
	}
	l.record(c.message, ch.name, "gets it from "+ch.queue+mark)
	switch {
	case c.seen && !d.Redelivered:
		l.found("delivered twice as new: %v", c.message)
	case c.gone:
		l.found("delivered after its ack had applied: %v", c.message)
	case (ch.queue == ordered || ch.queue == kept) && c.number <= ch.lastNumbers[c.channel]:
		l.found("out of order, after number %d: %v", ch.lastNumbers[c.channel], c.message)
	case ch.queue == ordered && !c.seen:
		l.checkNoneSkipped(c)
	}
	if c.holder != nil && !c.holder.closed && c.holder.robbedOf == nil {
		c.holder.robbedOf, c.holder.robbedAt = c, l.now()
	}
	c.seen, c.holder = true, ch
	ch.lastNumbers[c.channel] = c.number
	c.channel.applied = max(c.channel.applied, c.number)
	return c
}

// checkNoneSkipped holds across consumers, since the queue has one at a time.
func (l *ledger) checkNoneSkipped(c *queuedCopy) {
	for _, earlier := range slices.Backward(c.channel.messages[:c.number-1]) {
		if first := earlier.copies[0]; first.queue == ordered {
			if !first.seen {
				l.found("out of order, or lost: %v\ncame before %v", c.message, earlier)
			}
			return
		}
	}
}

// closed lets a channel hear of its end a moment after another has got its messages.
func (l *ledger) closed(ch *consumingChannel) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ch.closed = true
	if ch.robbedOf != nil && l.now() > ch.robbedAt {
		l.found("delivered to another while %s held it: %v", ch.name, ch.robbedOf.message)
	}
}

func (l *ledger) settling(ch *consumingChannel, c *queuedCopy, s command.Settle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.holder == ch {
		c.holder = nil
	}
	switch s.Op {
	case command.OpAck:
		c.acked = true
		l.record(c.message, ch.name, "acks")
	case command.OpReject:
		c.rejected = true
		l.record(c.message, ch.name, "rejects")
	default:
		l.record(c.message, ch.name, "requeues")
	}
}

func (l *ledger) gone(ch *consumingChannel, c *queuedCopy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.gone = true
	l.record(c.message, ch.name, "knows that its ack has applied")
}

// tally is what the clients know of one queue.
type tally struct {
	sent, entered   uint64 // entered is the least that must have
	acked, rejected uint64
	vanished        []*message // they entered, and no client settled them
}

// balance accounts for every message, once the queues are empty.
func (l *ledger) balance(queues map[string]command.QueueInfo) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range queueNames {
		t, q := l.tally(name), queues[name]
		var asked command.Drops
		switch name {
		case work:
			asked[command.DropRejected] = min(q.Drops[command.DropRejected], t.rejected)
		case capped:
			asked[command.DropMaxLength] = q.Drops[command.DropMaxLength]
		}
		entered, acked := q.Counters[command.Routed], q.Counters[command.Acked]
		dropped := asked[command.DropRejected] + asked[command.DropMaxLength]
		q.Drops[command.DropRefused] = 0 // those have not entered
		switch {
		case uint64(len(t.vanished)) > asked[command.DropMaxLength]:
			l.found("lost from %s, with %d others: %v", name, len(t.vanished)-1, t.vanished[0])
		case q.Drops != asked:
			l.found("%s has dropped what nobody asked for: %v", name, q.Drops)
		case entered < t.entered || entered > t.sent || name != capped && entered != t.entered:
			l.found("%s counts %d messages, but %d were sent and %d have arrived", name, entered, t.sent, t.entered)
		case entered != acked+dropped || acked > t.acked:
			l.found("%s counts %d messages, %d acks and %d drops, and clients have acked %d", name, entered, acked, dropped, t.acked)
		}
	}
}

func (l *ledger) tally(queue string) (t tally) {
	for _, m := range l.messages {
		i := slices.Index(m.route.queues, queue)
		if i < 0 {
			continue
		}
		c := m.copies[i]
		if m.refused && c.seen {
			l.found("refused and yet delivered: %v", m)
		}
		t.sent++
		// A channel's commands apply in order, so one that has applied vouches for those before it.
		vouchedFor := m.number <= m.channel.applied && m.route != toFull
		if !m.confirmed && !c.seen && !vouchedFor {
			continue
		}
		t.entered++
		if c.acked {
			t.acked++
		}
		if c.rejected {
			t.rejected++
		}
		if !c.acked && !c.rejected {
			t.vanished = append(t.vanished, m)
		}
	}
	return t
}
