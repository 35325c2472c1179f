package oauth

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"golang.org/x/oauth2"

	"github.com/warren-broker/warren/internal/auth"
)

// LoginURL is where a browser logs in, by the authorization code flow with PKCE.
// The provider then sends it to page, with the state and a code.
func (p *Provider) LoginURL(ctx context.Context, page, state, verifier string) (string, error) {
	client, err := p.webClient(ctx, page)
	if err != nil {
		return "", err
	}
	var options []oauth2.AuthCodeOption
	for name := range p.config.LoginParameters {
		options = append(options, oauth2.SetAuthURLParam(name, p.config.LoginParameters.Get(name)))
	}
	return client.AuthCodeURL(state, append(options, oauth2.S256ChallengeOption(verifier))...), nil
}

// Redeem trades the code of a login for its tokens. The refresh token may be empty.
func (p *Provider) Redeem(ctx context.Context, page, code, verifier string) (access, refresh string, err error) {
	return p.getTokens(ctx, page, func(ctx context.Context, client *oauth2.Config) (*oauth2.Token, error) {
		return client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	})
}

// Refresh trades a refresh token for new tokens.
func (p *Provider) Refresh(ctx context.Context, old string) (access, refresh string, err error) {
	return p.getTokens(ctx, "", func(ctx context.Context, client *oauth2.Config) (*oauth2.Token, error) {
		return client.TokenSource(ctx, &oauth2.Token{RefreshToken: old}).Token()
	})
}

func (p *Provider) getTokens(ctx context.Context, page string, get func(context.Context, *oauth2.Config) (*oauth2.Token, error)) (access, refresh string, err error) {
	client, err := p.webClient(ctx, page)
	if err != nil {
		return "", "", err
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, p.client), providerTimeout)
	defer cancel()
	token, err := get(ctx, client)
	// The provider's description is left out, since it may quote the code or the client's secret.
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if answer.Response.StatusCode < http.StatusInternalServerError {
			return "", "", auth.Refuse("the provider gave no token: %d %.60q", answer.Response.StatusCode, answer.ErrorCode)
		}
		err = errors.New("the token endpoint answered " + answer.Response.Status)
	}
	if err != nil {
		return "", "", &auth.Outage{Source: auth.OAuth, Cause: err}
	}
	return token.AccessToken, token.RefreshToken, nil
}

func (p *Provider) webClient(ctx context.Context, page string) (*oauth2.Config, error) {
	found, err := p.knownEndpoints(ctx)
	if err == nil {
		err = checkURL(found.Authorization)
	}
	if err != nil {
		return nil, &auth.Outage{Source: auth.OAuth, Cause: err}
	}
	// Left to find the style itself, the library would send a code twice.
	style := oauth2.AuthStyleInParams
	if p.config.ClientSecret != "" && !slices.Contains(found.ClientAuth, "client_secret_post") {
		style = oauth2.AuthStyleInHeader
	}
	return &oauth2.Config{
		ClientID: p.config.ClientID, ClientSecret: p.config.ClientSecret, RedirectURL: page, Scopes: p.config.LoginScopes,
		Endpoint: oauth2.Endpoint{AuthURL: found.Authorization, TokenURL: found.Token, AuthStyle: style},
	}, nil
}

func (p *Provider) knownEndpoints(ctx context.Context) (*endpoints, error) {
	if found := p.endpoints.Load(); found != nil {
		return found, nil
	}
	if !p.keys.spendFetch() { // anyone may begin a login
		return nil, errors.New("discovery has failed, and is tried again in a few seconds")
	}
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	return p.discover(ctx)
}
