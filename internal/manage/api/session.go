package api

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	sessionCookiePrefix = "warren_session_"
	sessionLifetime     = 12 * time.Hour

	maxLoginBytes = 16 << 10
)

var sessionRoutes = []route{
	{"POST", "session", anyone, (*request).logIn},
	{"DELETE", "session", anyone, (*request).logOut},
	{"GET", "session", management, (*request).whoAmI},
	{"GET", "whoami", management, (*request).whoAmI},
}

// statusPaths are what a session may read on a node that has no majority to vouch
// for it. They are enough for the web UI to say which nodes are down.
var statusPaths = []string{"/api/session", "/api/whoami", "/api/nodes", "/api/cluster"}

func (r *request) authenticate() error {
	if name, password, given := r.http.BasicAuth(); given {
		return r.checkPassword(r.Auth.Login, name, password)
	}
	if !r.hasSessionCookie() {
		return errLogin
	}
	outage := r.catchUp()
	readsStatus := r.http.Method == http.MethodGet && slices.Contains(statusPaths, r.http.URL.Path)
	if outage != nil && !readsStatus {
		return outage
	}
	_, err := r.resumeSession()
	if outage != nil && errors.Is(err, errLogin) && r.clusterID() == "" {
		return outage // a replica that is still empty knows no session
	}
	return err
}

func (r *request) hasSessionCookie() bool {
	return slices.ContainsFunc(r.http.Cookies(), func(c *http.Cookie) bool { return strings.HasPrefix(c.Name, sessionCookiePrefix) })
}

// fromPage tells that the caller has a login form, and no use for the browser's dialog.
func (r *request) fromPage() bool {
	return r.hasSessionCookie() || r.http.Header.Get("X-Requested-With") != "" || r.http.URL.Path == "/api/session"
}

func (r *request) peer() netip.Addr {
	peer, _ := netip.ParseAddrPort(r.http.RemoteAddr) // an invalid address is not loopback
	return peer.Addr().Unmap()
}

type loginFunc func(ctx context.Context, user, password string, peer netip.Addr) (command.User, error)

func (r *request) checkPassword(login loginFunc, name, password string) (err error) {
	ctx, cancel := r.bounded()
	defer cancel()
	r.user, err = login(ctx, name, password, r.peer())
	if _, wrong := errors.AsType[*amqp.Error](err); wrong {
		return errLogin
	}
	return notCaughtUp(err)
}

func (r *request) catchUp() error {
	ctx, cancel := r.bounded()
	defer cancel()
	return notCaughtUp(r.Broker.CatchUp(ctx))
}

func notCaughtUp(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return unavailable(command.ErrUnavailable.Error())
	default:
		return unavailable(err.Error())
	}
}

// sessionEnded is a failed login whose reason the login form can show.
func sessionEnded(reason string) *failure { return &failure{errLogin.status, errLogin.Name, reason} }

// resumeSession checks the cookie against this node's replica, and makes its user the caller.
func (r *request) resumeSession() (sessionClaim, error) {
	cookie, err := r.http.Cookie(r.cookieName())
	if err != nil {
		return sessionClaim{}, errLogin
	}
	claim, wellFormed := parseSessionClaim(cookie.Value)
	if !wellFormed {
		return claim, errLogin
	}
	if claim.expired() {
		return claim, sessionEnded(fmt.Sprintf("the session has ended: one lasts %.0f hours", sessionLifetime.Hours()))
	}
	user, found := paged.Find(r.Broker, func(v command.View) (command.UserInfo, bool) { return v.User(claim.User) })
	stored := paged.Read(r.Broker, storedSessionState)
	// One reason for both, so that a made-up cookie does not tell which users exist.
	if !found || !claim.signedAs(cookie.Value, stored.signingKey(), user.PasswordHash, r.peer()) {
		return claim, sessionEnded("the session has ended: its user was deleted or has a new password")
	}
	if stored.loggedOut(claim) {
		return claim, sessionEnded("the session has ended: it was logged out")
	}
	r.user = user.User
	return claim, nil
}

func (r *request) logIn() error {
	var login struct{ Username, Password string }
	if err := r.decodeUpTo(maxLoginBytes, &login); err != nil {
		return err
	}
	err := r.checkPassword(r.Auth.Login, login.Username, login.Password)
	noMajority := err != nil && !errors.Is(err, errLogin) && r.clusterID() != ""
	if noMajority {
		// The replica may be out of date. The token signs the password's hash, so
		// the session reads only statusPaths unless the cluster has that hash too.
		err = r.checkPassword(r.Operator.LoginFromReplica, login.Username, login.Password)
	}
	if err != nil {
		return err
	}
	if err := r.authorize(management); err != nil {
		return err
	}
	if !noMajority {
		if err := r.ensureSessionKey(); err != nil {
			return err
		}
	}
	key := paged.Read(r.Broker, storedSessionState).signingKey()
	r.setCookie(newSessionClaim(r.user.Name).token(key, r.user.PasswordHash, r.peer()), int(sessionLifetime.Seconds()))
	return r.whoAmI()
}

// logOut ends the session on every node. If that fails the cookie stays, so that the user can try again.
func (r *request) logOut() error {
	if !r.hasSessionCookie() {
		return r.done(http.StatusNoContent)
	}
	if err := r.catchUp(); err != nil {
		return err
	}
	if claim, err := r.resumeSession(); err == nil {
		if err := r.recordLogout(claim); err != nil {
			return err
		}
	}
	r.setCookie("", -1)
	return r.done(http.StatusNoContent)
}

func (r *request) clusterID() string { return paged.Read(r.Broker, command.View.Cluster).ID }

// cookieName differs between clusters, because a browser keeps one set of cookies for all of a host's ports.
func (r *request) cookieName() string {
	digest := sha256.Sum256([]byte(r.clusterID()))
	return fmt.Sprintf("%s%x", sessionCookiePrefix, digest[:6])
}

func (r *request) setCookie(value string, maxAgeSeconds int) {
	http.SetCookie(r.w, &http.Cookie{
		Name: r.cookieName(), Value: value, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.http.TLS != nil || r.http.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (r *request) whoAmI() error {
	return r.send(http.StatusOK, map[string]any{"name": r.user.Name, "tags": jsontable.Tags(r.user.Tags)})
}
