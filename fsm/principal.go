package fsm

import (
	"cmp"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// principal decides what a connection may do in its vhost.
type principal interface {
	may(need command.Access, name string) bool

	// routingKeys are the patterns of which a key on a topic exchange must match one.
	routingKeys(need command.Access, exchange string) []pattern

	// impersonates tells whether it may publish under any user_id.
	impersonates() bool
}

var anyKey = []pattern{{}}

// storedUser has the permissions that its user has at the moment.
type storedUser struct {
	user  *user
	vhost *vhost
}

func (s storedUser) may(need command.Access, name string) bool {
	p := s.vhost.permissions.get(s.user.Name)
	return p != nil && p.patterns[need].matches(name)
}

func (s storedUser) routingKeys(need command.Access, exchange string) []pattern {
	if p := s.vhost.topicPermissions.get(pairKey(s.user.Name, exchange)); p != nil {
		return p.patterns[need : need+1]
	}
	return anyKey
}

func (s storedUser) impersonates() bool { return s.user.hasTag(impersonatorTag) }

// grantee has the grants that came with its connection.
type grantee struct {
	impersonator bool
	grants       []grant
}

type grant struct {
	access           command.Access
	name, routingKey pattern
}

// broker is the principal of the node's own clients.
var broker = &grantee{impersonator: true, grants: []grant{{access: command.Configure}, {access: command.Write}, {access: command.Read}}}

func newGrantee(name string, p *command.Principal) (*grantee, *amqp.Error) {
	if len(p.Grants) > command.MaxGrants {
		return nil, amqp.ConnectionError(amqp.NotAllowed, "user '%s' has %d grants, more than the maximum (%d)", name, len(p.Grants), command.MaxGrants)
	}
	g := &grantee{impersonator: slices.Contains(p.Tags, impersonatorTag)}
	for _, given := range p.Grants {
		names, nameErr := compilePattern(cmp.Or(given.Name, "^$"))
		keys, keyErr := compilePattern(cmp.Or(given.RoutingKey, ".*"))
		if err := cmp.Or(nameErr, keyErr); err != nil {
			return nil, amqp.ConnectionError(amqp.NotAllowed, "a grant of user '%s' is wrong: %s", name, err.Text)
		}
		g.grants = append(g.grants, grant{given.Access, names, keys})
	}
	return g, nil
}

func (g *grantee) may(need command.Access, name string) bool {
	return slices.ContainsFunc(g.grants, func(each grant) bool { return each.access == need && each.name.matches(name) })
}

func (g *grantee) routingKeys(need command.Access, exchange string) (patterns []pattern) {
	for _, each := range g.grants {
		if each.access == need && each.name.matches(exchange) {
			patterns = append(patterns, each.routingKey)
		}
	}
	return patterns
}

func (g *grantee) impersonates() bool { return g.impersonator }

// checkUserID lets a connection publish under its own name. Consumers trust a
// stored user's name to mean that user, so an outside login cannot share it.
func (m *Machine) checkUserID(conn *connection, userID []byte) *amqp.Error {
	name := conn.Peer.User
	switch {
	case string(userID) == name && conn.user != nil, conn.principal.impersonates():
		return nil
	case string(userID) != name:
		return amqp.ChannelError(amqp.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", string(userID), name)
	case m.users.get(name) != nil:
		return amqp.ChannelError(amqp.PreconditionFailed, "user_id property set to '%s', which is a stored user, but the login was by OAuth or LDAP", name)
	}
	return nil
}

// principalOf finds whom a connection acts for. The user is nil unless that is a stored one.
func (m *Machine) principalOf(c *command.OpenConnection, v *vhost) (principal, *user, *amqp.Error) {
	u := m.users.get(c.Peer.User)
	switch {
	case c.IsBroker():
		return broker, nil, nil
	case c.Principal != nil:
		g, err := newGrantee(c.Peer.User, c.Principal)
		return g, nil, err
	case u == nil || v.permissions.get(u.Name) == nil:
		return nil, nil, amqp.ConnectionError(amqp.NotAllowed, "access to vhost '%s' refused for user '%s'", v.Name, c.Peer.User)
	default:
		return storedUser{u, v}, u, nil
	}
}

func (m *Machine) renewPrincipal(r request, conn *connection, renewed command.Principal) {
	g, err := newGrantee(conn.Peer.User, &renewed)
	if conn.Principal == nil {
		err = amqp.ConnectionError(amqp.NotAllowed, "the login of user '%s' is not one that can be renewed", conn.Peer.User)
	}
	if err != nil {
		m.failConnection(conn, 0, r.op, err)
		return
	}
	conn.Principal, conn.principal = &renewed, g
	m.revision++ // channels remember their last check
	m.watchExpiry(conn)
	m.answer(r, command.Reply{})
	m.stopForbiddenConsumers(conn)
}

// watchExpiry turns the principal's wall time into the machine's.
func (m *Machine) watchExpiry(conn *connection) {
	conn.touch()
	m.timers.clear(conn.Expiry.ID, &conn.Expiry.Due)
	if p := conn.Principal; p != nil && p.ExpiresAt != 0 {
		conn.Expiry.ID = m.newID()
		left := min(max(p.ExpiresAt, m.state.Wall)-m.state.Wall, queue.MaxSpanMillis)
		m.timers.set(conn.Expiry.ID, &conn.Expiry.Due, m.state.Now+left, conn)
	}
}

func (m *Machine) expireLogin(conn *connection) {
	m.failConnection(conn, 0, 0, amqp.ConnectionError(amqp.AccessRefused, "the credentials of user '%s' have expired", conn.Peer.User))
}
