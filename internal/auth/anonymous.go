package auth

import (
	"context"
	"fmt"
	"net/netip"
)

// Nobody, as the user for clients without a login, refuses them.
const Nobody = "none"

// Anonymous checks that a client without a login may be this user. Guest must
// still have its public password: who changes that expects to shut others out.
func (a *Authenticator) Anonymous(ctx context.Context, user string, peer netip.Addr) error {
	switch {
	case user == Nobody, user == Guest && !a.Uses(Internal):
		return Refuse("a user name and password are needed")
	case user == Guest && !peer.Unmap().IsLoopback():
		return Refuse("a client without a user name can only connect from loopback, unless anonymous-login-user is set")
	case user == Guest:
		return a.Password(ctx, Guest, Guest, peer)
	}
	if err := a.state.CatchUp(ctx); err != nil {
		return fmt.Errorf("read the users: %w", err)
	}
	if _, found := a.lookUp(user); !found {
		return Refuse("anonymous-login-user is %q, and there is no such user", user)
	}
	return nil
}
