package oauth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/auth/certs"
	"github.com/warren-broker/warren/internal/test/testprovider"
)

type given = testprovider.Claims

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func configFor(idp *testprovider.Provider) Config {
	return Config{Issuer: idp.Issuer(), ResourceServerID: "rabbitmq", ScopePrefix: "rabbitmq.", RootCAs: must(certs.Authorities(idp.CAFile))}
}

func sign(method jwt.SigningMethod, key any, keyID string, claims jwt.Claims) string {
	token := jwt.NewWithClaims(method, claims)
	token.Header["kid"] = keyID
	return must(token.SignedString(key))
}

func publicPEM(key any) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key))})
}

func wantAccepted(t *testing.T, p *Provider, token string) {
	t.Helper()
	if _, err := p.CheckToken(t.Context(), token); err != nil {
		t.Fatal(err)
	}
}

func wantRefused(t *testing.T, p *Provider, token, reason string) {
	t.Helper()
	if _, err := p.CheckToken(t.Context(), token); !auth.IsRefusal(err) || !strings.Contains(err.Error(), reason) {
		t.Errorf("want a refusal with %q, got %v", reason, err)
	}
}

func TestBadTokensAreRefused(t *testing.T) {
	t.Parallel()
	idp := testprovider.Start(t)
	keyID, good := must(idp.Keypair.KeyID()), idp.Claims(nil)
	p := must(New(configFor(idp)))
	wantAccepted(t, p, idp.Sign(given{"aud": []string{"other", "rabbitmq"}}))

	otherRSA := must(mockoidc.RandomKeypair(2048)).PrivateKey
	otherEC := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	parts, richer := strings.Split(idp.Sign(nil), "."), strings.Split(idp.Sign(given{"sub": "root"}), ".")
	for name, c := range map[string]struct{ token, reason string }{
		"expired":              {idp.Sign(given{"exp": time.Now().Unix() - 1}), "expired at"},
		"not yet valid":        {idp.Sign(given{"nbf": time.Now().Unix() + 600}), "not valid before"},
		"no exp":               {idp.Sign(given{"exp": nil}), "no expiry"},
		"exp as text":          {idp.Sign(given{"exp": "never"}), "malformed"},
		"wrong issuer":         {idp.Sign(given{"iss": idp.Issuer() + "/other"}), "issuer is"},
		"no issuer":            {idp.Sign(given{"iss": nil}), "issuer is"},
		"wrong audience":       {idp.Sign(given{"aud": "rabbitmq2"}), "audience is"},
		"no audience":          {idp.Sign(given{"aud": nil}), "audience is"},
		"no user":              {idp.Sign(given{"sub": nil}), "names no user"},
		"unsigned":             {sign(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType, keyID, good), `"none" is not allowed`},
		"wrong key":            {sign(jwt.SigningMethodRS256, otherRSA, keyID, good), "signature is not"},
		"unknown key":          {sign(jwt.SigningMethodRS256, otherRSA, "other", good), "unknown key"},
		"wrong kind of key":    {sign(jwt.SigningMethodES256, otherEC, keyID, good), "signature is not"},
		"public key as secret": {sign(jwt.SigningMethodHS256, publicPEM(idp.Keypair.PublicKey), keyID, good), "signature is not"},
		"not the key's alg":    {sign(jwt.SigningMethodPS256, idp.Keypair.PrivateKey, keyID, good), "signature is not"},
		"changed claims":       {parts[0] + "." + richer[1] + "." + parts[2], "signature is not"},
		"no JWT":               {"ey.J.x", "not a signed JWT"},
		"too long":             {idp.Sign(given{"filler": strings.Repeat("x", maxTokenBytes)}), "more than"},
	} {
		t.Run(name, func(t *testing.T) { wantRefused(t, p, c.token, c.reason) })
	}
}

func TestKeysRotateAndOutlastAnOutage(t *testing.T) {
	t.Parallel()
	idp := testprovider.Start(t)
	p := must(New(configFor(idp)))
	old := idp.Sign(nil)
	wantAccepted(t, p, old)
	idp.Rotate()
	current := idp.Sign(nil)
	wantAccepted(t, p, current)

	idp.Down.Store(true)
	if _, err := p.CheckToken(t.Context(), old); err == nil || auth.IsRefusal(err) {
		t.Errorf("an unknown key during an outage must be neither taken nor blamed: %v", err)
	}
	wantAccepted(t, p, current)

	idp.Down.Store(false)
	must(p.keys.refresh(t.Context(), func() bool { return true }))
	wantRefused(t, p, old, "unknown key")
}

