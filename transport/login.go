package transport

import (
	"context"
	"crypto/x509"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// A login waits clusterWait for a node that is starting or between leaders.
const (
	clusterWait  = 3 * time.Second
	clusterRetry = 50 * time.Millisecond
)

// tokenAsName keeps a token out of the log when a client gives it as its user name.
const tokenAsName = "(a token, which belongs in the password)"

// Authenticator checks logins, once it has caught up with the cluster. A
// refusal is an *amqp.Error with AccessRefused; any other error means that the
// login could not be checked.
type Authenticator interface {
	// Identify takes a password, or an access token in its place.
	Identify(ctx context.Context, user, password string, peer netip.Addr) (auth.Identity, error)

	// Certificate names the user of a verified client certificate.
	Certificate(ctx context.Context, cert *x509.Certificate, peer netip.Addr) (user string, err error)
}

// Mechanisms are those of SASL that this client may log in with.
func (c *Conn) Mechanisms() []string {
	if c.clientCertificate() != nil {
		return []string{"PLAIN", "AMQPLAIN", "EXTERNAL"}
	}
	return []string{"PLAIN", "AMQPLAIN"}
}

// LogIn checks the response to a SASL mechanism. Like the other ways to log in,
// and Open, it returns nil or a refusal.
func (c *Conn) LogIn(ctx context.Context, mechanism, response string) error {
	c.Peer.Mechanism = mechanism
	var user, password string
	var wellFormed bool
	switch mechanism {
	case "PLAIN":
		user, password, wellFormed = parsePlain(response)
	case "AMQPLAIN":
		user, password, wellFormed = parseAMQPlain(response)
	case "EXTERNAL":
		return c.LogInWithCertificate(ctx)
	default:
		return amqp.ConnectionError(amqp.CommandInvalid, "unknown authentication mechanism '%s'", mechanism)
	}
	if !wellFormed {
		return amqp.ConnectionError(amqp.AccessRefused, "the %s response holds no user name and password", mechanism)
	}
	return c.LogInWithPassword(ctx, user, password)
}

// LogInWithPassword makes the connection the user's, if the password is theirs.
// With an access token for a password, the name counts for nothing.
func (c *Conn) LogInWithPassword(ctx context.Context, user, password string) error {
	if auth.LooksLikeToken(user) {
		user = tokenAsName
	}
	c.Peer.User = user // the log names a refused user too
	return c.identify(ctx, func(from netip.Addr) (auth.Identity, error) {
		return c.Config.Auth.Identify(ctx, user, password, from)
	})
}

// LogInWithCertificate makes the connection that of the user whom its certificate names.
func (c *Conn) LogInWithCertificate(ctx context.Context) error {
	certificate := c.clientCertificate()
	if certificate == nil {
		return amqp.ConnectionError(amqp.AccessRefused, "EXTERNAL needs TLS with a verified client certificate")
	}
	return c.logIn(ctx, func(from netip.Addr) (string, error) {
		return c.Config.Auth.Certificate(ctx, certificate, from)
	})
}

// logIn is identify for a check that names a stored user.
func (c *Conn) logIn(ctx context.Context, check func(from netip.Addr) (user string, err error)) error {
	return c.identify(ctx, func(from netip.Addr) (auth.Identity, error) {
		user, err := check(from)
		c.Peer.User = user // the log names a refused user too
		return auth.Stored(command.User{Name: user}), err
	})
}

// identify is the only place that gives a connection its identity.
func (c *Conn) identify(ctx context.Context, check func(from netip.Addr) (auth.Identity, error)) error {
	from := addressOf(c.socket.RemoteAddr()).Addr()
	return retryUnavailable(ctx, func() error {
		who, err := check(from)
		if err != nil {
			return describeOutage(err)
		}
		c.Peer.User = who.Name
		if !who.Outside() {
			err = c.checkPage(who.Name)
		}
		if err == nil {
			c.identity = who
		}
		return err
	})
}

// describeOutage makes a refusal of an outside source's failure, so that it is not asked again at once.
func describeOutage(err error) error {
	if outage, isOutage := errors.AsType[*auth.Outage](err); isOutage {
		return session.Unavailable(outage)
	}
	return err
}

// principal is what an identity may do in the vhost of c.Peer.
func (c *Conn) principal(who auth.Identity) (session.Principal, error) {
	if !who.Outside() {
		return session.AsUser(who.Name), nil
	}
	if !who.MayEnter(c.Peer.VHost) {
		return session.Principal{}, amqp.ConnectionError(amqp.NotAllowed, "access to vhost '%s' refused for user '%s'", c.Peer.VHost, who.Name)
	}
	return session.AsGrantee(who.Name, who.In(c.Peer.VHost)), nil
}

// HasToken tells whether the client logged in with an access token, and so has something to Renew.
func (c *Conn) HasToken() bool { return c.identity.Source == auth.OAuth }

// Renew gives an open connection the scopes and the expiry of a new token for
// the same user. The session then has an Answered event with no Channel, for
// command.OpRenewPrincipal. An error is a refusal, after which the old token still counts.
func (c *Conn) Renew(token string) error {
	if !c.HasToken() {
		return amqp.ConnectionError(amqp.NotAllowed, "user '%s' did not log in with a token, and so has none to renew", c.Peer.User)
	}
	who, err := c.Config.CheckToken(c.alive, token)
	if refusal, refused := errors.AsType[*amqp.Error](err); refused {
		return amqp.ConnectionError(amqp.NotAllowed, "the new token was refused: %s", refusal.Text)
	}
	if err != nil {
		return session.Unavailable(err)
	}
	if who.Name != c.identity.Name {
		return amqp.ConnectionError(amqp.NotAllowed, "the new token was refused: it is for user '%s', not '%s'", who.Name, c.identity.Name)
	}
	principal, err := c.principal(who)
	if err != nil {
		return err
	}
	return c.Session.Renew(principal)
}

func (c *Conn) clientCertificate() *x509.Certificate {
	if secured := c.secured(); secured != nil && !c.page().Foreign {
		if chains := secured.ConnectionState().VerifiedChains; len(chains) > 0 {
			return chains[0][0]
		}
	}
	return nil
}

// Open counts a client that has logged in against the node's limit, and opens
// its session in the vhost of c.Peer. It fills in open.Peer.
func (c *Conn) Open(ctx context.Context, open command.OpenConnection) error {
	principal, err := c.principal(c.identity)
	if err != nil {
		return err
	}
	c.identity.Scopes = nil // the machine keeps them from here on
	if err := c.server.admit(); err != nil {
		return err
	}
	c.admitted = true
	if err := retryUnavailable(ctx, c.Session.Attach); err != nil {
		return err
	}
	// A shutdown ends ctx before it stops the session with the right reason.
	deadline, _ := ctx.Deadline()
	inTime, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	open.Peer = c.Peer
	return c.Session.Open(inTime, principal, open)
}

// retryUnavailable returns nil or a refusal.
func retryUnavailable(ctx context.Context, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, clusterWait)
	defer cancel()
	for {
		err := attempt()
		if err == nil || isRefusal(err) {
			return err
		}
		if sleep(ctx, clusterRetry) != nil {
			if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
				err = command.ErrUnavailable
			}
			return session.Unavailable(err)
		}
	}
}

// parsePlain ignores the identity to act as: the one that logs in counts.
func parsePlain(response string) (user, password string, ok bool) {
	fields := strings.SplitN(response, "\x00", 3)
	if len(fields) != 3 {
		return "", "", false
	}
	return fields[1], fields[2], true
}

func parseAMQPlain(response string) (user, password string, ok bool) {
	login, _ := amqp.Table(response).Get("LOGIN")
	secret, _ := amqp.Table(response).Get("PASSWORD")
	user, hasUser := login.Text()
	password, hasPassword := secret.Text()
	return user, password, hasUser && hasPassword
}
