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

// access is one of the three things that a permission grants.
type access int

const (
	configure access = iota
	write
	read
	none // a passive declare needs no permission
)

func (a access) String() string { return [...]string{"configure", "write", "read"}[a] }

type patterns [none]pattern

// compilePatterns reads an empty pattern as RabbitMQ does: it grants nothing.
func compilePatterns(texts [none]string) (compiled patterns, err *amqp.Error) {
	for i, text := range texts {
		if text == "" {
			text = "^$"
		}
		if compiled[i], err = compilePattern(text); err != nil {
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

func (conn *connection) allow(need access, kind, name string) *amqp.Error {
	if conn.user == nil || need == none {
		return nil
	}
	if name == "" && kind == "exchange" {
		name = "amq.default"
	}
	if p := conn.vhost.permissions.get(conn.user.Name); p != nil && p.patterns[need].matches(name) {
		return nil
	}
	return amqp.ChannelError(amqp.AccessRefused, "%s access to %s refused for user '%s'", need, conn.vhost.describe(kind, name), conn.user.Name)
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
	if err != nil {
		return false, err
	}
	if existed = v.permissions.put(p.User, &permission{p, compiled}); existed && u.connections > 0 {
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

// topicPermission returns nil where the user may use any key.
func (conn *connection) topicPermission(x *exchange) *topicPermission {
	if conn.user == nil || x == nil || x.kind() != routing.Topic {
		return nil
	}
	return conn.vhost.topicPermissions.get(pairKey(conn.user.Name, x.Name))
}

func (t *topicPermission) allow(need access, key string) *amqp.Error {
	if t.patterns[need].matches(key) {
		return nil
	}
	return amqp.ChannelError(amqp.AccessRefused,
		"%s access to topic '%s' in exchange '%s' in vhost '%s' refused for user '%s'", need, key, t.Exchange, t.VHost, t.User)
}

func (m *Machine) putTopicPermission(p command.TopicPermission) (existed bool, err *amqp.Error) {
	v, _, err := m.findGrantee(p.VHost, p.User)
	if err != nil {
		return false, err
	}
	variables := strings.NewReplacer("{username}", regexp.QuoteMeta(p.User), "{vhost}", regexp.QuoteMeta(p.VHost))
	compiled, err := compilePatterns([none]string{write: variables.Replace(p.Write), read: variables.Replace(p.Read)})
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
