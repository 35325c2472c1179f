package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
)

const frameHeaderBytes = amqp.FrameOverheadBytes - 1 // the rest is the end marker

// declare makes the exchange and the queues. MQTT has none to make.
func (t topology) declare(ctx context.Context, queues *int) (took time.Duration, err error) {
	if t.MQTT != nil {
		return 0, nil
	}
	took, err = t.declareQueues(ctx, queues)
	if err == nil {
		err = t.bindQueues(ctx)
	}
	return took, err
}

// dialAMQP opens a connection that is dropped when alive ends.
func (r *run) dialAMQP(dialing, alive context.Context, turn int, name string) (*amqpclient.Conn, error) {
	conn, err := amqpclient.Dial(dialing, clientTarget(r.config, r.config.Targets, turn), name)
	if err == nil {
		context.AfterFunc(alive, conn.Abort)
	}
	return conn, err
}

func (r *run) openAMQPConsumer(dialing, alive context.Context, id int) (receiver, error) {
	conn, err := r.dialAMQP(dialing, alive, r.config.Publishers+id, fmt.Sprint("warren bench consumer ", id))
	if err != nil {
		return nil, err
	}
	c := &consumer{run: r, id: id, conn: conn}
	err = conn.Call(&amqp.BasicQos{PrefetchCount: uint16(r.config.Prefetch)}, &amqp.BasicQosOK{})
	if err != nil || r.config.FillThenDrain {
		return c, err
	}
	return c, c.subscribe(true)
}

func (r *run) openAMQPPublisher(dialing, alive context.Context, id int) (sender, error) {
	conn, err := r.dialAMQP(dialing, alive, id, fmt.Sprint("warren bench publisher ", id))
	if err != nil {
		return nil, err
	}
	conn.Blocked = func(reason string) { r.blocked.Store(reason) }
	return &amqpSender{conn, r, r.preambles()}, conn.Call(&amqp.ConfirmSelect{}, &amqp.ConfirmSelectOK{})
}

type amqpSender struct {
	*amqpclient.Conn
	run       *run
	preambles [][]byte
}

func (c *amqpSender) whenIdle(idle func() error) { c.Idle = idle }

func (c *amqpSender) appendMessage(frames []byte, s stamp) []byte {
	frames = append(frames, c.preambles[c.run.config.bindingOf(s.publisher, s.sequence)]...)
	body := len(frames) + frameHeaderBytes
	frames = amqp.AppendBody(frames, amqpclient.Channel, c.run.bodies.unstamped(s), c.FrameMax())
	s.put(frames[body:])
	return frames
}

func (c *amqpSender) nextConfirm(uint64) (ack amqp.BasicAck, nacked bool, err error) {
	frame, err := c.Next()
	if err != nil {
		return ack, false, err
	}
	if amqp.PeekMethodID(frame.Payload) == amqp.BasicNackID {
		var nack amqp.BasicNack
		err = nack.Decode(frame.Payload)
		return amqp.BasicAck{DeliveryTag: nack.DeliveryTag, Multiple: nack.Multiple}, true, err
	}
	err = ack.Decode(frame.Payload)
	return ack, false, err
}
