package federation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// brokers stands for both ends of a pump, on the clock of synctest. It fails
// the test if a message is acked that the destination lacks. Message n has the
// tag n and the body "n".
type brokers struct {
	t      *testing.T
	status *status
	ended  chan error

	mu        sync.Mutex
	messages  []*message
	out       chan *message
	cause     error
	delivered int
	prefetch  int
	holding   map[uint64]bool // by the present consumer
	acked     map[uint64]bool
	arrived   []int

	// answer gives nil, a nack, a return, or an error that closes the sink.
	answer func(*message) error
}

func numbered(count int, key func(n int) string) (messages []*message) {
	for n := 1; n <= count; n++ {
		e := command.Envelope{RoutingKey: []byte(key(n)), Properties: []byte{0, 0}, Body: []byte(strconv.Itoa(n))}
		messages = append(messages, &message{Envelope: e, tag: uint64(n)})
	}
	return messages
}

func oneKey(int) string { return "k" }

func startPump(t *testing.T, messages []*message, prefetch int, answer func(*message) error) *brokers {
	b := &brokers{
		t: t, status: newStatus(command.LinkStatus{}, slog.New(slog.DiscardHandler)), ended: make(chan error, 1),
		messages: messages, out: make(chan *message, len(messages)), prefetch: prefetch,
		holding: map[uint64]bool{}, acked: map[uint64]bool{}, answer: answer,
	}
	b.deliver()
	open := func(context.Context) (sink, error) { return &fakeSink{b, newMailbox[error](), false}, nil }
	p := &pump{
		source: fakeSource{b}, openSink: open, status: b.status, left: noLimit, prefetch: prefetch, reconnectPause: time.Second,
		rewrite: func(*message, *amqp.Properties) bool { return true },
	}
	first, _ := open(t.Context())
	go func() { b.ended <- p.run(t.Context(), first) }()
	return b
}

func (b *brokers) deliver() {
	for ; b.delivered < len(b.messages) && len(b.holding) < b.prefetch && b.cause == nil; b.delivered++ {
		m := b.messages[b.delivered]
		b.holding[m.tag] = true
		b.out <- m
	}
}

// after lets time pass, and then calls look while nothing else runs.
func (b *brokers) after(span time.Duration, look func()) {
	time.Sleep(span)
	b.mu.Lock()
	defer b.mu.Unlock()
	look()
}

func (b *brokers) expectState(state, text string) {
	b.t.Helper()
	if now := b.status.sample(); now.State != state || !strings.Contains(now.Error, text) {
		b.t.Errorf("the link is %q, with the error %q", now.State, now.Error)
	}
}

type fakeSource struct{ b *brokers }

func (s fakeSource) messages() <-chan *message { return s.b.out }
func (s fakeSource) err() error                { return s.b.cause }
func (fakeSource) release([]*message)          {}
func (fakeSource) close()                      {}

func (s fakeSource) ack(_ context.Context, done []*message, noneBefore bool) error {
	b := s.b
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.messages[:highestTag(done)] {
		named := slices.Contains(done, m)
		if !named && (!noneBefore || b.acked[m.tag]) {
			continue
		}
		if b.acked[m.tag] || !slices.Contains(b.arrived, int(m.tag)) {
			b.t.Errorf("message %d is acked twice, or without having arrived", m.tag)
		}
		b.acked[m.tag] = true
		delete(b.holding, m.tag)
	}
	b.deliver()
	return nil
}

func (s fakeSource) renewCredit(context.Context, []*message) error {
	s.b.mu.Lock()
	defer s.b.mu.Unlock()
	clear(s.b.holding)
	s.b.deliver()
	return nil
}

type fakeSink struct {
	b        *brokers
	outcomes *mailbox[error]
	failed   bool
}

func (*fakeSink) check(m *message) error     { return checkForWarren(m, localFrameBytes) }
func (s *fakeSink) answers() *mailbox[error] { return s.outcomes }
func (*fakeSink) blocked() error             { return nil }
func (*fakeSink) close()                     {}

func (s *fakeSink) send(_ context.Context, batch []*message) error {
	s.b.mu.Lock()
	defer s.b.mu.Unlock()
	for _, m := range batch {
		if s.failed {
			break
		}
		answer := s.b.answer(m)
		if answer == nil {
			s.b.arrived = append(s.b.arrived, int(m.tag))
		}
		s.failed = answer != nil && !hasCode(answer, amqp.ResourceError, amqp.NoRoute)
		if s.failed {
			s.outcomes.fail(answer)
		} else {
			s.outcomes.put(answer)
		}
	}
	return nil
}

