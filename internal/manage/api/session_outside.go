package api

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command/paged"
)

const (
	// directorySessionLifetime is short, since nothing asks the directory again meanwhile.
	directorySessionLifetime = time.Hour

	// maxCookieBytes leaves room for the name and the attributes in the 4,096 that a browser keeps.
	maxCookieBytes = 3900

	// grantsSeparator follows the token of an outside session's cookie, and precedes its grants.
	grantsSeparator = "~"
)

// sessionGrants are what an outside login may do. They travel in its cookie,
// under the signature, because no stored user has them.
type sessionGrants struct {
	Source auth.Source
	Scopes []string
}

// startOutsideSession gives the caller a cookie that lasts no longer than the login. It keeps the id of claim.
func (r *request) startOutsideSession(claim sessionClaim) error {
	lifetime := directorySessionLifetime
	if !r.user.ExpiresAt.IsZero() {
		lifetime = min(time.Until(r.user.ExpiresAt), sessionLifetime)
	}
	claim.Outside, claim.ExpiryUnixMillis = true, time.Now().Add(lifetime).UnixMilli()
	if err := r.ensureSessionKey(); err != nil {
		return err
	}
	grants := sessionGrants{r.user.Source, r.user.ScopeTexts()}.pack()
	key := outsideKey(paged.Read(r.Broker, storedSessionState))
	cookie := claim.token(key, []byte(grants), r.peer()) + grantsSeparator + grants
	if len(cookie) > maxCookieBytes {
		return refused(fmt.Sprintf("the %d scopes of this login do not fit in a browser's cookie: join some with wildcards", len(r.user.Scopes)))
	}
	r.setCookie(cookie, int(lifetime.Seconds())+1)
	r.user.ExpiresAt = time.UnixMilli(claim.ExpiryUnixMillis)
	return nil
}

// resumeOutsideSession makes the identity in the cookie the caller.
func (r *request) resumeOutsideSession(claim sessionClaim, cookie string, stored sessionState) error {
	token, packed, _ := strings.Cut(cookie, grantsSeparator)
	if !claim.signedAs(token, outsideKey(stored), []byte(packed), r.peer()) {
		return errLogin
	}
	grants, err := unpackGrants(packed)
	if err != nil || !r.Auth.Uses(grants.Source) {
		return errLogin
	}
	r.user, err = auth.NewOutsider(grants.Source, claim.User, grants.Scopes, nil)
	r.user.ExpiresAt = time.UnixMilli(claim.ExpiryUnixMillis)
	return err
}

// outsideKey differs from that of stored users' sessions, so that neither kind can pass for the other.
func outsideKey(stored sessionState) []byte {
	return slices.Concat([]byte("outside "), stored.signingKey())
}

func (g sessionGrants) pack() string {
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestCompression) // neither it nor a buffer can fail
	_ = json.NewEncoder(packer).Encode(g)
	_ = packer.Close()
	return base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

func unpackGrants(packed string) (g sessionGrants, err error) {
	err = json.NewDecoder(flate.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(packed)))).Decode(&g)
	return g, err
}
