package transport

import (
	"context"
	"net/netip"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
)

// AnonymousAuthenticator is an Authenticator that can name a user for clients
// that give no login. With any other, they log in as guest, with its public password.
type AnonymousAuthenticator interface {
	Anonymous(ctx context.Context, peer netip.Addr) (user string, err error)
}

// LogInAnonymously is for a client that gives no login.
func (c *Conn) LogInAnonymously(ctx context.Context) error {
	if page := c.page(); page.Foreign {
		return amqp.ConnectionError(amqp.AccessRefused, "a web page from another origin, %.100q, must give a user name and password", page.Origin)
	}
	authenticator, ok := c.Config.Auth.(AnonymousAuthenticator)
	if !ok {
		return c.LogInWithPassword(ctx, auth.Guest, auth.Guest)
	}
	return c.logIn(ctx, func(from netip.Addr) (string, error) { return authenticator.Anonymous(ctx, from) })
}

// checkPage keeps guest, whose password is public, from the sites that a browser on this machine visits.
func (c *Conn) checkPage(user string) error {
	if page := c.page(); page.Remote && user == auth.Guest {
		return amqp.ConnectionError(amqp.AccessRefused, "user %q can only connect from loopback, and this web page is from %.100q", user, page.Origin)
	}
	return nil
}
