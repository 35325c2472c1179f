package fedtest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// Numbers gives the bodies from first to last.
func Numbers(first, last int) (bodies []string) {
	for n := first; n <= last; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

func persistent(bodies []string) (messages []amqp.Publishing) {
	for _, body := range bodies {
		messages = append(messages, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)})
	}
	return messages
}

var errUnconfirmed = errors.New("a publish was not confirmed")

// publish returns once a channel in confirm mode has had all the messages confirmed.
func publish(channel *amqp.Channel, exchange, key string, messages []amqp.Publishing) (err error) {
	confirms := make([]*amqp.DeferredConfirmation, len(messages))
	for i, m := range messages {
		confirms[i], err = channel.PublishWithDeferredConfirm(exchange, key, false, false, m)
		if err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return errUnconfirmed
		}
	}
	return nil
}

// Publish returns once the messages are confirmed.
func (s *Site) Publish(exchange, key string, messages ...amqp.Publishing) {
	s.t.Helper()
	channel, done := s.Channel()
	defer done()
	Check(s.t, channel.Confirm(false))
	Check(s.t, publish(channel, exchange, key, messages))
}

// Send publishes persistent messages.
func (s *Site) Send(exchange, key string, bodies ...string) {
	s.t.Helper()
	s.Publish(exchange, key, persistent(bodies)...)
}

// Take waits for the next messages of a queue, and touches no others.
func (s *Site) Take(queue string, count int) (taken []amqp.Delivery) {
	s.t.Helper()
	channel, done := s.Channel()
	defer done()
	for len(taken) < count {
		window := min(count-len(taken), 10_000)
		Check(s.t, channel.Qos(window, 0, false))
		deliveries, err := channel.Consume(queue, "take", false, false, false, false, nil)
		Check(s.t, err)
		for range window {
			d := testcluster.Receive(s.t, fmt.Sprintf("message %d of %d in %s", len(taken)+1, count, queue), deliveries)
			if d.Acknowledger == nil {
				s.t.Fatalf("the consumer of %s was closed", queue)
			}
			taken = append(taken, d)
		}
		Check(s.t, channel.Cancel("take", false))
		Check(s.t, taken[len(taken)-1].Ack(true))
	}
	Check(s.t, channel.Close())
	return taken
}

// Bodies gives those of deliveries.
func Bodies(deliveries []amqp.Delivery) (bodies []string) {
	for _, d := range deliveries {
		bodies = append(bodies, string(d.Body))
	}
	return bodies
}

// Expect takes the next messages of a queue, which must be these in this order.
func (s *Site) Expect(queue string, bodies ...string) {
	s.t.Helper()
	for i, got := range Bodies(s.Take(queue, len(bodies))) {
		if got != bodies[i] {
			s.t.Fatalf("message %d of %d in %s is %.40q, not %.40q", i+1, len(bodies), queue, got, bodies[i])
		}
	}
}

// ExpectAtLeastOnce takes messages until all of these have come.
func (s *Site) ExpectAtLeastOnce(queue string, bodies ...string) {
	s.t.Helper()
	for missing := slices.Clone(bodies); len(missing) > 0; {
		came := map[string]bool{}
		for _, body := range Bodies(s.Take(queue, len(missing))) {
			came[body] = true
		}
		missing = slices.DeleteFunc(missing, func(body string) bool { return came[body] })
	}
}

// Account is the ledger of a queue that is fed at least once. It takes messages
// until each that was sent has come, and fails on any that was not sent.
func (s *Site) Account(queue string, sent []string) {
	s.t.Helper()
	times := map[string]int{}
	for _, body := range sent {
		times[body] = 0
	}
	repeats := 0
	for missing := len(times); missing > 0; {
		for _, body := range Bodies(s.Take(queue, min(missing, 50))) {
			before, wasSent := times[body]
			switch {
			case !wasSent:
				s.t.Fatalf("%s has %.40q, which was not sent", queue, body)
			case before == 0:
				missing--
			default:
				repeats++
			}
			times[body]++
		}
	}
	s.t.Logf("%s: all %d came, with %d repeats", queue, len(sent), repeats)
}

// Ready counts a queue's messages that no consumer holds.
func (s *Site) Ready(queue string) int {
	s.t.Helper()
	channel, done := s.Channel()
	defer done()
	q, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
	Check(s.t, err)
	return q.Messages
}

// AwaitReady waits until a queue has at least that many such messages.
func (s *Site) AwaitReady(queue string, count int) {
	s.t.Helper()
	testcluster.Eventually(s.t, fmt.Sprint(queue, " has ", count, " messages"), func() error {
		if ready := s.Ready(queue); ready < count {
			return fmt.Errorf("it has %d", ready)
		}
		return nil
	})
}

// Stream publishes numbered messages at a steady pace.
type Stream struct {
	t     testing.TB
	last  atomic.Int64 // confirmed
	stop  atomic.Bool
	ended chan error
}

// Stream starts one whose first message has the given number. Its node must stay up.
func (s *Site) Stream(exchange, key string, first int) *Stream {
	s.t.Helper()
	const batch, pace = 20, 10 * time.Millisecond
	channel, done := s.Channel()
	s.t.Cleanup(done)
	Check(s.t, channel.Confirm(false))
	stream := &Stream{t: s.t, ended: make(chan error, 1)}
	stream.last.Store(int64(first - 1))
	go func() {
		defer close(stream.ended)
		for ; !stream.stop.Load(); time.Sleep(pace) {
			err := publish(channel, exchange, key, persistent(Numbers(stream.Last()+1, stream.Last()+batch)))
			if errors.Is(err, errUnconfirmed) && s.Cluster == nil && !channel.IsClosed() {
				s.t.Log("RabbitMQ has nacked a publish, as it may while a queue is deleted; sending it again")
				continue
			}
			if err != nil {
				stream.ended <- err
				return
			}
			stream.last.Add(batch)
		}
	}()
	return stream
}

// Last is the number of the latest confirmed message.
func (s *Stream) Last() int { return int(s.last.Load()) }

// Advance waits until that many more are confirmed, and returns Last.
func (s *Stream) Advance(count int) int {
	s.t.Helper()
	goal := s.Last() + count
	testcluster.Eventually(s.t, "the stream advances", func() error {
		select {
		case err := <-s.ended:
			s.t.Fatalf("the stream has ended: %v", err)
		default:
		}
		if s.Last() < goal {
			return fmt.Errorf("it is at %d of %d", s.Last(), goal)
		}
		return nil
	})
	return s.Last()
}

// Finish stops the stream with all its messages confirmed, and returns Last.
func (s *Stream) Finish() int {
	s.t.Helper()
	s.stop.Store(true)
	Check(s.t, testcluster.Receive(s.t, "the end of the stream", s.ended))
	return s.Last()
}
