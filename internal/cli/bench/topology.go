package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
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
	case "default":
		return bind, bind.Queue, nil
	case "topic":
		bind.RoutingKey = "sales.*.shop" + id + ".#"
		return bind, "sales.north.shop" + id + ".order.paid", nil
	case "headers":
		headers = headers.Append("kind", amqp.String("order")).Append("tenant", amqp.String(id))
		bind.RoutingKey, bind.Arguments = "", append(amqp.Table{}.Append("x-match", amqp.String("all")), headers...)
		headers = headers.Append("origin", amqp.String("web"))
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
		if t.ExchangeType == "default" {
			publish.Exchange = nil
		}
		all[i] = amqp.AppendContentHeader(publish.AppendFrame(nil, amqpclient.Channel), amqpclient.Channel, uint64(t.SizeBytes), properties.Append(nil))
	}
	return all
}

// declareQueues raises *reached to above the number of each queue that it asks
// for. It stays zero if no connection could be made.
func (t topology) declareQueues(ctx context.Context, reached *int) (took time.Duration, err error) {
	conns := make([]*amqpclient.Conn, min(t.Declarers, t.Queues))
	for i := range conns {
		conns[i], err = amqpclient.Dial(ctx, t.Targets[i%len(t.Targets)], "warren bench set-up")
		if err != nil {
			return 0, err
		}
		defer conns[i].Abort()
	}
	arguments := amqp.Table{}.Append("x-queue-type", amqp.String(t.QueueType))
	ends, began := make([]int, len(conns)), time.Now()
	answered := make([]time.Duration, len(conns))
	group, ctx := errgroup.WithContext(ctx)
	for i, conn := range conns {
		group.Go(func() error {
			err := t.request(ctx, conn, func(yield func(amqp.Method) bool) {
				for queue, more := i, true; more && queue < t.Queues; queue += len(conns) {
					ends[i] = queue + 1
					more = yield(&amqp.QueueDeclare{Queue: t.queue(queue), Durable: true, Arguments: arguments})
				}
			})
			answered[i] = time.Since(began)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	err = group.Wait()
	*reached = slices.Max(ends)
	return slices.Max(answered), err
}

func (t topology) bindQueues(ctx context.Context) error {
	if t.ExchangeType == "default" {
		return nil
	}
	return t.requestAt(ctx, t.Targets[0], "warren bench set-up", func(yield func(amqp.Method) bool) {
		more := yield(&amqp.ExchangeDeclare{Exchange: t.exchange, Type: t.ExchangeType, Durable: true})
		for i := 0; more && i < t.bindings(); i++ {
			bind, _, _ := t.route(i)
			more = yield(&bind)
		}
	})
}

// remove deletes the exchange and the first queues, through any broker that is still there.
func (t topology) remove(ctx context.Context, queues int) (err error) {
	if queues == 0 {
		return nil
	}
	deletions := func(yield func(amqp.Method) bool) {
		more := yield(&amqp.ExchangeDelete{Exchange: t.exchange})
		for i := 0; more && i < queues; i++ {
			more = yield(&amqp.QueueDelete{Queue: t.queue(i)})
		}
	}
	for _, target := range t.Targets {
		err = t.requestAt(ctx, target, "warren bench clean-up", deletions)
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("could not remove the exchange and queues named %s*: %w", t.exchange, err)
}

func (t topology) requestAt(ctx context.Context, target amqpclient.Target, name string, methods iter.Seq[amqp.Method]) error {
	conn, err := amqpclient.Dial(ctx, target, name)
	if err != nil {
		return err
	}
	defer conn.Abort()
	if err := t.request(ctx, conn, methods); err != nil {
		return err
	}
	return conn.Close()
}

// request pipelines methods that have one reply each.
// If ctx ends it stops between batches, so that nothing is declared behind a clean-up.
func (t topology) request(ctx context.Context, conn *amqpclient.Conn, methods iter.Seq[amqp.Method]) error {
	patience := max(t.Patience, time.Minute) // creating or deleting one queue can take a broker long
	watchdog := time.AfterFunc(patience, conn.Abort)
	defer watchdog.Stop()
	var frames []byte
	waiting := 0
	flush := func() error {
		err := conn.Write(frames)
		frames = frames[:0]
		for ; err == nil && waiting > 0; waiting-- {
			_, err = conn.Next()
			if !watchdog.Reset(patience) {
				err = errors.Join(fmt.Errorf("no answer in %s", patience), err)
			}
		}
		return err
	}
	for method := range methods {
		frames = method.AppendFrame(frames, amqpclient.Channel)
		waiting++
		if waiting == requestsInFlight {
			if err := errors.Join(flush(), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return flush()
}
