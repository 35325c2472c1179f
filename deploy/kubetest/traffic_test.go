//go:build kube

package kubetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	exchange  = "events"
	burstSize = 10
	burstGap  = 50 * time.Millisecond
)

// ledger has the numbers of the messages that were confirmed, and of those that each queue gave back.
type ledger struct {
	mu        sync.Mutex
	confirmed []int
	received  map[string]map[int]bool
	problem   error // the last that a client met
}

func (l *ledger) with(use func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	use()
}

func (l *ledger) confirmedCount() (count int) {
	l.with(func() { count = len(l.confirmed) })
	return count
}

// expectProgress waits for confirms of messages that are sent from now on, and returns how many there are in all.
func (l *ledger) expectProgress(t *testing.T) int {
	t.Helper()
	goal := l.confirmedCount() + 5*burstSize
	eventually(t, func() (err error) {
		l.with(func() {
			if len(l.confirmed) < goal {
				err = errors.Join(errors.New("nothing is being confirmed"), l.problem)
			}
		})
		return err
	})
	return goal
}

// expectReceived waits until the queue has given the confirmed messages between two counts.
func (l *ledger) expectReceived(t *testing.T, queue string, from, to int) {
	t.Helper()
	eventually(t, func() (err error) {
		l.with(func() {
			missing := slices.DeleteFunc(slices.Clone(l.confirmed[from:to]), func(number int) bool { return l.received[queue][number] })
			if len(missing) > 0 {
				err = errors.Join(fmt.Errorf("%s lacks %d confirmed messages, from number %d", queue, len(missing), missing[0]), l.problem)
			}
		})
		return err
	})
}

// keepConnected runs a client that connects again after any failure, as an application would.
func (s *scenario) keepConnected(r *release, client func(*amqp.Channel) error) {
	s.clients.Go(func() {
		for pause(s.ctx, 200*time.Millisecond) {
			err := r.connect(s.ctx, client)
			s.ledger.with(func() { s.ledger.problem = err })
		}
	})
}

func (s *scenario) publishTo(r *release) {
	next := 0
	s.keepConnected(r, func(channel *amqp.Channel) error {
		err := channel.Confirm(false)
		for ; err == nil && pause(s.ctx, burstGap); next += burstSize {
			err = s.ledger.publishBurst(s.ctx, channel, next)
		}
		return err
	})
}

func (l *ledger) publishBurst(ctx context.Context, channel *amqp.Channel, first int) (err error) {
	var confirms []*amqp.DeferredConfirmation
	for number := first; number < first+burstSize && err == nil; number++ {
		var confirm *amqp.DeferredConfirmation
		message := amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(number))}
		confirm, err = channel.PublishWithDeferredConfirm(exchange, "", false, false, message)
		if err == nil {
			confirms = append(confirms, confirm)
		}
	}
	for i, confirm := range confirms {
		if acked, _ := confirm.WaitContext(ctx); acked { // the next publish reports a broken channel
			l.with(func() { l.confirmed = append(l.confirmed, first+i) })
		}
	}
	return err
}

func (s *scenario) consumeFrom(r *release, queue string) {
	received := map[int]bool{}
	s.ledger.with(func() { s.ledger.received[r.name+"/"+queue] = received })
	s.keepConnected(r, func(channel *amqp.Channel) error {
		if err := channel.Qos(500, 0, false); err != nil {
			return err
		}
		deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
		if err != nil {
			return err
		}
		for delivery := range deliveries {
			if number, err := strconv.Atoi(string(delivery.Body)); err == nil {
				s.ledger.with(func() { received[number] = true })
			}
			if err := delivery.Ack(false); err != nil {
				return err
			}
		}
		return errors.New("the consumer's connection has ended")
	})
}
