package node

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/auth/certs"
	"github.com/warren-broker/warren/internal/auth/directory"
	"github.com/warren-broker/warren/internal/auth/oauth"
	"github.com/warren-broker/warren/internal/manage/api"
	"github.com/warren-broker/warren/internal/node/config"
)

// loginSources are those outside the cluster. One that is not set up is nil.
type loginSources struct {
	order     []auth.Source
	provider  *oauth.Provider
	directory *directory.Directory
}

func newLoginSources(all *config.Config, logger *slog.Logger) (sources loginSources, err error) {
	settings := all.Logins
	for _, name := range settings.Order {
		sources.order = append(sources.order, auth.Source(name))
	}
	if settings.OAuth.On() {
		sources.provider, err = newProvider(settings.OAuth, logger)
		if err != nil {
			return sources, err
		}
	}
	if settings.LDAP.On() {
		sources.directory, err = newDirectory(settings.LDAP, logger)
	}
	return sources, err
}

func newProvider(s config.OAuth, logger *slog.Logger) (*oauth.Provider, error) {
	roots, err := certs.Authorities(s.CAFile)
	if err != nil {
		return nil, fmt.Errorf("oauth-ca-file: %w", err)
	}
	return oauth.New(oauth.Config{
		Issuer: s.Issuer, AnyIssuer: !s.VerifyIssuer, ResourceServerID: s.ResourceServerID, AnyAudience: !s.VerifyAudience,
		RootCAs: roots, JWKSURL: s.JWKSURL, KeyFiles: s.SigningKeys, Algorithms: s.Algorithms,
		ScopePrefix: s.ScopePrefix(), ScopeClaims: s.ScopeClaims, ScopeAliases: scopeLists(s.ScopeAliases), UsernameClaims: s.UsernameClaims,
		ClientID: s.ClientID, ClientSecret: s.ClientSecret, LoginScopes: s.LoginScopes, LoginParameters: s.LoginParameters,
		Logger: logger,
	})
}

func newDirectory(s config.LDAP, logger *slog.Logger) (*directory.Directory, error) {
	roots, err := certs.Authorities(s.CAFile)
	if err != nil {
		return nil, fmt.Errorf("ldap-ca-file: %w", err)
	}
	return directory.New(directory.Config{
		URLs: s.URLs, RootCAs: roots, UserDN: s.UserDN, UserBase: s.UserBase, UserFilter: s.UserFilter,
		BindDN: s.BindDN, BindPassword: s.BindPassword,
		GroupBase: s.GroupBase, GroupFilter: s.GroupFilter, Groups: scopeLists(s.Groups),
		Timeout: s.Timeout, CacheFor: s.CacheTime, Logger: logger,
	})
}

func scopeLists(rules map[string]string) map[string][]string {
	lists := map[string][]string{}
	for name, scopes := range rules {
		for _, scope := range strings.Fields(scopes) {
			lists[name] = append(lists[name], strings.TrimSuffix(scope, ","))
		}
	}
	return lists
}

// addTo leaves a missing source a nil interface.
func (s loginSources) addTo(options auth.Options) auth.Options {
	options.Order = s.order
	if s.provider != nil {
		options.Tokens = s.provider
	}
	if s.directory != nil {
		options.Directory = s.directory
	}
	return options
}

// run lasts until ctx ends.
func (s loginSources) run(ctx context.Context) {
	if s.provider != nil {
		s.provider.Run(ctx)
	}
	<-ctx.Done()
	if s.directory != nil {
		s.directory.Close()
	}
}

func (n *node) singleSignOn() api.SingleSignOn {
	if n.settings.Logins.OAuth.ClientID == "" {
		return nil
	}
	return n.sources.provider
}
