package stomp

import (
	"crypto/md5" //nolint:gosec // it only shortens a name, as RabbitMQ does
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

const (
	// maxKnownQueues is how many a connection remembers. It declares or checks the others again.
	maxKnownQueues = 4096

	subscriptionQueuePrefix = "stomp-subscription-"
)

// knownQueue is one that the connection has declared, or has checked to exist.
type knownQueue struct {
	kind destinationKind
	name string
}

// firstUse is true unless the connection remembers the queue.
func (c *codec) firstUse(d destination) bool {
	if _, known := c.known[knownQueue{d.kind, d.key}]; known {
		return false
	}
	if len(c.known) == maxKnownQueues {
		clear(c.known)
	}
	c.known[knownQueue{d.kind, strings.Clone(d.key)}] = false
	return true
}

// declareOnce declares the queue of a /queue/ destination. As in RabbitMQ, only
// the first frame that names it has to repeat its arguments.
func (c *codec) declareOnce(ch *session.Channel, f *frame, d destination) error {
	// An auto-delete queue may have gone with an earlier subscription.
	_, asksAutoDelete := f.lookUp("auto-delete")
	if !c.firstUse(d) && (!asksAutoDelete || !c.known[knownQueue{d.kind, d.key}]) {
		return nil
	}
	durable, err := f.flag("durable", true)
	if err != nil {
		return err
	}
	queue, err := describeQueue(f, command.Queue{Name: d.key, Durable: durable})
	if err != nil {
		return err
	}
	c.known[knownQueue{d.kind, strings.Clone(d.key)}] = queue.AutoDelete
	return ch.Request(command.DeclareQueue{Queue: queue}, true)
}

// asksDurable reads both of the names that RabbitMQ has for a durable subscription.
func asksDurable(f *frame) (bool, error) {
	persistent, err := f.flag("persistent", false)
	if err != nil {
		return false, err
	}
	return f.flag("durable", persistent)
}

// bindQueue gives a subscription to a topic or an exchange its queue.
func (c *codec) bindQueue(f *frame, d destination) (name string, err error) {
	durable, err := asksDurable(f)
	if err != nil {
		return "", err
	}
	usual := command.Queue{Name: f.get("x-queue-name"), Durable: durable, AutoDelete: true, Exclusive: d.kind == toExchange && !durable}
	queue, err := describeQueue(f, usual)
	if err != nil {
		return "", err
	}
	id, hasID := f.lookUp("id")
	switch {
	case len(queue.Name) > amqp.MaxShortString:
		return "", invalid("the header 'x-queue-name' is longer than %d bytes", amqp.MaxShortString)
	case queue.Name != "":
	case durable && !hasID:
		return "", invalid("a durable subscription needs the header 'id'")
	case durable:
		queue.Name = durableQueueName(d.key, id)
	default:
		// Nobody could find this queue again, so it must not outlive the subscription, even one that is refused.
		queue.Name, queue.AutoDelete, queue.Exclusive = subscriptionQueuePrefix+session.RandomToken(), true, true
	}
	if err := c.main.Request(command.DeclareQueue{Queue: queue}, true); err != nil {
		return "", err
	}
	return queue.Name, c.main.Request(command.BindQueue{Source: d.exchange, Destination: queue.Name, RoutingKey: d.key}, true)
}

// durableQueueName is the one that RabbitMQ gives, so that a subscriber finds its
// queue after a migration. It hashes the pair of strings in Erlang's external format.
func durableQueueName(key, id string) string {
	const formatVersion, tupleTag, emptyTag, stringTag = 131, 104, 106, 107
	term := []byte{formatVersion, tupleTag, 2}
	for _, text := range []string{key, id} {
		if text == "" {
			term = append(term, emptyTag)
			continue
		}
		term = binary.BigEndian.AppendUint16(append(term, stringTag), uint16(len(text)))
		term = append(term, text...)
	}
	sum := md5.Sum(term) //nolint:gosec // see the import
	return subscriptionQueuePrefix + base64.RawURLEncoding.EncodeToString(sum[:])
}

// describeQueue changes a queue as the headers ask.
func describeQueue(f *frame, queue command.Queue) (command.Queue, error) {
	for _, h := range f.headers {
		var err error
		switch h.name {
		case "auto-delete":
			queue.AutoDelete, err = h.flag()
		case "exclusive":
			queue.Exclusive, err = h.flag()
		case "x-queue-type", "x-overflow", "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-max-age":
			queue.Arguments = queue.Arguments.Append(h.name, amqp.String(h.value))
		case "x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-max-priority",
			"x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes":
			var n int64
			n, err = h.number(0, math.MaxInt64)
			queue.Arguments = queue.Arguments.Append(h.name, amqp.Int64(n))
		}
		if err != nil {
			return queue, err
		}
	}
	return queue, nil
}
