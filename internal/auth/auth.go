// Package auth checks logins against the replicated users and the outside
// sources in its subpackages, and hashes new passwords. Slow hashes run one at
// a time, so they take one core at most.
//
// It may import internal/amqp and internal/command.
package auth

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/netip"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Guest is the name, and the public password, of the default user.
const Guest = "guest"

// Options are the settings of an Authenticator. The zero value has the defaults.
type Options struct {
	Algorithm  string   // for new passwords: PBKDF2, the default, or RabbitSHA256
	Iterations int      // of PBKDF2
	NameFrom   NameFrom // where a client certificate names its user

	Order     []Source     // in which they are asked; by default OAuth, Internal, LDAP
	Tokens    TokenChecker // nil without OAuth
	Directory Directory    // nil without LDAP
}

// Authenticator decides who may log in. It is safe for concurrent use.
//
// A refusal is an *amqp.Error with amqp.AccessRefused. Any other error, such
// as ErrBusy or command.ErrUnavailable, says nothing about the credentials.
type Authenticator struct {
	state    command.Querier
	options  Options
	hashes   *hashQueue
	verifier *verifier
}

// New returns an Authenticator for the users that q holds.
func New(q command.Querier, o Options) *Authenticator {
	hashes := newHashQueue()
	return &Authenticator{state: q, options: o, hashes: hashes, verifier: newVerifier(hashes, o.iterations())}
}

func (o Options) iterations() int { return cmp.Or(o.Iterations, defaultIterations) }

// Password is Login for a caller that needs only the verdict.
func (a *Authenticator) Password(ctx context.Context, user, password string, peer netip.Addr) error {
	_, err := a.Login(ctx, user, password, peer)
	return err
}

// Login returns the stored user if the password is theirs. An unknown name and a wrong
// password get the same refusal after the same work.
func (a *Authenticator) Login(ctx context.Context, user, password string, peer netip.Addr) (command.User, error) {
	if err := checkOrigin(user, peer); err != nil {
		return command.User{}, err
	}
	if err := a.state.CatchUp(ctx); err != nil {
		return command.User{}, fmt.Errorf("read the users: %w", err)
	}
	return a.checkStored(ctx, user, password, peer)
}

func (a *Authenticator) checkStored(ctx context.Context, user, password string, peer netip.Addr) (command.User, error) {
	checked, _ := a.lookUp(user)
	ok, err := a.verifier.verify(ctx, checked, password, peer)
	if err != nil {
		return command.User{}, err
	}
	// The check may have waited for seconds, in which the user may have changed.
	current, _ := a.lookUp(user)
	if !ok || !bytes.Equal(current.PasswordHash, checked.PasswordHash) {
		return command.User{}, wrongPassword(user)
	}
	return current, nil
}

// Hash makes what is stored for a new password.
func (a *Authenticator) Hash(ctx context.Context, password string) (hash []byte, algorithm string, err error) {
	if a.options.algorithm() == PBKDF2 {
		// Administrators share the turn of the zero address, which no client has.
		if err := a.hashes.enter(ctx, netip.Addr{}); err != nil {
			return nil, "", err
		}
		defer a.hashes.leave()
	}
	hash, err = a.options.hash(password)
	return hash, a.options.algorithm(), err
}

// FirstUser makes the administrator with which a cluster is founded.
func FirstUser(name, password string, o Options) (command.User, error) {
	if name == Guest && password == Guest {
		o.Algorithm = RabbitSHA256 // a public password gains nothing from a slow hash
	}
	hash, err := o.hash(password)
	if err != nil {
		return command.User{}, err
	}
	return command.User{Name: name, PasswordHash: hash, HashingAlgorithm: o.algorithm(), Tags: []string{"administrator"}}, nil
}

// lookUp gives an unknown name a user without a password.
func (a *Authenticator) lookUp(name string) (user command.User, found bool) {
	a.state.Query(func(view command.View) {
		var info command.UserInfo
		info, found = view.User(name)
		user = info.User
	})
	user.Name = name
	return user, found
}

func checkOrigin(user string, peer netip.Addr) error {
	if user == Guest && !peer.Unmap().IsLoopback() {
		return Refuse("user %q can only connect from loopback", Guest)
	}
	return nil
}

func wrongPassword(user string) error {
	return Refuse("wrong user name or password for user %q", user)
}

// Refuse makes the error for a login that was checked, and is not good.
func Refuse(format string, args ...any) error {
	return amqp.ConnectionError(amqp.AccessRefused, format, args...)
}
