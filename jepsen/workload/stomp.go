package workload

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/stomptest"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// stompQueue has senders that ask for receipts, and subscribers that ack and nack one by one.
func stompQueue(e Env) (Plan, error) {
	return e.sharedQueue("stomp", lab.STOMP, openSTOMPSender, subscribeSTOMP), nil
}

// stompClient uses only those methods of the tests' client that return their errors.
type stompClient struct{ frames *stomptest.Client }

func connectSTOMP(s *socket) (stompClient, error) {
	c := stompClient{&stomptest.Client{Conn: s.conn, Input: bufio.NewReader(s.conn)}}
	if err := c.write("CONNECT", "", "accept-version:1.2", "login:"+lab.User, "passcode:"+lab.Password); err != nil {
		return c, err
	}
	f, err := c.frames.Next()
	s.progress()
	if err == nil && f.Command != "CONNECTED" {
		err = unwanted(f)
	}
	return c, err
}

func (c stompClient) write(command, body string, headers ...string) error {
	_, err := io.WriteString(c.frames, stomptest.Text(command, body, headers...))
	return err
}

func unwanted(f stomptest.Frame) error {
	return fmt.Errorf("the broker sent %s %v: %.200s", f.Command, f.Headers, f.Body)
}

func expectReceipt(f stomptest.Frame, id string) error {
	if f.Command != "RECEIPT" || f.Headers["receipt-id"] != id {
		return unwanted(f)
	}
	return nil
}

func openSTOMPSender(s *socket, queue string) (sender, error) {
	c, err := connectSTOMP(s)
	return func(_ history.Op, m amqp.Publishing) (func() error, error) {
		await := func() error {
			f, err := c.frames.Next()
			if err != nil {
				return err
			}
			return expectReceipt(f, m.MessageId)
		}
		return await, c.write("SEND", string(m.Body), "destination:/amq/queue/"+queue, "persistent:true",
			"amqp-message-id:"+m.MessageId, "receipt:"+m.MessageId, "content-length:"+strconv.Itoa(len(m.Body)))
	}, err
}

const lastReceipt = "goodbye"

type stompSubscription struct {
	stompClient
	deliveries chan amqp.Delivery
	ackIDs     sync.Map // by tag
	end        error    // set before deliveries is closed; nil after the receipt of DISCONNECT
}

func subscribeSTOMP(s *socket, queue string) (subscription, error) {
	c, err := connectSTOMP(s)
	if err != nil {
		return subscription{}, err
	}
	sub := &stompSubscription{stompClient: c, deliveries: make(chan amqp.Delivery, prefetch)}
	go sub.receive()
	return subscription{deliveries: sub.deliveries, answer: sub.answer, commit: sub.disconnect},
		c.write("SUBSCRIBE", "", "id:0", "destination:/amq/queue/"+queue, "ack:client-individual", "prefetch-count:"+strconv.Itoa(prefetch))
}

func (s *stompSubscription) receive() {
	defer close(s.deliveries)
	for tag := uint64(1); ; tag++ {
		f, err := s.frames.Next()
		if err != nil {
			s.end = err
			return
		}
		if f.Command != "MESSAGE" {
			s.end = expectReceipt(f, lastReceipt)
			return
		}
		s.ackIDs.Store(tag, f.Headers["ack"])
		s.deliveries <- amqp.Delivery{
			DeliveryTag: tag, MessageId: f.Headers["amqp-message-id"], Redelivered: f.Headers["redelivered"] == "true", Body: []byte(f.Body),
		}
	}
}

func (s *stompSubscription) answer(tag uint64, kind history.Kind, _ bool) error {
	id, _ := s.ackIDs.LoadAndDelete(tag)
	if kind == history.Ack {
		return s.write("ACK", "", fmt.Sprint("id:", id))
	}
	return s.write("NACK", "", fmt.Sprint("id:", id))
}

// disconnect waits for the receipt that vouches for every earlier frame.
func (s *stompSubscription) disconnect() error {
	if err := s.write("DISCONNECT", "", "receipt:"+lastReceipt); err != nil {
		return err
	}
	for range s.deliveries { //nolint:revive // these return to the queue
	}
	return s.end
}
