package amqp091

import (
	"bytes"
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/memorybroker"
	"github.com/warren-broker/warren/transport"
)

// bypassBroker can leave out the machine, and what that allocates. It keeps a
// delivery for the test to repeat.
type bypassBroker struct {
	*memorybroker.Broker
	command.Session
	sink     command.Sink
	delivery atomic.Pointer[command.Effect]
	bypassed atomic.Bool
}

func (b *bypassBroker) Attach(sink command.Sink) (_ command.Session, err error) {
	b.sink = sink
	b.Session, err = b.Broker.Attach(b)
	return b, err
}

func (b *bypassBroker) Ended(cause error) { b.sink.Ended(cause) }

func (b *bypassBroker) Handle(effects []command.Effect) {
	if last := effects[len(effects)-1]; last.Kind == command.Deliver {
		b.delivery.Store(&last)
	}
	b.sink.Handle(effects)
}

func (b *bypassBroker) Submit(ctx context.Context, commands *command.Buffer) error {
	if !b.bypassed.Load() {
		return b.Session.Submit(ctx, commands)
	}
	commands.Reset()
	return nil
}

func TestMessagesAllocateNothing(t *testing.T) {
	const burst = 1000
	n := &node{t: t, broker: memorybroker.New(t)}
	broker := &bypassBroker{Broker: n.broker}
	n.Server = transport.NewServer(transport.Config{Broker: broker, Auth: guestOnly{}})
	n.address = n.listen(plain)
	defer func() { must(t, n.Shutdown(context.Background())) }()
	c := n.connect()
	defer c.Close()

	properties := (&amqp.Properties{Flags: amqp.HasHeaders, Headers: amqp.Table{}.Append("k", amqp.String("v"))}).Append(nil)
	content := join(amqp.AppendContentHeader(nil, 1, 1024, properties), bodyFrames(1, make([]byte, 1024)))
	publish := join(frames(1, &amqp.BasicPublish{RoutingKey: []byte("q")}), content)
	c.write(publish, frames(1, &amqp.BasicConsume{Queue: "q", ConsumerTag: "c", NoWait: true}))
	delivered := join(frames(1, expect[*amqp.BasicDeliver](c, 1)), content)
	c.body()
	broker.bypassed.Store(true)

	// The reader answers the last method itself, once it has decoded all before it.
	sent := join(bytes.Repeat(join(publish, frames(1, &amqp.BasicAck{DeliveryTag: 1})), burst), frames(1, &amqp.AccessRequest{}))
	var effects []command.Effect
	for range burst {
		effects = append(effects, *broker.delivery.Load(), command.Effect{Kind: command.Confirm, Channel: 1, Tag: 1}, command.Effect{Kind: command.Refuse, Channel: 1, Tag: 1})
	}
	answers := join(delivered, frames(1, &amqp.BasicAck{}, &amqp.BasicNack{}))
	received := make([]byte, burst*len(answers)+len(frames(1, &amqp.AccessRequestOK{})))
	allocations := testing.AllocsPerRun(20, func() {
		broker.sink.Handle(effects)
		_, err := c.Write(sent)
		must(t, err)
		_, err = io.ReadFull(c, received)
		must(t, err)
	})
	t.Logf("%v allocations for a burst", allocations)
	if allocations >= burst/2 {
		t.Errorf("%d messages, each published, confirmed, delivered and acked, took %v allocations", burst, allocations)
	}
}
