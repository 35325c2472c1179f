package workload

import (
	"context"
	"fmt"
	"sync"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// amqp10Queue has consumers that settle second, and release some messages.
func amqp10Queue(e Env) (Plan, error) {
	return e.sharedQueue("amqp10", lab.AMQP, openAMQP10Sender, subscribeAMQP10), nil
}

// The library's calls take a context, and end without one when the socket is closed.
var untilClosed = context.Background()

func beginAMQP10(s *socket) (*amqp10.Session, error) {
	conn, err := amqp10.NewConn(untilClosed, s.conn, &amqp10.ConnOptions{SASLType: amqp10.SASLTypePlain(lab.User, lab.Password)})
	if err != nil {
		return nil, err
	}
	s.progress()
	return conn.NewSession(untilClosed, nil)
}

func openAMQP10Sender(s *socket, queue string) (sender, error) {
	session, err := beginAMQP10(s)
	if err != nil {
		return nil, err
	}
	link, err := session.NewSender(untilClosed, "/queues/"+queue, nil)
	return func(_ history.Op, m amqp.Publishing) (func() error, error) {
		receipt, err := link.SendWithReceipt(untilClosed, &amqp10.Message{
			Header: &amqp10.MessageHeader{Durable: true}, Properties: &amqp10.MessageProperties{MessageID: m.MessageId}, Data: [][]byte{m.Body},
		}, nil)
		return func() error { return awaitOutcome(&receipt) }, err
	}, err
}

func awaitOutcome(receipt *amqp10.SendReceipt) error {
	outcome, err := receipt.Wait(untilClosed)
	if _, accepted := outcome.(*amqp10.StateAccepted); err != nil || accepted {
		return err
	}
	return fmt.Errorf("%w: %v", errRefused, outcome)
}

// amqp10Subscription has the broker settle each delivery, which it does once the outcome is committed.
type amqp10Subscription struct {
	link     *amqp10.Receiver
	messages sync.Map // by tag
	outcomes errgroup.Group
}

func subscribeAMQP10(s *socket, queue string) (subscription, error) {
	session, err := beginAMQP10(s)
	if err != nil {
		return subscription{}, err
	}
	link, err := session.NewReceiver(untilClosed, "/queues/"+queue, &amqp10.ReceiverOptions{
		Credit: prefetch, SettlementMode: amqp10.ReceiverSettleModeSecond.Ptr(),
	})
	if err != nil {
		return subscription{}, err
	}
	a, deliveries := &amqp10Subscription{link: link}, make(chan amqp.Delivery, prefetch)
	go a.receive(deliveries)
	return subscription{deliveries: deliveries, answer: a.answer, commit: a.outcomes.Wait}, nil
}

func (a *amqp10Subscription) receive(deliveries chan<- amqp.Delivery) {
	defer close(deliveries)
	for tag := uint64(1); ; tag++ {
		m, err := a.link.Receive(untilClosed, nil)
		if err != nil {
			return
		}
		d := amqp.Delivery{DeliveryTag: tag, Body: m.GetData(), Redelivered: m.Header != nil && !m.Header.FirstAcquirer}
		if m.Properties != nil {
			d.MessageId, _ = m.Properties.MessageID.(string) // a missing one shows as damage
		}
		a.messages.Store(tag, m)
		deliveries <- d
	}
}

func (a *amqp10Subscription) answer(tag uint64, kind history.Kind, _ bool) error {
	stored, _ := a.messages.LoadAndDelete(tag)
	m := stored.(*amqp10.Message)
	a.outcomes.Go(func() error {
		if kind == history.Ack {
			return a.link.AcceptMessage(untilClosed, m)
		}
		return a.link.ReleaseMessage(untilClosed, m)
	})
	return nil
}
