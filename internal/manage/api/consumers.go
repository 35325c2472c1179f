package api

import (
	"iter"
	"maps"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

var consumerRoutes = []route{
	{"GET", "consumers", management, (*request).listConsumers},
	{"GET", "consumers/{vhost}", management, (*request).listConsumers},
}

type consumer = command.ConsumerInfo

var consumerFields = listing.Fields[consumer]{
	field("consumer_tag", func(c *consumer) any { return c.Tag }),
	field("queue.name", func(c *consumer) any { return c.Queue }),
	field("queue.vhost", func(c *consumer) any { return c.VHost }),
	field("ack_required", func(c *consumer) any { return !c.NoAck }),
	field("exclusive", func(c *consumer) any { return c.Exclusive }),
	field("active", func(c *consumer) any { return c.Active }),
	field("activity_status", func(c *consumer) any {
		if c.Active {
			return "up"
		}
		return "waiting"
	}),
	field("prefetch_count", func(c *consumer) any { return int(c.Prefetch) }),
	field("consumer_timeout", func(c *consumer) any { return max(int64(c.AckTimeout), 0) }),
	field("messages_unacknowledged", func(c *consumer) any { return c.Unacked }),
	field("oldest_unacked_age", func(c *consumer) any { return ageSince(c.UnackedSince) }),
	field("ack_rate", func(c *consumer) any { return rounded(c.Acks.Rate(wallNow())) }),
	field("stuck", func(c *consumer) any { return isStuck(c, wallNow(), command.Millis(defaultPatience.Milliseconds())) }),
	field("offset", func(c *consumer) any { return only(c.Offset != nil, c.Offset) }),
	field("arguments", func(c *consumer) any { return c.Arguments }),
	field("channel_details.name", func(c *consumer) any { return channelName(c.Connection.Name, c.Channel) }),
	field("channel_details.number", func(c *consumer) any { return int(c.Channel) }),
	field("channel_details.connection_name", func(c *consumer) any { return c.Connection.Name }),
	field("channel_details.node", func(c *consumer) any { return c.Connection.NodeName }),
	field("channel_details.user", func(c *consumer) any { return c.Connection.User }),
	field("channel_details.peer_host", func(c *consumer) any { return c.Connection.PeerHost }),
	field("channel_details.peer_port", func(c *consumer) any { return int(c.Connection.PeerPort) }),
}

func (r *request) consumersOf(connection command.ConnectionInfo) iter.Seq[consumer] {
	return slices.Values(paged.Read(r.Broker, func(v command.View) []consumer { return v.Consumers(connection.Ref) }))
}

func (r *request) internalConsumers(vhost string) iter.Seq[consumer] {
	return slices.Values(paged.Read(r.Broker, func(v command.View) []consumer { return v.InternalConsumers(vhost) }))
}

// listConsumers goes by vhost, not by user: a queue shows all its consumers too.
func (r *request) listConsumers() error {
	visible := map[string]bool{}
	for vhost := range r.vhostsUnless(monitoring) {
		if r.selects("vhost", vhost.Name) {
			visible[vhost.Name] = true
		}
	}
	connections := filtered(paged.Connections(r.Broker), func(c command.ConnectionInfo) bool { return visible[c.VHost] })
	all := func(yield func(consumer) bool) {
		for c := range paged.Across(connections, r.consumersOf) {
			if !yield(c) {
				return
			}
		}
		paged.Across(slices.Values(slices.Sorted(maps.Keys(visible))), r.internalConsumers)(yield)
	}
	return sendCountedList(r, consumerFields, all, r.countObjects(monitoring).Consumers)
}
