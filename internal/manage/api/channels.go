package api

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/rates"
)

var channelRoutes = []route{
	{"GET", "channels", management, (*request).listChannels},
	{"GET", "vhosts/{vhost}/channels", management, (*request).listChannels},
	{"GET", "connections/{connection}/channels", management, (*request).listChannelsOfConnection},
	{"GET", "channels/{channel}", management, (*request).getChannel},
}

type channel struct {
	command.ChannelInfo
	connection *command.ConnectionInfo
}

func channelName(connection string, number uint16) string {
	return fmt.Sprintf("%s (%d)", connection, number)
}

func (r *request) channelFields() listing.Fields[measured[channel]] {
	fields := listing.Fields[channel]{
		field("name", func(c *channel) any { return channelName(c.connection.Name, c.Number) }),
		field("number", func(c *channel) any { return int(c.Number) }),
		field("node", func(c *channel) any { return c.connection.NodeName }),
		field("user", func(c *channel) any { return c.connection.User }),
		field("vhost", func(c *channel) any { return c.connection.VHost }),
		fixed[channel]("state", "running"),
		field("confirm", func(c *channel) any { return c.Confirms }),
		field("transactional", func(c *channel) any { return c.Transactional }),
		field("prefetch_count", func(c *channel) any { return int(c.Prefetch) }),
		field("global_prefetch_count", func(c *channel) any { return int(c.GlobalPrefetch) }),
		field("consumer_count", func(c *channel) any { return c.Consumers }),
		field("messages_unacknowledged", func(c *channel) any { return c.Unacked }),
		field("messages_uncommitted", func(c *channel) any { return c.UncommittedPublishes }),
		field("acks_uncommitted", func(c *channel) any { return c.UncommittedAcks }),
		fixed[channel]("messages_unconfirmed", 0), // a publish is confirmed as it is applied
		field("connection_details.name", func(c *channel) any { return c.connection.Name }),
		field("connection_details.user_provided_name", func(c *channel) any { return clientName(c.connection) }),
		field("connection_details.peer_host", func(c *channel) any { return c.connection.PeerHost }),
		field("connection_details.peer_port", func(c *channel) any { return int(c.connection.PeerPort) }),
	}
	measure := func(c *channel) rates.Reading { return r.Rates.Channel(c.connection.Ref, &c.ChannelInfo) }
	return append(plain(fields), statisticFields(r, measure, slices.Concat(publishStatistics, deliveryStatistics))...)
}

func (r *request) channelsOf(connection command.ConnectionInfo) iter.Seq[measured[channel]] {
	list := paged.Read(r.Broker, func(v command.View) []command.ChannelInfo { return v.Channels(connection.Ref) })
	return mapped(slices.Values(list), func(c command.ChannelInfo) measured[channel] { return unmeasured(channel{c, &connection}) })
}

func (r *request) listChannels() error {
	_, count := r.countClients()
	return sendCountedList(r, r.channelFields(), paged.Across(r.connections(), r.channelsOf), count)
}

func (r *request) listChannelsOfConnection() error {
	connection, err := r.findConnection(r.path["connection"], monitoring)
	if err != nil {
		return err
	}
	return sendList(r, r.channelFields(), r.channelsOf(connection))
}

func (r *request) getChannel() error {
	name := r.path["channel"]
	connectionName, _, _ := strings.Cut(name, " (")
	connection, err := r.findConnection(connectionName, monitoring)
	if err != nil {
		return err
	}
	consumers := field("consumer_details", func(c *measured[channel]) any {
		return consumerFields.All(slices.Collect(filtered(r.consumersOf(connection), func(o command.ConsumerInfo) bool { return o.Channel == c.info.Number })))
	})
	named := filtered(r.channelsOf(connection), func(c measured[channel]) bool { return channelName(connection.Name, c.info.Number) == name })
	return sendFirst(r, append(r.channelFields(), consumers), named)
}
