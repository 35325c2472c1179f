package session

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Principal is whose permissions a session has. The zero value has none.
type Principal struct {
	user     string
	isBroker bool
}

// AsUser has the permissions of a user, whose login the caller has checked.
func AsUser(name string) Principal { return Principal{user: name} }

// AsBroker has every permission. It is for what the broker does on its own account.
func AsBroker() Principal { return Principal{isBroker: true} }

// sign makes open act for the principal.
func (p Principal) sign(open *command.OpenConnection) error {
	if p.user == "" && !p.isBroker {
		return amqp.ConnectionError(amqp.AccessRefused, "the login names no user")
	}
	open.Peer.User = p.user
	return nil
}
