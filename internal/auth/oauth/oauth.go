// Package oauth checks the access tokens of an OAuth 2 or OpenID Connect
// provider, and gets them for the web UI. It never asks the provider about a
// token, only for its keys.
//
// It may import internal/auth.
package oauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

const (
	// providerTimeout bounds each errand to the provider, and maxAnswerBytes each of its answers.
	providerTimeout = 5 * time.Second
	maxAnswerBytes  = 1 << 20
)

// Config describes the provider, and how its tokens are read.
type Config struct {
	Issuer, ResourceServerID string
	AnyIssuer, AnyAudience   bool
	RootCAs                  *x509.CertPool // nil for the system's

	// With neither of these, the keys come by discovery at the issuer.
	JWKSURL  string
	KeyFiles map[string]string // by the key's id

	Algorithms []string // if empty, all that suit the key

	ScopePrefix    string
	ScopeClaims    []string // beyond "scope"
	ScopeAliases   map[string][]string
	UsernameClaims []string // before "sub" and "client_id"

	// The web UI's registration with the provider. Without a ClientID it offers no such login.
	ClientID, ClientSecret string
	LoginScopes            []string
	LoginParameters        url.Values

	Logger *slog.Logger
}

// Provider is safe for concurrent use.
type Provider struct {
	config     Config
	algorithms []jose.SignatureAlgorithm
	client     *http.Client
	keys       keyCache
	endpoints  atomic.Pointer[endpoints]
}

// endpoints are what discovery has found.
type endpoints struct {
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	Keys          string `json:"jwks_uri"`

	ClientAuth []string `json:"token_endpoint_auth_methods_supported"`
}

var allAlgorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, jose.HS256, jose.HS384, jose.HS512,
}

// New checks the settings and the key files. It does not need the provider to be up.
func New(config Config) (*Provider, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: config.RootCAs}
	p := &Provider{config: config, client: &http.Client{Transport: guardedTransport{transport}}}
	p.keys.load, p.keys.logger = p.loadKeys, config.Logger

	for _, name := range config.Algorithms {
		if !slices.Contains(allAlgorithms, jose.SignatureAlgorithm(name)) {
			return nil, fmt.Errorf("oauth-algorithms: %q is not one of %s", name, allAlgorithms)
		}
		p.algorithms = append(p.algorithms, jose.SignatureAlgorithm(name))
	}
	if p.algorithms == nil {
		p.algorithms = allAlgorithms
	}
	if config.JWKSURL != "" {
		if err := checkURL(config.JWKSURL); err != nil {
			return nil, fmt.Errorf("oauth-jwks-url: %w", err)
		}
	}
	if p.discoversKeys() || config.ClientID != "" {
		if err := checkURL(config.Issuer); err != nil {
			return nil, fmt.Errorf("oauth-issuer: %w", err)
		}
	}
	static, err := readKeyFiles(config.KeyFiles)
	if err != nil {
		return nil, fmt.Errorf("oauth-signing-keys: %w", err)
	}
	p.keys.known = static
	return p, nil
}

func (p *Provider) discoversKeys() bool { return p.config.JWKSURL == "" && len(p.config.KeyFiles) == 0 }

func (p *Provider) discover(ctx context.Context) (*endpoints, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("discovery at %s: %.300s", p.config.Issuer, err.Error()) // it may quote a whole page
	}
	found := &endpoints{}
	if err := provider.Claims(found); err != nil {
		return nil, fmt.Errorf("discovery at %s: %w", p.config.Issuer, err)
	}
	p.endpoints.Store(found)
	return found, nil
}

// checkURL allows plain HTTP only where nobody can stand between: forged keys would let anyone in.
func checkURL(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return fmt.Errorf("%q is not a URL such as https://login.example.com/realms/main", text)
	}
	address, _ := netip.ParseAddr(u.Hostname())
	if u.Scheme == "https" || u.Scheme == "http" && (address.IsLoopback() || u.Hostname() == "localhost") {
		return nil
	}
	return errors.New(u.Redacted() + " must start with https://")
}

// guardedTransport holds redirects and discovered addresses to checkURL too, and bounds the answers.
type guardedTransport struct{ next http.RoundTripper }

func (t guardedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := checkURL(request.URL.String()); err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}
