package api

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

const (
	sessionCookie   = "warren_session"
	sessionVersion  = "1"
	sessionLifetime = 12 * time.Hour

	maxLoginBytes = 16 << 10
)

var sessionRoutes = []route{
	{"POST", "session", anyone, (*request).logIn},
	{"DELETE", "session", anyone, (*request).logOut},
	{"GET", "session", management, (*request).whoAmI},
	{"GET", "whoami", management, (*request).whoAmI},
}

func (r *request) authenticate() error {
	if name, password, given := r.http.BasicAuth(); given {
		return r.checkPassword(name, password)
	}
	cookie, err := r.http.Cookie(sessionCookie)
	if err != nil {
		return errLogin
	}
	return r.checkSession(cookie.Value)
}

// fromPage tells that the caller has a login form, and no use for the browser's dialog.
func (r *request) fromPage() bool {
	_, err := r.http.Cookie(sessionCookie)
	return err == nil || r.http.Header.Get("X-Requested-With") != "" || r.http.URL.Path == "/api/session"
}

func (r *request) peer() netip.Addr {
	peer, _ := netip.ParseAddrPort(r.http.RemoteAddr) // an invalid address is not loopback
	return peer.Addr().Unmap()
}

func (r *request) checkPassword(name, password string) (err error) {
	ctx, cancel := r.bounded()
	defer cancel()
	r.user, err = r.Auth.Login(ctx, name, password, r.peer())
	if _, wrong := errors.AsType[*amqp.Error](err); wrong {
		return errLogin
	}
	return notCaughtUp(err)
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

// A token is "version.user.expiry.signature".
func (r *request) checkSession(token string) error {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 4 {
		return errLogin
	}
	name, nameErr := base64.RawURLEncoding.DecodeString(parts[1])
	expiry, expiryErr := strconv.ParseInt(parts[2], 10, 64)
	if nameErr != nil || expiryErr != nil || time.Now().Unix() >= expiry {
		return errLogin
	}
	ctx, cancel := r.bounded()
	defer cancel()
	if err := r.Broker.CatchUp(ctx); err != nil {
		return notCaughtUp(err)
	}
	user, found := paged.Find(r.Broker, func(v command.View) (command.UserInfo, bool) { return v.User(string(name)) })
	key := paged.Read(r.Broker, sessionKey)
	if !found || key == nil || !hmac.Equal([]byte(token), []byte(r.token(key, user.User, expiry))) {
		return errLogin
	}
	r.user = user.User
	return nil
}

// token signs the password's hash, so that a new password ends the session,
// and whether the peer is local, so that guest's stays on loopback.
func (r *request) token(key []byte, user command.User, expiry int64) string {
	claim := fmt.Sprintf("%s.%s.%d.", sessionVersion, base64.RawURLEncoding.EncodeToString([]byte(user.Name)), expiry)
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "%s%t.%x", claim, r.peer().IsLoopback(), user.PasswordHash)
	return claim + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// sessionKey is replicated, so every node honours a session, and is in no
// export, so a file of password hashes is not enough to make one.
func sessionKey(v command.View) []byte {
	for _, p := range v.GlobalParameters() {
		if p.Name == definitions.SessionKey {
			return p.Value
		}
	}
	return nil
}

func (r *request) logIn() error {
	var login struct{ Username, Password string }
	if err := r.decodeUpTo(maxLoginBytes, &login); err != nil {
		return err
	}
	if err := r.checkPassword(login.Username, login.Password); err != nil {
		return err
	}
	if err := r.authorize(management); err != nil {
		return err
	}
	if paged.Read(r.Broker, sessionKey) == nil {
		key := jsontable.AppendString(nil, rand.Text()+rand.Text())
		if _, err := r.administer(command.PutParameter{Name: definitions.SessionKey, Value: key}); err != nil {
			return err
		}
	}
	token := r.token(paged.Read(r.Broker, sessionKey), r.user, time.Now().Add(sessionLifetime).Unix())
	r.setCookie(token, int(sessionLifetime.Seconds()))
	return r.whoAmI()
}

func (r *request) logOut() error {
	r.setCookie("", -1)
	return r.done(http.StatusNoContent)
}

func (r *request) setCookie(value string, maxAgeSeconds int) {
	http.SetCookie(r.w, &http.Cookie{
		Name: sessionCookie, Value: value, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.http.TLS != nil || r.http.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func (r *request) whoAmI() error {
	return r.send(http.StatusOK, map[string]any{"name": r.user.Name, "tags": jsontable.Tags(r.user.Tags)})
}
