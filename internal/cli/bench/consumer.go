package bench

import (
	"strconv"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

// consumer reads its share of the queues on one connection.
type consumer struct {
	*run
	id   int
	conn *amqpclient.Conn

	mu      sync.Mutex
	closing bool // no ack may follow the close
}

// subscribe names each subscription by its queue's number. Only a consumer that
// waits for the replies knows that it has started, and it may do so only on empty queues.
func (c *consumer) subscribe(wait bool) error {
	for queue := c.id % c.config.Queues; queue < c.config.Queues; queue += c.config.Consumers {
		err := c.conn.Send(&amqp.BasicConsume{Queue: c.topology.queue(queue), ConsumerTag: strconv.Itoa(queue)})
		if err == nil && wait {
			err = c.conn.Expect(&amqp.BasicConsumeOK{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// consume acks, with one write, all that each read of the socket brings.
func (c *consumer) consume() error {
	var receipts []receipt
	var ack amqp.BasicAck
	var acks []byte
	c.conn.Idle = func() error {
		if len(receipts) == 0 {
			return nil
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.ledger.received(receipts, c.now())
		receipts = receipts[:0]
		if c.closing {
			return nil
		}
		if ack.Multiple {
			acks = ack.AppendFrame(acks, amqpclient.Channel)
		}
		err := c.conn.Write(acks)
		acks = acks[:0]
		return err
	}
	for d := new(amqpclient.Delivery); ; {
		if err := c.conn.NextDelivery(d, c.config.SizeBytes+1); err != nil {
			c.ledger.received(receipts, c.now())
			return err
		}
		r := receipt{queue: -1}
		s, intact := c.bodies.check(d.Body)
		if queue, err := strconv.Atoi(string(d.ConsumerTag)); err == nil && intact {
			r = receipt{s, queue}
		}
		receipts = append(receipts, r)
		ack = amqp.BasicAck{DeliveryTag: d.DeliveryTag, Multiple: c.config.MultiAck}
		if !ack.Multiple {
			acks = ack.AppendFrame(acks, amqpclient.Channel)
		}
	}
}

func (c *consumer) beginClose() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
	return c.conn.BeginClose()
}
