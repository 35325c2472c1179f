package api

import (
	"cmp"
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/session"
)

var connectionRoutes = []route{
	{"GET", "connections", management, (*request).listConnections},
	{"GET", "vhosts/{vhost}/connections", management, (*request).listConnections},
	{"GET", "connections/{connection}", management, (*request).getConnection},
	{"DELETE", "connections/{connection}", management, (*request).closeConnection},
	{"GET", "connections/username/{user}", management, (*request).listConnectionsOfUser},
	{"DELETE", "connections/username/{user}", management, (*request).closeConnectionsOfUser},
}

func (r *request) connectionFields() listing.Fields[command.ConnectionInfo] {
	type C = command.ConnectionInfo
	alarms := session.ReadAlarms(r.Broker)
	return listing.Fields[C]{
		field("name", func(c *C) any { return c.Name }),
		field("node", func(c *C) any { return c.NodeName }),
		field("user", func(c *C) any { return c.User }),
		field("vhost", func(c *C) any { return c.VHost }),
		field("state", func(c *C) any {
			if alarms.Blocking(c.VHost) != nil {
				return "blocking"
			}
			return "running"
		}),
		fixed[C]("type", "network"),
		field("protocol", func(c *C) any { return cmp.Or(c.Protocol, "AMQP 0-9-1") }),
		field("container_id", func(c *C) any { return only(c.Protocol == "AMQP 1-0", c.ClientID) }),
		field("auth_mechanism", func(c *C) any { return c.Mechanism }),
		field("host", func(c *C) any { return c.Host }),
		field("port", func(c *C) any { return int(c.Port) }),
		field("peer_host", func(c *C) any { return c.PeerHost }),
		field("peer_port", func(c *C) any { return int(c.PeerPort) }),
		field("ssl", func(c *C) any { return c.TLS }),
		field("channels", func(c *C) any { return c.Channels }),
		field("channel_max", func(c *C) any { return int(c.ChannelMax) }),
		field("frame_max", func(c *C) any { return int64(c.FrameMax) }),
		field("timeout", func(c *C) any { return int(c.HeartbeatSeconds) }),
		field("connected_at", func(c *C) any { return int64(c.ConnectedAt) }),
		field("client_properties", func(c *C) any { return c.ClientProperties }),
		field("user_provided_name", clientName),
	}
}

// clientName is the name that a client gave its connection.
func clientName(c *command.ConnectionInfo) any {
	name, given := c.ClientProperties.Get("connection_name")
	return only(given, name)
}

// connections lists those that the path selects and the caller may see.
func (r *request) connections() iter.Seq[command.ConnectionInfo] {
	seesAll := r.has(monitoring)
	return filtered(paged.Connections(r.Broker), func(c command.ConnectionInfo) bool {
		return (seesAll || r.owns(c)) && r.selects("vhost", c.VHost) && r.selects("user", c.User)
	})
}

// findConnection refuses another user's connection to a caller without the access.
func (r *request) findConnection(name string, others access) (command.ConnectionInfo, error) {
	for c := range paged.Connections(r.Broker) {
		if c.Name == name {
			return c, r.mayActIf(r.owns(c), others)
		}
	}
	return command.ConnectionInfo{}, errNotFound
}

func (r *request) listConnections() error {
	count, _ := r.countClients()
	return sendCountedList(r, r.connectionFields(), r.connections(), count)
}

func (r *request) listConnectionsOfUser() error {
	if err := r.mayActIf(r.path["user"] == r.user.Name, monitoring); err != nil {
		return err
	}
	return r.listConnections()
}

func (r *request) getConnection() error {
	c, err := r.findConnection(r.path["connection"], monitoring)
	if err != nil {
		return err
	}
	return sendObject(r, r.connectionFields(), c)
}

func (r *request) closeConnection() error {
	c, err := r.findConnection(r.path["connection"], administrator)
	if err != nil {
		return err
	}
	return r.kick(slices.Values([]command.ConnectionInfo{c}))
}

func (r *request) closeConnectionsOfUser() error {
	if err := r.mayActIf(r.path["user"] == r.user.Name, administrator); err != nil {
		return err
	}
	return r.kick(filtered(r.connections(), func(c command.ConnectionInfo) bool { return r.owns(c) || r.has(administrator) }))
}

func (r *request) kick(connections iter.Seq[command.ConnectionInfo]) error {
	reason := cmp.Or(r.http.Header.Get("X-Reason"), r.query.Get("reason"), "Closed via management plugin")
	if err := jsontable.CheckShort("X-Reason", reason); err != nil {
		return invalid(err)
	}
	kicks := mapped(connections, func(c command.ConnectionInfo) command.Command {
		return command.KickConnection{Connection: c.Ref, Reason: reason}
	})
	return r.administerAll(slices.Collect(kicks))
}
