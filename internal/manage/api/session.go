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

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	sessionCookiePrefix = "warren_session_"
	sessionLifetime     = 12 * time.Hour

	maxLoginBytes = 16 << 10
)

var sessionRoutes = slices.Concat(singleSignOnRoutes, []route{
	{"POST", "session", anyone, (*request).logIn},
	{"DELETE", "session", anyone, (*request).logOut},
	{"GET", "session", management, (*request).whoAmI},
	{"GET", "whoami", management, (*request).whoAmI},
})

// statusPaths are what a session may read on a node that has no majority to vouch
// for it. They are enough for the web UI to say which nodes are down.
var statusPaths = []string{"/api/session", "/api/whoami", "/api/nodes", "/api/cluster", "/api/doctor"}

func (r *request) authenticate() error {
	if name, password, given := r.credentials(); given {
		return r.checkPassword(r.Auth.Identify, name, password)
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

// credentials are those of the header Authorization. A bearer token is a password without a name.
func (r *request) credentials() (name, password string, given bool) {
	scheme, token, _ := strings.Cut(r.http.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") && r.Auth.Uses(auth.OAuth) { // else it is a proxy's, beside our cookie
		return "", strings.TrimSpace(token), true
	}
	return r.http.BasicAuth()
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

type loginFunc func(ctx context.Context, user, password string, peer netip.Addr) (auth.Identity, error)

func (r *request) checkPassword(login loginFunc, name, password string) (err error) {
	ctx, cancel := r.bounded()
	defer cancel()
	r.user, err = login(ctx, name, password, r.peer())
	if early, ok := errors.AsType[*auth.TooEarly](err); ok {
		return refused(early.Refusal.Text)
	}
	if auth.IsRefusal(err) {
		return errLogin
	}
	if outage, ok := errors.AsType[*auth.Outage](err); ok {
		return &failure{http.StatusServiceUnavailable, sourceUnavailable, outage.Error()}
	}
	return notCaughtUp(err)
}

// sourceUnavailable names the failure of an outside source of logins, as opposed to the cluster's.
const sourceUnavailable = "login_source_unavailable"

func lacksMajority(loginErr error) bool {
	if loginErr == nil {
		return false
	}
	f := describe(loginErr)
	return f.status == http.StatusServiceUnavailable && f.Name != sourceUnavailable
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
	if claim.expired() && claim.Outside {
		return claim, sessionEnded("the session has ended: its login has expired")
	}
	if claim.expired() {
		return claim, sessionEnded(fmt.Sprintf("the session has ended: one lasts %.0f hours", sessionLifetime.Hours()))
	}
	stored := paged.Read(r.Broker, storedSessionState)
	resume := r.resumeStoredSession
	if claim.Outside {
		resume = r.resumeOutsideSession
	}
	if err := resume(claim, cookie.Value, stored); err != nil {
		return claim, err
	}
	if stored.loggedOut(claim) {
		return claim, sessionEnded("the session has ended: it was logged out")
	}
	return claim, nil
}

func (r *request) resumeStoredSession(claim sessionClaim, cookie string, stored sessionState) error {
	user, found := paged.Find(r.Broker, func(v command.View) (command.UserInfo, bool) { return v.User(claim.User) })
	// One reason for both, so that a made-up cookie does not tell which users exist.
	if !found || !claim.signedAs(cookie, stored.signingKey(), user.PasswordHash, r.peer()) {
		return sessionEnded("the session has ended: its user was deleted or has a new password")
	}
	if !r.Auth.Uses(auth.Internal) {
		return errLogin
	}
	r.user = auth.Stored(user.User)
	return nil
}

func (r *request) logIn() error {
	var login struct{ Username, Password string }
	if err := r.decodeUpTo(maxLoginBytes, &login); err != nil {
		return err
	}
	err := r.checkPassword(r.Auth.Identify, login.Username, login.Password)
	noMajority := lacksMajority(err) && r.clusterID() != ""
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
	if r.user.Outside() {
		if noMajority { // its cookie would hold for all routes once there is a majority again
			return unavailable(command.ErrUnavailable.Error())
		}
		if err := r.startOutsideSession(newSessionClaim(r.user.Name)); err != nil {
			return err
		}
		return r.whoAmI()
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
	cookie := r.newCookie(r.cookieName(), value, maxAgeSeconds)
	cookie.Path = "/"
	http.SetCookie(r.w, cookie)
}

func (r *request) newCookie(name, value string, maxAgeSeconds int) *http.Cookie {
	return &http.Cookie{
		Name: name, Value: value, MaxAge: maxAgeSeconds,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.http.TLS != nil || r.http.Header.Get("X-Forwarded-Proto") == "https",
	}
}

func (r *request) whoAmI() error {
	who := map[string]any{"name": r.user.Name, "tags": jsontable.Tags(r.user.Tags)}
	if r.user.Outside() {
		who["source"] = r.user.Source
	}
	if !r.user.ExpiresAt.IsZero() {
		who["expires_in"] = int64(time.Until(r.user.ExpiresAt).Seconds())
	}
	return r.send(http.StatusOK, who)
}