func TestUnknownKeysDoNotFloodTheProvider(t *testing.T) {
	t.Parallel()
	idp := testprovider.Start(t)
	p := must(New(configFor(idp)))
	began := time.Now()
	for i := range 200 {
		wantRefused(t, p, sign(jwt.SigningMethodHS256, []byte("secret"), fmt.Sprint(i), idp.Claims(nil)), "unknown key")
	}
	if got, most := idp.KeyFetches.Load(), fetchBurst+int64(time.Since(began)/fetchEvery); got > most {
		t.Errorf("%d fetches, want at most %d", got, most)
	}
}

func TestTheProviderMustBeVerified(t *testing.T) {
	t.Parallel()
	idp := testprovider.Start(t)
	config := configFor(idp)
	config.RootCAs = x509.NewCertPool()
	if _, err := must(New(config)).CheckToken(t.Context(), idp.Sign(nil)); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority: %v", err)
	}
	config.Issuer = "http://login.example"
	if _, err := New(config); err == nil {
		t.Error("took an issuer without TLS")
	}
}

func TestScopesAndNamesAreReadAsRabbitMQDoes(t *testing.T) {
	t.Parallel()
	idp := testprovider.Start(t)
	config := configFor(idp)
	config.ScopeClaims = []string{"realm_access.roles", "https://example.com/roles", "by_server"}
	config.ScopeAliases = map[string][]string{"Site Admin": {"rabbitmq.tag:administrator", "rabbitmq.read:*/*"}}
	config.UsernameClaims = []string{"preferred_username"}
	p := must(New(config))
	for _, c := range []struct {
		claims given
		want   string
	}{
		{given{"scope": "openid rabbitmq.read:a/b other.write:*/* rabbitmq.tag:monitoring write:*/*"}, "ann tag:monitoring read:a/b"},
		{given{"scope": []any{"rabbitmq.read:a/b", 7, "rabbitmq.read:a/b"}, "preferred_username": "Ann"}, "Ann read:a/b"},
		{given{"scope": "rabbitmq.read:*/{client_id}-*", "sub": nil, "client_id": "app"}, "app read:*/app-*"},
		{given{"realm_access": given{"roles": []string{"Site Admin"}}}, "ann tag:administrator read:*/*"},
		{given{"https://example.com/roles": "rabbitmq.write:a/b", "unlisted": "rabbitmq.read:*/*"}, "ann write:a/b"},
		{given{"by_server": given{"rabbitmq": []string{"read:a/b"}, "other": "write:*/*"}}, "ann read:a/b"},
		{given{"authorization": given{"permissions": []given{{"scopes": []string{"rabbitmq.read:a/b"}}}}}, "ann read:a/b"},
	} {
		who := must(p.CheckToken(t.Context(), idp.Sign(c.claims)))
		if got := strings.Join(slices.Insert(who.ScopeTexts(), 0, who.Name), " "); got != c.want {
			t.Errorf("%v: got %q, want %q", c.claims, got, c.want)
		}
	}
}

func TestKeysInFiles(t *testing.T) {
	t.Parallel()
	write := func(file string, text []byte) string {
		if err := os.WriteFile(file, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return file
	}
	key, next := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	secret := []byte(rand.Text() + rand.Text())
	config := Config{Issuer: "us", ResourceServerID: "rabbitmq", KeyFiles: map[string]string{
		"ec":     write(filepath.Join(t.TempDir(), "ec.pem"), append([]byte("\ufeff"), publicPEM(key.Public())...)),
		"shared": write(filepath.Join(t.TempDir(), "shared.json"), fmt.Appendf(nil, `{"kty":"oct","k":%q}`, base64.RawURLEncoding.EncodeToString(secret))),
	}}
	good := jwt.MapClaims{"iss": "us", "aud": "rabbitmq", "sub": "ann", "exp": time.Now().Unix() + 3600}
	p := must(New(config))
	wantAccepted(t, p, sign(jwt.SigningMethodES256, key, "ec", good))
	wantAccepted(t, p, sign(jwt.SigningMethodES256, key, "", good))
	wantAccepted(t, p, sign(jwt.SigningMethodHS256, secret, "shared", good))
	wantRefused(t, p, sign(jwt.SigningMethodHS256, publicPEM(key.Public()), "ec", good), "signature is not")

	write(config.KeyFiles["ec"], publicPEM(next.Public()))
	wantAccepted(t, p, sign(jwt.SigningMethodES256, next, "ec", good))

	config.Algorithms = []string{"ES256"}
	wantRefused(t, must(New(config)), sign(jwt.SigningMethodHS256, secret, "shared", good), "not allowed")
}
