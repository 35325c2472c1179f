package stomp

import (
	"cmp"
	"math"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// A consumer's tag is its subscription's id or, if that has none, its destination.
const (
	idTagPrefix          = "T_"
	destinationTagPrefix = "Q_"
)

// subscription is a consumer on the main channel.
type subscription struct {
	tag        string
	queue      string
	bound      bool // its queue was made for it
	cumulative bool
	unacked    *unacked // nil if it needs no ACK
}

func consumerTagOf(f *frame) (string, error) {
	id, given, err := f.id("id")
	switch {
	case err != nil:
		return "", err
	case given:
		return idTagPrefix + id, nil
	}
	// STOMP 1.0 needs no id, and RabbitMQ asks no version for one.
	text, given, err := f.id("destination")
	if err == nil && !given {
		err = invalid("%s needs the header 'id' or 'destination'", f.command)
	}
	return destinationTagPrefix + text, err
}

func (c *codec) subscribe(f *frame) error {
	d, err := destinationOf(f)
	if err != nil {
		return err
	}
	s, err := c.newSubscription(f)
	if err != nil {
		return err
	}
	prefetch, err := header{"prefetch-count", cmp.Or(f.get("prefetch-count"), "0")}.number(0, math.MaxUint16)
	if err != nil {
		return err
	}
	arguments, err := consumerArguments(f)
	if err != nil {
		return err
	}
	queue := d.key
	switch d.kind {
	case toQueue:
		err = c.declareOnce(c.main, f, d)
	case toTopic, toExchange:
		s.bound = true
		queue, err = c.bindQueue(f, d)
	}
	if err != nil {
		return err
	}
	s.queue = strings.Clone(queue)
	if err := c.main.Request(command.Qos{Prefetch: uint16(prefetch)}, true); err != nil {
		return err
	}
	return c.consume(s, arguments)
}

func (c *codec) newSubscription(f *frame) (*subscription, error) {
	tag, err := consumerTagOf(f)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(tag, idTagPrefix+string(toTempQueue)):
		return nil, invalid("the id of a subscription may not start with %s", toTempQueue)
	case c.subscriptions[tag] != nil:
		return nil, invalid("the connection has a subscription %q already", tag[len(idTagPrefix):])
	}
	switch mode := cmp.Or(f.get("ack"), "auto"); mode {
	case "auto":
		return &subscription{tag: tag}, nil
	case "client", "client-individual":
		return &subscription{tag: tag, cumulative: mode == "client", unacked: newUnacked()}, nil
	default:
		return nil, header{"ack", mode}.unlike("auto, client or client-individual")
	}
}

func (c *codec) consume(s *subscription, arguments amqp.Table) error {
	c.subscriptions[s.tag] = s
	c.starting.push(s)
	return c.main.Request(command.Consume{Queue: s.queue, Tag: s.tag, NoAck: s.unacked == nil, Arguments: arguments}, false)
}

func consumerArguments(f *frame) (arguments amqp.Table, err error) {
	for _, h := range f.headers {
		var value amqp.Value
		switch h.name {
		case "x-priority", "x-consumer-timeout":
			var n int64
			n, err = h.number(math.MinInt32, math.MaxInt64)
			value = amqp.Int64(n)
		case "x-stream-offset":
			value, err = streamOffset(h)
		case "x-stream-match-unfiltered":
			var yes bool
			yes, err = h.flag()
			value = amqp.Bool(yes)
		case "x-stream-filter":
			var filters []amqp.Value
			for filter := range strings.SplitSeq(h.value, ",") {
				filters = append(filters, amqp.String(filter))
			}
			value = amqp.Array(filters...)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		arguments = arguments.Append(h.name, value)
	}
	return arguments, nil
}

// streamOffset leaves words such as "first" for the machine to check.
func streamOffset(h header) (amqp.Value, error) {
	kind, number, _ := strings.Cut(h.value, "=")
	if kind != "offset" && kind != "timestamp" {
		return amqp.String(h.value), nil
	}
	n, err := header{h.name, number}.number(0, math.MaxInt64)
	if kind == "timestamp" {
		return amqp.Timestamp(uint64(n)), err
	}
	return amqp.Int64(n), err
}

// unsubscribe leaves it to the writer to give back the deliveries, once it has seen the last.
func (c *codec) unsubscribe(f *frame) error {
	tag, err := consumerTagOf(f)
	if err != nil {
		return err
	}
	s := c.subscriptions[tag]
	if s == nil {
		return invalid("the connection has no subscription %q", tag[len(idTagPrefix):])
	}
	forGood, err := asksDurable(f)
	if err != nil {
		return err
	}
	delete(c.subscriptions, tag)
	if err := c.main.Request(command.Cancel{Tag: tag}, false); err != nil {
		return err
	}
	if s.bound && forGood {
		return c.main.Request(command.DeleteQueue{Name: s.queue}, true)
	}
	return nil
}
