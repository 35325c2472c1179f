package auth

import (
	"time"

	"github.com/warren-broker/warren/internal/command"
)

// Source is who vouches for a login.
type Source string

// The sources, as the setting login-order names them.
const (
	Internal Source = "internal" // the users that the cluster stores
	OAuth    Source = "oauth"
	LDAP     Source = "ldap"
)

// Identity is whom a login has shown a client to be.
//
// One from outside has just its own tags and scopes. Its name is a label, and
// must never be used to look up what a stored user may do.
type Identity struct {
	command.User // has a hash only if it is stored
	Source       Source
	Scopes       []Scope
	ExpiresAt    time.Time // zero for never
}

// Stored is the identity of one of the cluster's own users.
func Stored(user command.User) Identity { return Identity{User: user, Source: Internal} }

// Outside tells that no stored user stands behind the identity.
func (i Identity) Outside() bool { return i.Source != Internal }

// MayEnter tells whether an outside identity has any scope for a vhost.
func (i Identity) MayEnter(vhost string) bool {
	for _, scope := range i.Scopes {
		if scope.covers(vhost) {
			return true
		}
	}
	return false
}

// In is what an outside identity may do in a vhost.
func (i Identity) In(vhost string) command.Principal {
	p := command.Principal{Tags: i.Tags}
	if !i.ExpiresAt.IsZero() {
		p.ExpiresAt = command.Millis(i.ExpiresAt.UnixMilli())
	}
	for _, scope := range i.Scopes {
		if scope.covers(vhost) {
			p.Grants = append(p.Grants, scope.grant(vhost))
		}
	}
	return p
}
