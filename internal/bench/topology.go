package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqpclient"
)

const (
	requestsInFlight = 100
	persistent       = 2
)

// topology is one exchange with its queues, under a name that no other run has.
type topology struct {
	*Config
	exchange string
}

func newTopology(c *Config) topology { return topology{c, "warren-bench-" + rand.Text()[:8]} }

func (t topology) queue(i int) string { return t.exchange + "-" + strconv.Itoa(i) }

// route gives a binding, and a message that matches it and no other.
func (t topology) route(binding int) (bind amqp.QueueBind, key string, headers amqp.Table) {
	id := strconv.Itoa(binding)
	bind = amqp.QueueBind{Queue: t.queue(binding % t.Queues), Exchange: t.exchange, RoutingKey: id}
	switch t.ExchangeType {
	case "topic":
		bind.RoutingKey = "bench." + id + [...]string{".*.created", ".#"}[binding%2]
		return bind, "bench." + id + ".order.created", nil
	case "headers":
		headers = headers.Append("kind", amqp.String("order")).Append("tenant", amqp.String(id))
		bind.RoutingKey, bind.Arguments = "", append(amqp.Table{}.Append("x-match", amqp.String("all")), headers...)
	}
	return bind, bind.RoutingKey, headers
}

// preambles are the frames before a body, for each binding.
func (t topology) preambles() [][]byte {
	all := make([][]byte, t.bindings())
	for i := range all {
		_, key, headers := t.route(i)
		properties := amqp.Properties{Flags: amqp.HasDeliveryMode, DeliveryMode: persistent, Headers: headers}
		if headers != nil {
			properties.Flags |= amqp.HasHeaders
		}
		publish := amqp.BasicPublish{Exchange: []byte(t.exchange), RoutingKey: []byte(key)}
		all[i] = amqp.AppendContentHeader(publish.AppendFrame(nil, amqpclient.Channel), amqpclient.Channel, uint64(t.SizeBytes), properties.Append(nil))
	}
	return all
}

// declarations keeps in *queues how many queues it has asked for.
func (t topology) declarations(queues *int) iter.Seq[amqp.Method] {
	return func(yield func(amqp.Method) bool) {
		more := yield(&amqp.ExchangeDeclare{Exchange: t.exchange, Type: t.ExchangeType, Durable: true})
		arguments := amqp.Table{}.Append("x-queue-type", amqp.String(t.QueueType))
		for ; more && *queues < t.Queues; *queues++ {
			more = yield(&amqp.QueueDeclare{Queue: t.queue(*queues), Durable: true, Arguments: arguments})
		}
		for i := 0; more && i < t.bindings(); i++ {
			bind, _, _ := t.route(i)
			more = yield(&bind)
		}
	}
}

// remove deletes the exchange and the first queues, through any broker that is still there.
func (t topology) remove(ctx context.Context, queues int) (err error) {
	deletions := func(yield func(amqp.Method) bool) {
		more := yield(&amqp.ExchangeDelete{Exchange: t.exchange})
		for i := 0; more && i < queues; i++ {
			more = yield(&amqp.QueueDelete{Queue: t.queue(i)})
		}
	}
	for _, target := range t.Targets {
		var conn *amqpclient.Conn
		if conn, err = amqpclient.Dial(ctx, target, "warren bench clean-up"); err != nil {
			continue
		}
		if err = t.request(ctx, conn, deletions); err == nil {
			return nil
		}
	}
	return fmt.Errorf("could not remove the exchange and queues named %s*: %w", t.exchange, err)
}

// request pipelines methods that have one reply each, and then closes the connection.
// If ctx ends it stops between batches, so that nothing is declared behind a clean-up.
func (t topology) request(ctx context.Context, conn *amqpclient.Conn, methods iter.Seq[amqp.Method]) error {
	defer conn.Abort()
	patience := max(t.Patience, time.Minute) // creating or deleting one queue can take a broker long
	watchdog := time.AfterFunc(patience, conn.Abort)
	defer watchdog.Stop()
	var frames []byte
	waiting := 0
	flush := func() error {
		err := conn.Write(frames)
		for frames = frames[:0]; err == nil && waiting > 0; waiting-- {
			if _, err = conn.Next(); !watchdog.Reset(patience) {
				err = errors.Join(fmt.Errorf("no answer in %s", patience), err)
			}
		}
		return err
	}
	for method := range methods {
		frames = method.AppendFrame(frames, amqpclient.Channel)
		if waiting++; waiting == requestsInFlight {
			if err := errors.Join(flush(), ctx.Err()); err != nil {
				return err
			}
		}
	}
	if err := flush(); err != nil {
		return err
	}
	return conn.Close()
}
