// Package testprovider runs mockoidc, an OpenID Connect provider, for a test.
package testprovider

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// Audience is the resource server id, and also the provider's one client.
const Audience = "rabbitmq"

// Claims are those of a token. One that is nil is left out.
type Claims = map[string]any

// Provider serves on loopback until the test ends.
type Provider struct {
	*mockoidc.MockOIDC
	CAFile string // empty without TLS

	Down       atomic.Bool // it answers 503
	KeyFetches atomic.Int64
	Challenged atomic.Int64 // logins that began with an S256 challenge

	t  testing.TB
	mu sync.Mutex // mockoidc has no lock of its own
}

// Start runs a provider with TLS.
func Start(t testing.TB) *Provider {
	certificate, certFile, _ := Certificate(t)
	p := start(t, &tls.Config{Certificates: []tls.Certificate{certificate}})
	p.CAFile = certFile
	return p
}

// StartPlain runs one without TLS, for a browser.
func StartPlain(t testing.TB) *Provider { return start(t, nil) }

func start(t testing.TB, secure *tls.Config) *Provider {
	mock, err := mockoidc.NewServer(nil)
	check(t, err)
	mock.ClientID = Audience
	p := &Provider{MockOIDC: mock, t: t}
	check(t, mock.AddMiddleware(p.watch))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	check(t, mock.Start(listener, secure))
	t.Cleanup(func() { _ = mock.Server.Close() })
	return p
}

func (p *Provider) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.Down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		if r.URL.Path == mockoidc.JWKSEndpoint {
			p.KeyFetches.Add(1)
		}
		if r.URL.Query().Get("code_challenge_method") == "S256" {
			p.Challenged.Add(1)
		}
		p.Change(func() { next.ServeHTTP(w, r) })
	})
}

// Change runs code that touches the fields of MockOIDC.
func (p *Provider) Change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// Flags make a node trust the provider.
func (p *Provider) Flags() []string {
	flags := []string{"--oauth-issuer", p.Issuer(), "--oauth-resource-server-id", Audience}
	if p.CAFile != "" {
		flags = append(flags, "--oauth-ca-file", p.CAFile)
	}
	return flags
}

// SecretFile holds the client's secret.
func (p *Provider) SecretFile() string {
	file := filepath.Join(p.t.TempDir(), "client-secret")
	check(p.t, os.WriteFile(file, []byte(p.ClientSecret), 0o600))
	return file
}

// Claims are those of a good token for ann that lasts an hour, with changes.
func (p *Provider) Claims(changes Claims) jwt.MapClaims {
	claims := jwt.MapClaims{"iss": p.Issuer(), "aud": Audience, "sub": "ann", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// Sign makes a token of Claims with the provider's current key.
func (p *Provider) Sign(changes Claims) (token string) {
	var err error
	p.Change(func() { token, err = p.Keypair.SignJWT(p.Claims(changes)) })
	check(p.t, err)
	return token
}

// Rotate replaces the provider's key.
func (p *Provider) Rotate() {
	key, err := mockoidc.RandomKeypair(2048)
	check(p.t, err)
	p.Change(func() { p.Keypair = key })
}

// Certificate is a self-signed one for 127.0.0.1, and its PEM files.
func Certificate(t testing.TB) (certificate tls.Certificate, certFile, keyFile string) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	certificate = lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	dir := t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certificate, certFile, keyFile
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
