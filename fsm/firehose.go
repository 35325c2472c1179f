package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

// This file is RabbitMQ's firehose. A copy shares the body of its original, and
// has the rest in its overlay.
const (
	workPerTraceCopy = 64

	// What passes these is left out of a copy, so that it fits in a frame.
	maxCopiedHeaderBytes = 32 << 10
	maxCopiedNames       = 128 // of queues, and of routing keys
)

// traceCopy waits for the end of its entry, since the router is busy when it is made.
type traceCopy struct {
	vhost   *vhost
	channel *channel // nil for a will
	willOf  string   // the user
	message command.Message

	routed      []*queueState // of a publish
	queue       *queueState   // of a delivery
	redelivered bool
}

func (m *Machine) copyToFirehose(c traceCopy) {
	x := c.vhost.exchanges.get(command.TraceExchange)
	if x == nil || x.bindings == 0 || c.message.Overlay.IsTraceCopy() {
		return
	}
	m.charge(workPerTraceCopy)
	c.routed = slices.Clone(c.routed[:min(len(c.routed), maxCopiedNames)])
	m.traceCopies = append(m.traceCopies, c)
}

// sendTraceCopies may cause deliveries, and so more copies.
func (m *Machine) sendTraceCopies() {
	for i := 0; i < len(m.traceCopies) && m.fault == nil; i++ {
		if c := m.traceCopies[i]; m.vhosts.get(c.vhost.Name) == c.vhost {
			m.sendTraceCopy(&c)
		}
	}
	m.traceCopies = nil
}

func (m *Machine) sendTraceCopy(c *traceCopy) {
	stored, ok := m.readMessage(c.message)
	if !ok {
		return
	}
	keys := stored.keys()
	stored.changes.Apply(&stored.envelope, &stored.properties)
	key := "publish." + string(stored.envelope.Exchange)
	if c.queue != nil {
		key = "deliver." + publicName(c.queue)
	}
	key = key[:min(len(key), amqp.MaxShortString)]
	changes := command.Changes{
		TraceCopy: true, Chunks: stored.changes.Chunks, Exchange: command.TraceExchange, RoutingKey: key, Headers: c.headers(&stored, keys),
	}
	a := arrival{Message: c.message, TTL: queue.Unlimited, headers: changes.Headers, read: true, moved: true}
	a.Message.Overlay = changes.Overlay()

	x := c.vhost.exchanges.get(command.TraceExchange)
	m.router.message = routing.Message{Keys: [][]byte{[]byte(key)}, Headers: changes.Headers}
	queues := m.route(x, &a, nil)
	if !m.hasMemoryFor(queues, 0) {
		m.dropFromExchange(x, command.DropRefused, 1)
		return
	}
	x.countPublish(len(queues))
	m.countInflow(inflowOrigin{exchange: x}, queues)
	m.place(&a, queues)
}

func (c *traceCopy) headers(stored *storedMessage, keys [][]byte) amqp.Table {
	var routingKeys, routed []amqp.Value
	for _, key := range keys {
		routingKeys = append(routingKeys, amqp.String(string(key)))
	}
	node, peer, number := "", command.Peer{User: c.willOf}, uint16(0)
	if ch := c.channel; ch != nil {
		node, peer, number = ch.connection.epoch.NodeName, ch.connection.Peer, ch.Number
	}
	headers := amqp.Table{}.
		Append("exchange_name", amqp.String(string(stored.envelope.Exchange))).
		Append("routing_keys", amqp.Array(routingKeys[:min(len(keys), maxCopiedNames)]...)).
		Append("properties", amqp.Nested(propertiesAsTable(&stored.properties))).
		Append("node", amqp.String(node)).
		Append("vhost", amqp.String(c.vhost.Name)).
		Append("connection", amqp.String(peer.Name)).
		Append("channel", amqp.Int32(int32(number))).
		Append("user", amqp.String(peer.User))
	if c.queue != nil {
		var redelivered int32
		if c.redelivered {
			redelivered = 1
		}
		return headers.Append("redelivered", amqp.Int32(redelivered))
	}
	for _, q := range c.routed {
		routed = append(routed, amqp.String(publicName(q)))
	}
	return headers.Append("routed_queues", amqp.Array(routed...))
}

func propertiesAsTable(p *amqp.Properties) amqp.Table {
	table := amqp.Table{}
	add := func(flag uint16, name string, value amqp.Value) {
		if p.Flags&flag != 0 {
			table = table.Append(name, value)
		}
	}
	text := func(flag uint16, name string, value []byte) { add(flag, name, amqp.String(string(value))) }
	text(amqp.HasContentType, "content_type", p.ContentType)
	text(amqp.HasContentEncoding, "content_encoding", p.ContentEncoding)
	// Nested one level deeper, headers might no longer pass a client's or the broker's own checks.
	headers := amqp.Table{}.Append("properties", amqp.Nested(amqp.Table{}.Append("headers", amqp.Nested(p.Headers))))
	if len(p.Headers) <= maxCopiedHeaderBytes && headers.Validate() == nil {
		add(amqp.HasHeaders, "headers", amqp.Nested(p.Headers))
	}
	add(amqp.HasDeliveryMode, "delivery_mode", amqp.Int32(int32(p.DeliveryMode)))
	add(amqp.HasPriority, "priority", amqp.Int32(int32(p.Priority)))
	text(amqp.HasCorrelationID, "correlation_id", p.CorrelationID)
	text(amqp.HasReplyTo, "reply_to", p.ReplyTo)
	text(amqp.HasExpiration, "expiration", p.Expiration)
	text(amqp.HasMessageID, "message_id", p.MessageID)
	add(amqp.HasTimestamp, "timestamp", amqp.Int32(int32(p.Timestamp))) // RabbitMQ's is a signed int too
	text(amqp.HasType, "type", p.Type)
	text(amqp.HasUserID, "user_id", p.UserID)
	text(amqp.HasAppID, "app_id", p.AppID)
	text(amqp.HasClusterID, "cluster_id", p.ClusterID)
	return table
}

// publicName hides the name of a reply queue, which is an address that only its caller may give away.
func publicName(q *queueState) string {
	if q.Reply {
		return command.ReplyTo
	}
	return q.Name
}
