package auth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

var defaultOrder = []Source{OAuth, Internal, LDAP}

// TokenChecker is the source OAuth. Like a Directory, it refuses with an error
// from Refuse, and any other error means that it could not tell.
type TokenChecker interface {
	CheckToken(ctx context.Context, token string) (Identity, error)
}

// Directory is the source LDAP.
type Directory interface {
	CheckPassword(ctx context.Context, user, password string) (Identity, error)
}

// Outage means that an outside source could not be asked. Its text is for
// clients that have not logged in, and so leaves out the cause.
type Outage struct {
	Source Source
	Cause  error
}

func (o *Outage) Error() string {
	return fmt.Sprintf("the login cannot be checked, because the source %s is not available", o.Source)
}

// Attempt is what one source said of a login. Err is nil if it let the client in.
type Attempt struct {
	Source Source
	Err    error
}

// Identify finds whom a password or an access token belongs to, once it has
// caught up with the cluster.
func (a *Authenticator) Identify(ctx context.Context, user, password string, peer netip.Addr) (Identity, error) {
	who, _, err := a.Explain(ctx, user, password, peer)
	return who, err
}

// Explain is Identify with each source's own answer. Those tell which users
// exist, and so are for administrators.
func (a *Authenticator) Explain(ctx context.Context, user, password string, peer netip.Addr) (Identity, []Attempt, error) {
	sources := a.sourcesFor(password)
	if slices.Equal(sources, []Source{Internal}) {
		stored, err := a.Login(ctx, user, password, peer)
		return Stored(stored), []Attempt{{Internal, err}}, err
	}
	if err := a.state.CatchUp(ctx); err != nil {
		return Identity{}, nil, fmt.Errorf("read the users: %w", err)
	}
	// A name that is not stored costs a slow hash, to hide that. Only a refusal needs to pay it.
	if _, found := a.lookUp(user); !found && slices.Contains(sources, Internal) {
		sources = append(slices.DeleteFunc(sources, func(s Source) bool { return s == Internal }), Internal)
	}
	// Each source bounds its own wait, and one that hangs must not use up the time of the next.
	ctx = context.WithoutCancel(ctx)
	var attempts []Attempt
	for _, source := range sources {
		who, err := a.ask(ctx, source, user, password, peer)
		attempts = append(attempts, Attempt{source, err})
		if err == nil {
			return who, attempts, a.checkVersion(who)
		}
	}
	return Identity{}, attempts, verdict(user, attempts)
}

// Token checks an access token alone. It does not wait for the cluster, so a
// client can renew its login during an election.
func (a *Authenticator) Token(ctx context.Context, token string) (Identity, error) {
	if !a.Uses(OAuth) {
		return Identity{}, Refuse("this node takes no access tokens: oauth-issuer is not set")
	}
	who, err := a.ask(ctx, OAuth, "", token, netip.Addr{})
	if err != nil {
		return Identity{}, err
	}
	return who, a.checkVersion(who)
}

// Uses tells whether a source is set up, and has a place in the order.
func (a *Authenticator) Uses(source Source) bool {
	setUp := source == Internal || source == OAuth && a.options.Tokens != nil || source == LDAP && a.options.Directory != nil
	return setUp && slices.Contains(a.options.order(), source)
}

func (o Options) order() []Source {
	if len(o.Order) == 0 {
		return defaultOrder
	}
	return o.Order
}

// sourcesFor ends with OAuth for a token, and never shows one to the directory.
func (a *Authenticator) sourcesFor(password string) (sources []Source) {
	isToken := a.Uses(OAuth) && LooksLikeToken(password)
	for _, source := range a.options.order() {
		switch {
		case !a.Uses(source):
		case source == OAuth && isToken:
			return append(sources, OAuth)
		case source == Internal, source == LDAP && !isToken:
			sources = append(sources, source)
		}
	}
	return sources
}

// LooksLikeToken knows a JWT by its three parts, of which the first encodes a
// JSON object. It must be strict, since a password that it takes for one logs nobody in.
func LooksLikeToken(text string) bool {
	if strings.Count(text, ".") != 2 {
		return false
	}
	encoded, _, _ := strings.Cut(text, ".")
	header, err := base64.RawURLEncoding.DecodeString(encoded)
	return err == nil && bytes.HasPrefix(header, []byte("{")) && json.Valid(header)
}

func (a *Authenticator) ask(ctx context.Context, source Source, user, password string, peer netip.Addr) (who Identity, err error) {
	switch source {
	case OAuth:
		who, err = a.options.Tokens.CheckToken(ctx, password)
	case LDAP:
		who, err = a.options.Directory.CheckPassword(ctx, user, password)
	default:
		if err := checkOrigin(user, peer); err != nil {
			return Identity{}, err
		}
		stored, err := a.checkStored(ctx, user, password, peer)
		return Stored(stored), err
	}
	if err != nil && !IsRefusal(err) {
		err = &Outage{source, err}
	}
	return who, err
}

// verdict is what a client is told when no source has let it in.
func verdict(user string, attempts []Attempt) error {
	var ofToken error
	for _, attempt := range attempts {
		if !IsRefusal(attempt.Err) {
			return attempt.Err
		}
		if attempt.Source == OAuth {
			ofToken = attempt.Err
		}
	}
	if len(attempts) == 0 {
		return Refuse("this node takes only access tokens, and the password is none")
	}
	return cmp.Or(ofToken, wrongPassword(user))
}

// checkVersion keeps a principal out of the log while a node could not read it.
func (a *Authenticator) checkVersion(who Identity) error {
	if !who.Outside() {
		return nil
	}
	var inForce uint32
	a.state.Query(func(view command.View) { inForce = view.Cluster().MachineVersion })
	if needs := command.Since(command.RenewPrincipal{}); inForce < needs {
		return &TooEarly{amqp.ConnectionError(amqp.AccessRefused, "login by %s: %s", who.Source, command.NotInForce(needs, inForce).Text)}
	}
	return nil
}

// TooEarly is the refusal of a good outside login during an upgrade.
type TooEarly struct{ Refusal *amqp.Error }

func (e *TooEarly) Error() string { return e.Refusal.Error() }
func (e *TooEarly) Unwrap() error { return e.Refusal }

// IsRefusal tells that a login was checked, and is not good.
func IsRefusal(err error) bool {
	_, refused := errors.AsType[*amqp.Error](err)
	return refused
}
