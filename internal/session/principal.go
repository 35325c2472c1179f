package session

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Principal is whose permissions a session has. The zero value has none.
type Principal struct {
	user     string
	grants   *command.Principal // nil for a stored user
	isBroker bool
}

// AsUser has the permissions of a stored user, whose login the caller has checked.
func AsUser(name string) Principal { return Principal{user: name} }

// AsGrantee has just the given grants, until they expire. It is for a login
// that no stored user stands behind, such as a token.
func AsGrantee(name string, grants command.Principal) Principal {
	return Principal{user: name, grants: &grants}
}

// AsBroker has every permission. It is for what the broker does on its own account.
func AsBroker() Principal { return Principal{isBroker: true} }

// sign makes open act for the principal.
func (p Principal) sign(open *command.OpenConnection) error {
	if p.user == "" && !p.isBroker {
		return amqp.ConnectionError(amqp.AccessRefused, "the login names no user")
	}
	open.Peer.User, open.Principal = p.user, p.grants
	return nil
}

// Renew replaces the grants and the expiry of a session that was opened
// AsGrantee with those of a later login under the same name. It is Answered on
// no Channel. An error means that nothing was sent.
func (s *Session) Renew(who Principal) error {
	if who.grants == nil || who.user != s.user {
		return amqp.ConnectionError(amqp.NotAllowed, "the login of user '%s' can only be renewed by new grants for that user", s.user)
	}
	return s.request(0, command.RenewPrincipal(*who.grants), false)
}
