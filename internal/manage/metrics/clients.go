package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const protocol = "amqp091"

// total is a series that adds up some of the machine's counters.
type total struct {
	name, help string
	counters   []command.Counter
}

func totalOf(name, help string, counters ...command.Counter) total {
	return total{name, help, counters}
}

func (t total) in(counters *command.Counters) (sum uint64) {
	for _, c := range t.counters {
		sum += counters[c]
	}
	return sum
}

var publishTotals = []total{
	totalOf("received", "Messages published.", command.Published),
	totalOf("confirmed", "Messages confirmed to their publishers.", command.Confirmed),
	totalOf("routed", "Published messages, once for each queue that they were routed to.", command.Routed),
	totalOf("unroutable_dropped", "Messages that reached no queue and were dropped.", command.DroppedUnroutable),
	totalOf("unroutable_returned", "Mandatory messages that reached no queue.", command.Returned),
}

var deliveryTotals = []total{
	totalOf("delivered", "Messages delivered in any way.", command.Delivered, command.DeliveredNoAck, command.Got, command.GotNoAck),
	totalOf("delivered_consume_manual_ack", "Messages delivered to consumers that acknowledge.", command.Delivered),
	totalOf("delivered_consume_auto_ack", "Messages delivered to no-ack consumers.", command.DeliveredNoAck),
	totalOf("delivered_get_manual_ack", "Messages fetched with basic.get, to be acknowledged.", command.Got),
	totalOf("delivered_get_auto_ack", "Messages fetched with basic.get and no-ack.", command.GotNoAck),
	totalOf("get_empty", "Calls of basic.get on an empty queue.", command.GotEmpty),
	totalOf("redelivered", "Deliveries of messages that had been delivered before.", command.Redelivered),
	totalOf("acknowledged", "Messages acknowledged.", command.Acked),
}

// queueTypeLabel names a type as RabbitMQ's series do.
func queueTypeLabel(t command.QueueType) string { return "rabbit_" + t.String() + "_queue" }

// collectClients reports only this node's clients.
func (s *server) collectClients(out scrape, status *Status) {
	own := paged.Read(s.State, func(v command.View) command.Activity { return v.Activity(status.ID) })
	gauge(out, "rabbitmq_connections", "Open connections.", own.Connections)
	gauge(out, "rabbitmq_channels", "Open channels.", own.Channels)
	gauge(out, "rabbitmq_consumers", "Consumers.", own.Consumers)
	gauge(out, "rabbitmq_global_publishers", "Open channels that have published.", status.Publishers, "protocol", protocol)
	gauge(out, "warren_sockets", "Open AMQP sockets, logged in or not.", status.Sockets)
	gauge(out, "warren_blocked_connections", "Connections that an alarm has blocked.", status.BlockedConnections)
	counter(out, "rabbitmq_connections_opened_total", "Connections opened.", own.ConnectionsOpened)
	counter(out, "rabbitmq_connections_closed_total", "Connections closed.", own.ConnectionsClosed)
	counter(out, "rabbitmq_channels_opened_total", "Channels opened.", own.ChannelsOpened)
	counter(out, "rabbitmq_channels_closed_total", "Channels closed.", own.ChannelsClosed)
	for _, logins := range s.Logins.Totals() {
		counter(out, "rabbitmq_auth_attempts_total", "Credentials checked.", logins.Attempts, "protocol", logins.Protocol)
		counter(out, "rabbitmq_auth_attempts_succeeded_total", "Credentials accepted.", logins.Succeeded, "protocol", logins.Protocol)
		counter(out, "rabbitmq_auth_attempts_failed_total", "Credentials refused.", logins.Failed, "protocol", logins.Protocol)
	}

	collectProtocols(out, &own)
	publishing := &own.Traffic[command.Classic]
	counter(out, "rabbitmq_channel_messages_unroutable_dropped_total", "Messages that reached no queue and were dropped.", publishing[command.DroppedUnroutable])
	counter(out, "rabbitmq_channel_messages_unroutable_returned_total", "Mandatory messages that reached no queue.", publishing[command.Returned])
	sizes := status.MessageSizes
	out <- prometheus.MustNewConstHistogram(describe("rabbitmq_message_size_bytes", "Size of the bodies published over AMQP.", "protocol", protocol),
		sizes.Count, float64(sizes.SumBytes), sizes.UpTo)
}

// collectProtocols leaves out a protocol that no client of this node has spoken.
func collectProtocols(out scrape, own *command.Activity) {
	rest, consumers := command.ProtocolCounts{PublishedToConfirm: own.PublishedToConfirm, Traffic: own.Traffic}, own.Consumers
	for i := range own.Others {
		other := &own.Others[i]
		if other.ConnectionsOpened == 0 {
			continue
		}
		collectProtocol(out, command.OtherProtocols[i].Label, other, own.OtherConsumers[i])
		consumers -= own.OtherConsumers[i]
		rest.PublishedToConfirm -= other.PublishedToConfirm
		for queueType, counters := range other.Traffic {
			for c, n := range counters {
				rest.Traffic[queueType][c] -= n
			}
		}
	}
	collectProtocol(out, protocol, &rest, consumers)
}

func collectProtocol(out scrape, label string, counts *command.ProtocolCounts, consumers int) {
	gauge(out, "rabbitmq_global_consumers", "Consumers.", consumers, "protocol", label)
	for _, t := range publishTotals {
		counter(out, "rabbitmq_global_messages_"+t.name+"_total", t.help, t.in(&counts.Traffic[command.Classic]), "protocol", label)
	}
	counter(out, "rabbitmq_global_messages_received_confirm_total", "Messages published in confirm mode.", counts.PublishedToConfirm, "protocol", label)
	for queueType := range command.QueueTypes {
		for _, t := range deliveryTotals {
			counter(out, "rabbitmq_global_messages_"+t.name+"_total", t.help, t.in(&counts.Traffic[queueType]), "protocol", label, "queue_type", queueTypeLabel(queueType))
		}
	}
}
