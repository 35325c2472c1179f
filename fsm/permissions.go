package fsm

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

// The kinds of access, as the checks name them.
const (
	configure = command.Configure
	write     = command.Write
	read      = command.Read
	none      = command.Accesses // a passive declare needs no permission
)

type patterns [none]pattern

// compilePatterns reads an empty pattern as RabbitMQ does: it grants nothing.
func compilePatterns(texts [none]string) (compiled patterns, err *amqp.Error) {
	for i, text := range texts {
		if text == "" {
			text = "^$"
		}
		compiled[i], err = compilePattern(text)
		if err != nil {
			break
		}
	}
	return compiled, err
}

// Grants tells whether a permission's pattern covers a name.
func Grants(pattern, name string) bool {
	compiled, err := compilePattern(cmp.Or(pattern, "^$"))
	return err == nil && compiled.matches(name)
}

type permission struct {
	command.Permission
	patterns patterns
}

func fullPermission(vhost, user string) *permission {
	return &permission{Permission: command.Permission{VHost: vhost, User: user, Configure: ".*", Write: ".*", Read: ".*"}}
}

func (conn *connection) allow(need command.Access, kind, name string) *amqp.Error {
	if need == none {
		return nil
	}
	if name == "" && kind == "exchange" {
		name = "amq.default"
	}
	if conn.principal.may(need, name) {
		return nil
	}
	return amqp.ChannelError(amqp.AccessRefused, "%s access to %s refused for user '%s'", need, conn.vhost.describe(kind, name), conn.Peer.User)
}

// allowForwarding checks an argument that passes an object's messages on to an
// exchange: the user must be able to do the same by hand.
func (conn *connection) allowForwarding(kind, name string, arguments amqp.Table, argument string) *amqp.Error {
	value, _ := arguments.Get(argument)
	target, given := value.Text()
	if !given {
		return nil
	}
	if err := conn.allow(read, kind, name); err != nil {
		return err
	}
	return conn.allow(write, "exchange", target)
}

func (m *Machine) findGrantee(vhostName, userName string) (*vhost, *user, *amqp.Error) {
	v, err := m.findVHost(vhostName)
	if err != nil {
		return nil, nil, err
	}
	u, err := m.findUser(userName)
	return v, u, err
}

func (m *Machine) putPermission(p command.Permission) (existed bool, err *amqp.Error) {
	v, u, err := m.findGrantee(p.VHost, p.User)
	if err != nil {
		return false, err
	}
	compiled, err := compilePatterns([none]string{p.Configure, p.Write, p.Read})
	if err == nil {
		err = m.admitPatterns(compiled[:]...)
	}
	if err != nil {
		return false, err
	}
	existed = v.permissions.put(p.User, &permission{p, compiled})
	if existed && u.connections > 0 {
		for _, conn := range m.working(func(conn *connection) bool { return conn.vhost == v && conn.user == u }) {
			m.stopForbiddenConsumers(conn)
		}
	}
	return existed, nil
}

func (m *Machine) stopForbiddenConsumers(conn *connection) {
	for _, ch := range inOrder(conn.channels) {
		for _, c := range inOrder(ch.consumers) {
			if err := conn.allow(read, "queue", c.queue.Name); err != nil && !c.queue.Reply {
				m.fail(ch, command.OpConsume, err)
				break
			}
		}
	}
}

func (m *Machine) deletePermission(c command.DeletePermission) (existed bool, err *amqp.Error) {
	v, u, err := m.findGrantee(c.VHost, c.User)
	if err != nil {
		return false, err
	}
	m.disconnect(fmt.Sprintf("access to vhost '%s' was taken from user '%s'", v.Name, u.Name),
		func(conn *connection) bool { return conn.vhost == v && conn.user == u })
	return v.permissions.remove(c.User), nil
}

type topicPermission struct {
	command.TopicPermission
	patterns patterns
}

// allowedKeys are the patterns of which a routing key on an exchange must match one.
func (conn *connection) allowedKeys(need command.Access, x *exchange) []pattern {
	if x == nil || x.kind() != routing.Topic {
		return anyKey
	}
	if conn.user != nil && strings.HasPrefix(conn.Peer.Protocol, command.MQTTProtocol) {
		return conn.keysOfClient(need, x)
	}
	return conn.principal.routingKeys(need, x.Name)
}

func (conn *connection) allowKey(allowed []pattern, need command.Access, exchange string, key []byte) *amqp.Error {
	for _, p := range allowed {
		if p.matchesAll() || p.matches(string(key)) {
			return nil
		}
	}
	return amqp.ChannelError(amqp.AccessRefused, "%s access to topic '%s' in exchange '%s' in vhost '%s' refused for user '%s'",
		need, string(key), exchange, conn.vhost.Name, conn.Peer.User)
}

func (m *Machine) putTopicPermission(p command.TopicPermission) (existed bool, err *amqp.Error) {
	v, _, err := m.findGrantee(p.VHost, p.User)
	if err != nil {
		return false, err
	}
	variables := strings.NewReplacer("{username}", regexp.QuoteMeta(p.User), "{vhost}", regexp.QuoteMeta(p.VHost))
	compiled, err := compilePatterns([none]string{write: variables.Replace(p.Write), read: variables.Replace(p.Read)})
	if err == nil {
		err = m.admitPatterns(compiled[:]...)
	}
	if err != nil {
		return false, err
	}
	return v.topicPermissions.put(pairKey(p.User, p.Exchange), &topicPermission{p, compiled}), nil
}

func (m *Machine) deleteTopicPermission(c command.DeleteTopicPermission) (existed bool, err *amqp.Error) {
	v, _, err := m.findGrantee(c.VHost, c.User)
	switch {
	case err != nil:
		return false, err
	case c.All:
		return v.clearTopicPermissions(c.User), nil
	default:
		return v.topicPermissions.remove(pairKey(c.User, c.Exchange)), nil
	}
}

func (v *vhost) clearTopicPermissions(user string) (existed bool) {
	var keys []string
	for t := range v.topicPermissions.from(pairKey(user, "")) {
		if t.User != user {
			break
		}
		keys = append(keys, pairKey(user, t.Exchange))
	}
	for _, key := range keys {
		v.topicPermissions.remove(key)
	}
	return len(keys) > 0
}
