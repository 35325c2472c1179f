package api

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
)

// sessionClaim is what a session's cookie says. Its token is "id.user.expiry.signature".
type sessionClaim struct {
	ID               string `json:"id"`
	User             string `json:"user"`
	ExpiryUnixMillis int64  `json:"expiry"`
	Outside          bool   `json:"outside,omitempty"` // grants follow the token
}

func newSessionClaim(user string) sessionClaim {
	return sessionClaim{ID: rand.Text(), User: user, ExpiryUnixMillis: time.Now().Add(sessionLifetime).UnixMilli()}
}

// parseSessionClaim does not check the signature.
func parseSessionClaim(token string) (claim sessionClaim, wellFormed bool) {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 4 {
		return claim, false
	}
	user, userErr := base64.RawURLEncoding.DecodeString(parts[1])
	expiry, expiryErr := strconv.ParseInt(parts[2], 10, 64)
	return sessionClaim{ID: parts[0], User: string(user), ExpiryUnixMillis: expiry, Outside: strings.Contains(parts[3], grantsSeparator)}, userErr == nil && expiryErr == nil
}

func (c sessionClaim) sameUser(other sessionClaim) bool {
	return c.User == other.User && c.Outside == other.Outside
}

func (c sessionClaim) expired() bool { return time.Now().UnixMilli() >= c.ExpiryUnixMillis }

// token signs the password's hash, so that a new password ends the session,
// and whether the peer is local, so that guest's stays on loopback.
func (c sessionClaim) token(key, passwordHash []byte, peer netip.Addr) string {
	text := fmt.Sprintf("%s.%s.%d.", c.ID, base64.RawURLEncoding.EncodeToString([]byte(c.User)), c.ExpiryUnixMillis)
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "%s%t.%x", text, peer.IsLoopback(), passwordHash)
	return text + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (c sessionClaim) signedAs(token string, key, passwordHash []byte, peer netip.Addr) bool {
	return hmac.Equal([]byte(token), []byte(c.token(key, passwordHash, peer)))
}
