package fsm

import (
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const (
	maxUsers = 100_000

	administratorTag = "administrator"
	impersonatorTag  = "impersonator"
)

type user struct {
	userRecord
	connections, channels int
}

type userRecord struct {
	command.User
	Quotas quotas
}

func (u *user) hasTag(tag string) bool { return slices.Contains(u.Tags, tag) }

func (m *Machine) findUser(name string) (*user, *amqp.Error) {
	if u := m.users.get(name); u != nil {
		return u, nil
	}
	return nil, amqp.ChannelError(amqp.NotFound, "no user '%s'", name)
}

func (m *Machine) putUser(c command.PutUser) (existed bool, err *amqp.Error) {
	if err := checkName("user", c.Name); err != nil {
		return false, err
	}
	m.usersChanged = m.state.Index
	u := m.users.get(c.Name)
	if u == nil {
		if m.users.len() >= maxUsers {
			return false, tooMany("users", maxUsers)
		}
		return m.users.put(c.Name, &user{userRecord: userRecord{User: c.User}}), nil
	}
	if c.KeepPassword {
		c.PasswordHash, c.HashingAlgorithm = u.PasswordHash, u.HashingAlgorithm
	}
	if !slices.Contains(c.Tags, administratorTag) {
		if err := m.checkOtherAdministrator(u); err != nil {
			return true, err
		}
	}
	u.User = c.User
	return true, nil
}

// checkOtherAdministrator keeps a cluster from being left with nobody who can administer it.
func (m *Machine) checkOtherAdministrator(leaving *user) *amqp.Error {
	if !leaving.hasTag(administratorTag) || !m.has(lastAdministratorStays) {
		return nil
	}
	for u := range m.users.all() {
		if u != leaving && u.hasTag(administratorTag) {
			return nil
		}
	}
	return amqp.ChannelError(amqp.PreconditionFailed, "user '%s' is the only administrator: make another one first", leaving.Name)
}

func (m *Machine) deleteUser(name string) (existed bool, err *amqp.Error) {
	u := m.users.get(name)
	if u == nil {
		return false, nil
	}
	if err := m.checkOtherAdministrator(u); err != nil {
		return true, err
	}
	m.disconnect(fmt.Sprintf("user '%s' is deleted", name), func(conn *connection) bool { return conn.user == u })
	for v := range m.vhosts.all() {
		v.permissions.remove(name)
		v.clearTopicPermissions(name)
	}
	m.usersChanged = m.state.Index
	return m.users.remove(name), nil
}

// UsersChanged is the index of the last entry that put or deleted a user. It is local to this Machine.
func (m *Machine) UsersChanged() uint64 { return m.usersChanged }
