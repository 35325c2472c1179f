// Package directory checks passwords against an LDAP server, and turns a user's
// groups into scopes.
//
// It may import internal/auth.
package directory

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-ldap/ldap/v3"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/warren-broker/warren/internal/auth"
)

// maxRemembered bounds the good logins that are kept; the least recently used goes.
const maxRemembered = 16_384

// The variables in the settings.
const (
	usernameVariable = "{username}"
	dnVariable       = "{dn}"
)

// everyone, in place of a group, stands for all who can log in.
const everyone = "*"

// Config describes the directory.
type Config struct {
	URLs    []string       // tried in turn
	RootCAs *x509.CertPool // nil for the system's

	// UserDN is the name for a simple bind. If it is empty, the user's entry is searched for first.
	UserDN               string
	UserBase, UserFilter string

	// BindDN is the account for searches. If it is empty, groups are read as the user.
	BindDN, BindPassword string

	// GroupBase is where GroupFilter finds a user's groups. If it is empty, they are the user's memberOf.
	GroupBase, GroupFilter string
	Groups                 map[string][]string // scopes by the group's DN

	Timeout  time.Duration // for one login
	CacheFor time.Duration
	Logger   *slog.Logger
}

// Directory is safe for concurrent use.
type Directory struct {
	config Config
	groups []group
	pool   *pool

	secret     string // keys the fingerprints; it never leaves the process
	remembered *lru.Cache[string, goodLogin]
	running    singleflight.Group
	failing    atomic.Bool
}

type group struct {
	dn     *ldap.DN // nil for everyone
	scopes []string
}

type goodLogin struct {
	who   auth.Identity
	until time.Time
}

// New checks the settings. It does not need the server to be up.
func New(config Config) (*Directory, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	pool, err := newPool(config.URLs, config.RootCAs)
	if err != nil {
		return nil, fmt.Errorf("ldap-urls: %w", err)
	}
	if err := config.checkTemplates(); err != nil {
		return nil, err
	}
	groups, err := parseGroups(config.Groups)
	if err != nil {
		return nil, fmt.Errorf("ldap-groups: %w", err)
	}
	remembered, _ := lru.New[string, goodLogin](maxRemembered) // fails only for a size below 1
	return &Directory{config: config, groups: groups, pool: pool, secret: rand.Text(), remembered: remembered}, nil
}

func (c Config) checkTemplates() error {
	if c.UserDN != "" && !strings.Contains(c.UserDN, usernameVariable) {
		return fmt.Errorf("ldap-user-dn must hold %s", usernameVariable)
	}
	if !strings.Contains(c.UserFilter, usernameVariable) {
		return fmt.Errorf("ldap-user-filter must hold %s", usernameVariable)
	}
	if !strings.Contains(c.GroupFilter, usernameVariable) && !strings.Contains(c.GroupFilter, dnVariable) {
		return fmt.Errorf("ldap-group-filter must hold %s or %s", dnVariable, usernameVariable)
	}
	for setting, filter := range map[string]string{"ldap-user-filter": c.UserFilter, "ldap-group-filter": c.GroupFilter} {
		if _, err := ldap.CompileFilter(filter); err != nil {
			return fmt.Errorf("%s: %w", setting, err)
		}
	}
	return nil
}

func parseGroups(scopesByDN map[string][]string) (groups []group, err error) {
	for name, scopes := range scopesByDN {
		for _, scope := range scopes {
			if err := auth.CheckScope(scope); err != nil {
				return nil, err
			}
		}
		g := group{scopes: scopes}
		if name != everyone {
			g.dn, err = ldap.ParseDN(name)
			if err != nil {
				return nil, fmt.Errorf("%q is not a group's full DN, such as cn=ops,ou=groups,dc=example,dc=com", name)
			}
		}
		groups = append(groups, g)
	}
	return groups, nil
}

// Close ends the idle connections.
func (d *Directory) Close() { d.pool.close() }

// CheckPassword implements auth.Directory.
func (d *Directory) CheckPassword(ctx context.Context, user, password string) (auth.Identity, error) {
	if password == "" {
		return auth.Identity{}, auth.Refuse("the password is empty") // a server would take it for an anonymous bind
	}
	if err := auth.CheckName(user); err != nil {
		return auth.Identity{}, auth.Refuse("%v", err)
	}
	key := d.fingerprint(user, password)
	if known, ok := d.remembered.Get(key); ok && time.Now().Before(known.until) {
		return known.who, nil
	}
	who, err, _ := d.running.Do(key, func() (any, error) {
		// Others may share this check, so it outlives its first caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), d.config.Timeout)
		defer cancel()
		who, err := d.ask(ctx, user, password)
		if err == nil {
			d.remembered.Add(key, goodLogin{who, time.Now().Add(d.config.CacheFor)})
		}
		d.report(err)
		return who, err
	})
	return who.(auth.Identity), err
}

func (d *Directory) fingerprint(user, password string) string {
	mac := hmac.New(sha256.New, []byte(d.secret))
	mac.Write([]byte(user + "\x00" + password)) // a name has no control characters
	return string(mac.Sum(nil))
}

// report logs the start and the end of an outage, since clients are not told its cause.
func (d *Directory) report(err error) {
	failing := err != nil && !auth.IsRefusal(err)
	switch wasFailing := d.failing.Swap(failing); {
	case failing && !wasFailing:
		d.config.Logger.Warn("cannot check logins with LDAP", "error", err)
	case wasFailing && !failing:
		d.config.Logger.Info("LDAP answers again")
	}
}

func (d *Directory) ask(ctx context.Context, user, password string) (auth.Identity, error) {
	var found account
	err := d.pool.use(ctx, func(conn *ldap.Conn) (err error) {
		found, err = lookup{&d.config, conn, user}.logIn(password)
		return err
	})
	if err != nil {
		return auth.Identity{}, err
	}
	scopes := d.scopesOf(found.groups)
	if len(scopes) == 0 {
		return auth.Identity{}, auth.Refuse("the password is right, but ldap-groups names none of the groups of %q: %q", found.dn, found.groups)
	}
	return auth.NewOutsider(auth.LDAP, found.name, scopes, func(variable string) string {
		return map[string]string{"username": found.name}[variable]
	})
}

func (d *Directory) scopesOf(memberships []string) (scopes []string) {
	var held []*ldap.DN
	for _, text := range memberships {
		if dn, err := ldap.ParseDN(text); err == nil {
			held = append(held, dn)
		}
	}
	for _, g := range d.groups {
		if g.dn == nil || slices.ContainsFunc(held, g.dn.EqualFold) {
			scopes = append(scopes, g.scopes...)
		}
	}
	return scopes
}
