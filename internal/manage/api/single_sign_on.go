package api

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/auth"
)

// SingleSignOn is the provider's side of the authorization code flow with PKCE.
// Page is the web UI's own address, to which the provider sends the browser back.
type SingleSignOn interface {
	LoginURL(ctx context.Context, page, state, verifier string) (string, error)
	Redeem(ctx context.Context, page, code, verifier string) (access, refresh string, err error)
	Refresh(ctx context.Context, old string) (access, refresh string, err error)
}

// The node keeps nothing between these calls, so each may reach another. The page's scripts never see a token.
var singleSignOnRoutes = []route{
	{"GET", "oauth", anyone, (*request).describeSignOn},
	{"POST", "oauth/begin", anyone, (*request).beginSignOn},
	{"POST", "oauth/finish", anyone, (*request).finishSignOn},
	{"POST", "oauth/renew", anyone, (*request).renewSignOn},
	{"DELETE", "oauth/renew", anyone, (*request).stopRenewing},
}

// The cookies of these routes.
const (
	flowCookie    = "flow"    // "state.verifier", while the user is at the provider
	refreshCookie = "refresh" // the refresh token

	flowLifetime = 15 * time.Minute
)

var errNoSignOn = badRequest("single sign-on is off: oauth-client-id is not set")

func (r *request) describeSignOn() error {
	return r.send(http.StatusOK, map[string]bool{"enabled": r.SingleSignOn != nil})
}

func (r *request) beginSignOn() error {
	var body struct{ Page string }
	if err := r.decodeSignOn(&body); err != nil {
		return err
	}
	state, verifier := rand.Text(), rand.Text()+rand.Text()
	address, err := r.SingleSignOn.LoginURL(r.http.Context(), body.Page, state, verifier)
	if err != nil {
		return r.signOnFailure(err)
	}
	r.setSignOnCookie(flowCookie, state+"."+verifier, flowLifetime)
	return r.send(http.StatusOK, map[string]string{"url": address})
}

func (r *request) finishSignOn() error {
	var body struct{ Page, State, Code string }
	if err := r.decodeSignOn(&body); err != nil {
		return err
	}
	state, verifier, begun := strings.Cut(r.signOnCookie(flowCookie), ".")
	if !begun || subtle.ConstantTimeCompare([]byte(state), []byte(body.State)) != 1 {
		return refused("this login was not begun in this browser, or took too long: try again")
	}
	r.setSignOnCookie(flowCookie, "", 0)
	access, refresh, err := r.SingleSignOn.Redeem(r.http.Context(), body.Page, body.Code, verifier)
	if err != nil {
		return r.signOnFailure(err)
	}
	return r.signOn(access, refresh, nil)
}

// renewSignOn needs a session that still lasts, so that a logout holds whatever the refresh token allows.
func (r *request) renewSignOn() error {
	if err := r.decodeSignOn(&struct{}{}); err != nil {
		return err
	}
	if err := r.catchUp(); err != nil {
		return err
	}
	claim, err := r.resumeSession()
	if err != nil {
		return err
	}
	old := r.signOnCookie(refreshCookie)
	if old == "" || r.user.Source != auth.OAuth {
		return refused("this session has no refresh token")
	}
	access, refresh, err := r.SingleSignOn.Refresh(r.http.Context(), old)
	if err != nil {
		return r.signOnFailure(err)
	}
	return r.signOn(access, refresh, &claim)
}

func (r *request) stopRenewing() error {
	r.setSignOnCookie(refreshCookie, "", 0)
	return r.done(http.StatusNoContent)
}

// signOn starts a session for an access token, or prolongs one.
func (r *request) signOn(access, refresh string, renewed *sessionClaim) (err error) {
	r.user, err = r.Auth.Token(r.http.Context(), access)
	if err != nil {
		return r.signOnFailure(err)
	}
	if err := r.authorize(management); err != nil {
		return err
	}
	claim := newSessionClaim(r.user.Name)
	if renewed != nil {
		if renewed.User != claim.User {
			return refused("the new token is for another user")
		}
		claim.ID = renewed.ID
	}
	if err := r.startOutsideSession(claim); err != nil {
		return err
	}
	r.setSignOnCookie(refreshCookie, refresh, sessionLifetime)
	return r.whoAmI()
}

func (r *request) decodeSignOn(body any) error {
	if err := r.decodeUpTo(maxLoginBytes, body); err != nil {
		return err
	}
	if r.SingleSignOn == nil {
		return errNoSignOn
	}
	return nil
}

func (r *request) signOnFailure(err error) error {
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return refused(refusal.Text)
	}
	if outage, ok := errors.AsType[*auth.Outage](err); ok {
		r.Logger.Warn("single sign-on failed", "error", outage.Cause)
	}
	return unavailable(err.Error())
}

func (r *request) signOnCookie(name string) string {
	cookie, err := r.http.Cookie(name + "_" + r.cookieName())
	if err != nil {
		return ""
	}
	value, _ := base64.RawURLEncoding.DecodeString(cookie.Value) // a damaged one is refused as any wrong one is
	return string(value)
}

// setSignOnCookie gives no path, so that a browser sends the cookie only below api/oauth. An empty value deletes it.
func (r *request) setSignOnCookie(name, value string, lifetime time.Duration) {
	cookie := r.newCookie(name+"_"+r.cookieName(), base64.RawURLEncoding.EncodeToString([]byte(value)), int(lifetime.Seconds()))
	if value == "" || len(cookie.Value) > maxCookieBytes {
		cookie.Value, cookie.MaxAge = "", -1
	}
	http.SetCookie(r.w, cookie)
}