var (
	errReturned = amqp.ChannelError(amqp.NoRoute, "no route")
	errInvalid  = amqp.ChannelError(amqp.PreconditionFailed, "invalid")
	errCut      = errors.New("cut")
)

func TestWhateverTheDestinationDoesOnlyWhatArrivedIsAcked(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const count = 120
				random, stormy := rand.New(rand.NewPCG(seed, 0)), true
				isBad := func(m *message) bool { return m.tag%37 == 0 }
				messages := numbered(count, func(int) string { return fmt.Sprint(random.IntN(4)) })
				b := startPump(t, messages, 1+random.IntN(40), func(m *message) error {
					if isBad(m) {
						return errInvalid
					}
					if stormy && random.IntN(3) == 0 {
						return []error{errNacked, errReturned, errInvalid, errCut}[random.IntN(4)]
					}
					return nil
				})
				b.after(10*time.Second, func() { stormy = false })
				b.after(2*time.Minute, func() {
					for _, m := range messages {
						if b.acked[m.tag] == isBad(m) {
							t.Errorf("message %d: acked is %v", m.tag, b.acked[m.tag])
						}
					}
					if now := b.status.sample(); now.Forwarded != count-3 || now.Backlog != 3 || len(b.arrived) != count-3 {
						t.Errorf("%d arrived, and the status is %+v", len(b.arrived), now)
					}
					b.expectState(links.Failing, "held at the source")
				})
			})
		})
	}
}

func TestAnOutageKeepsTheOrder(t *testing.T) {
	for _, failure := range []error{errNacked, errReturned, errCut, amqp.ChannelError(amqp.NotFound, "no exchange")} {
		synctest.Test(t, func(t *testing.T) {
			answer, tries := failure, 0
			b := startPump(t, numbered(200, oneKey), 50, func(*message) error {
				tries++
				return answer
			})
			b.after(time.Minute+time.Millisecond, func() {
				b.expectState(links.Failing, failure.Error())
				if tries > 200 {
					t.Errorf("%v: %d tries in a minute", failure, tries)
				}
				answer = nil
			})
			b.after(time.Minute, func() {
				b.expectState(links.Running, "")
				if len(b.arrived) != 200 || !slices.IsSorted(b.arrived) {
					t.Errorf("%v: these arrived: %v", failure, b.arrived)
				}
			})
		})
	}
}

func withHeaders(m *message, headers amqp.Table) {
	m.Properties = (&amqp.Properties{Flags: amqp.HasHeaders, Headers: headers}).Append(nil)
}

func TestAMessageThatCannotBeSentLetsTheOthersPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		messages, deep := numbered(5, oneKey), amqp.Table{}
		for range amqp.MaxTableDepth {
			deep = amqp.Table{}.Append("in", amqp.Nested(deep))
		}
		withHeaders(messages[0], deep)
		withHeaders(messages[1], amqp.Table{}.Append("long", amqp.String(strings.Repeat("x", localFrameBytes))))
		messages[2].Properties = []byte{0xff}
		b := startPump(t, messages, 1, func(*message) error { return nil })
		b.after(time.Minute, func() {
			b.expectState(links.Failing, "nested")
			if !slices.Equal(b.arrived, []int{4, 5}) {
				t.Errorf("these arrived: %v", b.arrived)
			}
		})
	})
}

// The runner consumes again when the pump ends, which costs each message a delivery.
func TestAfterAnAckTimeoutThePumpWaitsForAMessageAtRisk(t *testing.T) {
	for _, c := range []struct {
		name       string
		failure    error
		deliveries int64
		waits      bool
	}{
		{"a full destination", errNacked, 0, true},
		{"a bad message", errInvalid, 0, false},
		{"a bad message that is near the delivery limit", errInvalid, riskyDeliveries, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			messages, answer := numbered(1, oneKey), c.failure
			withHeaders(messages[0], amqp.Table{}.Append("x-delivery-count", amqp.Int64(c.deliveries)))
			b := startPump(t, messages, 10, func(*message) error { return answer })
			timeout := amqp.ChannelError(amqp.PreconditionFailed, "delivery acknowledgement timed out")
			b.after(time.Minute+time.Millisecond, func() {
				b.cause = timeout
				close(b.out)
			})
			b.after(10*time.Minute, func() {
				if waits := len(b.ended) == 0; waits != c.waits {
					t.Errorf("%s: waits is %v", c.name, waits)
				}
				answer = nil
			})
			if err := <-b.ended; !errors.Is(err, timeout) || len(b.acked) > 0 {
				t.Errorf("%s: the pump ended with %v, and acked %v", c.name, err, b.acked)
			}
		})
	}
}
