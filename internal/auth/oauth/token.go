package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/warren-broker/warren/internal/auth"
)

const (
	maxTokenBytes = 64 << 10

	// clockSkew is how far the provider's clock may be ahead. The expiry gets no such grace.
	clockSkew = 5 * time.Second
)

// CheckToken implements auth.TokenChecker.
func (p *Provider) CheckToken(ctx context.Context, token string) (auth.Identity, error) {
	payload, err := p.verify(ctx, token)
	if err != nil {
		return auth.Identity{}, err
	}
	var registered jwt.Claims
	var all claims
	if err := errors.Join(json.Unmarshal(payload, &registered), json.Unmarshal(payload, &all)); err != nil {
		return auth.Identity{}, auth.Refuse("the token's claims are malformed: %.200s", err)
	}
	if err := p.checkClaims(registered, time.Now()); err != nil {
		return auth.Identity{}, err
	}
	name := all.firstText(p.config.UsernameClaims)
	if name == "" {
		return auth.Identity{}, auth.Refuse("the token names no user: it has neither sub nor client_id")
	}
	who, err := auth.NewOutsider(auth.OAuth, name, p.scopesOf(all), all.text)
	who.ExpiresAt = registered.Expiry.Time()
	return who, err
}

// verify returns the payload of a token that one of the provider's keys has signed.
func (p *Provider) verify(ctx context.Context, token string) ([]byte, error) {
	if len(token) > maxTokenBytes {
		return nil, auth.Refuse("the token has more than %d bytes", maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(token, p.algorithms)
	if unexpected, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok {
		return nil, auth.Refuse("the token's signature algorithm %.20q is not allowed", unexpected.Got)
	}
	if err != nil {
		return nil, auth.Refuse("the token is not a signed JWT")
	}
	keys, _ := p.keys.current()
	payload, refusal := verifyWith(keys, signed)
	if refusal == nil {
		return payload, nil
	}
	keys, outage := p.keys.lookAgain(ctx)
	payload, refusal = verifyWith(keys, signed)
	if refusal != nil && outage != nil {
		return nil, outage // the key may be one that could not be fetched
	}
	return payload, refusal
}

// verifyWith ties the algorithm to the key: jose refuses one that is for
// another kind of key, and a key that names its algorithm gets no other.
func verifyWith(keys []jose.JSONWebKey, signed *jose.JSONWebSignature) ([]byte, error) {
	header := signed.Signatures[0].Header
	refusal := auth.Refuse("the token is signed by an unknown key, %.60q", header.KeyID)
	for _, key := range keys {
		if header.KeyID != "" && key.KeyID != header.KeyID || key.Use != "" && key.Use != "sig" {
			continue
		}
		refusal = auth.Refuse("the token's %s signature is not that of the key %.60q", header.Algorithm, key.KeyID)
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key.Key); err == nil {
			return payload, nil
		}
	}
	return nil, refusal
}

// checkClaims does what jwt.Claims.Validate does, but needs an expiry and says what it found.
func (p *Provider) checkClaims(c jwt.Claims, now time.Time) error {
	switch {
	case !p.config.AnyIssuer && c.Issuer != p.config.Issuer:
		return auth.Refuse("the token's issuer is %.100q, not %q", c.Issuer, p.config.Issuer)
	case !p.config.AnyAudience && !c.Audience.Contains(p.config.ResourceServerID):
		return auth.Refuse("the token's audience is %.60q, which lacks %q", []string(c.Audience), p.config.ResourceServerID)
	case c.Expiry == nil:
		return auth.Refuse("the token has no expiry (exp)")
	case !now.Before(c.Expiry.Time()):
		return auth.Refuse("the token expired at %s", c.Expiry.Time().UTC().Format(time.RFC3339))
	case c.NotBefore != nil && now.Add(clockSkew).Before(c.NotBefore.Time()):
		return auth.Refuse("the token is not valid before %s", c.NotBefore.Time().UTC().Format(time.RFC3339))
	}
	return nil
}
