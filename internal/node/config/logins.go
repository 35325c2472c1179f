package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Logins are the settings of the outside sources of logins, and of load balancers.
type Logins struct {
	Order []string
	OAuth OAuth
	LDAP  LDAP

	ProxyFrom      []netip.Prefix
	ProxyListeners []string
}

// OAuth describes an OAuth 2 or OpenID Connect provider.
type OAuth struct {
	Issuer, ResourceServerID, CAFile, JWKSURL string
	VerifyIssuer, VerifyAudience              bool
	SigningKeys, ScopeAliases                 map[string]string
	Algorithms, ScopeClaims, UsernameClaims   []string
	scopePrefix                               string

	ClientID, ClientSecret string
	LoginScopes            []string
	LoginParameters        url.Values
}

// On tells whether tokens are taken.
func (o OAuth) On() bool { return o.ResourceServerID != "" }

// ScopePrefix starts the scopes that are for this cluster.
func (o OAuth) ScopePrefix() string {
	switch o.scopePrefix {
	case "":
		return o.ResourceServerID + "."
	case "none":
		return ""
	}
	return o.scopePrefix
}

// LDAP describes a directory.
type LDAP struct {
	URLs                         []string
	CAFile                       string
	UserDN, UserBase, UserFilter string
	BindDN, BindPassword         string
	GroupBase, GroupFilter       string
	Groups                       map[string]string
	Timeout, CacheTime           time.Duration
}

// On tells whether passwords are checked with it.
func (l LDAP) On() bool { return len(l.URLs) > 0 }

func (l *Logins) declare() []setting {
	o, d := &l.OAuth, &l.LDAP
	listeners := []string{"amqp", "http"}
	for _, protocol := range protocols {
		listeners = append(listeners, protocol.name)
	}
	return []setting{
		{"login-order", choices(&l.Order, "oauth", "internal", "ldap"), "oauth,internal,ldap", "Sources of logins, in the order in which those that are set up are asked"},

		{"oauth-issuer", plainText(&o.Issuer, "url"), "", "Issuer of access tokens, exactly as their iss claim has it; its keys are found by discovery"},
		{"oauth-resource-server-id", name(&o.ResourceServerID), "", "Name of this cluster at the provider: the audience of its tokens"},
		{"oauth-ca-file", path(&o.CAFile), "", "PEM authorities of the provider's certificate; by default the system's"},
		{"oauth-jwks-url", plainText(&o.JWKSURL, "url"), "", "Address of the provider's keys, in place of discovery"},
		{"oauth-signing-keys", rules(&o.SigningKeys, "KEY_ID -> FILE"), "", "Keys in PEM or JWK files, in place of discovery"},
		{"oauth-algorithms", words(&o.Algorithms), "", "Signature algorithms that are allowed, such as RS256; by default all that suit the key"},
		{"oauth-verify-issuer", boolean(&o.VerifyIssuer), "true", "Refuse a token from another issuer"},
		{"oauth-verify-audience", boolean(&o.VerifyAudience), "true", "Refuse a token for another audience"},
		{"oauth-scope-prefix", plainText(&o.scopePrefix, "text"), "", "Start of the scopes that count, or none; by default the resource server id and a dot"},
		{"oauth-scope-claims", words(&o.ScopeClaims), "", "Further claims that hold scopes or roles, such as realm_access.roles"},
		{"oauth-scope-aliases", rules(&o.ScopeAliases, "ROLE -> SCOPE..."), "", "Scopes, with their prefix, that a provider's role stands for"},
		{"oauth-username-claims", words(&o.UsernameClaims), "", "Claims that name the user, tried before sub and client_id"},
		{"oauth-client-id", name(&o.ClientID), "", "Client id of the web UI at the provider; it turns on single sign-on"},
		{"oauth-client-secret", secret(&o.ClientSecret), "", "Secret of that client, if it has one"},
		{"oauth-client-secret-file", secretFile(&o.ClientSecret), "", "File that holds the client's secret"},
		{"oauth-login-scopes", words(&o.LoginScopes), "openid,profile", "Scopes that the web UI asks for"},
		{"oauth-login-parameters", query(&o.LoginParameters), "", "Further parameters of the web UI's authorization request, such as audience=warren"},

		{"ldap-urls", words(&d.URLs), "", "LDAP servers, tried in turn: ldaps://HOST, or ldap://HOST for StartTLS"},
		{"ldap-ca-file", path(&d.CAFile), "", "PEM authorities of the servers' certificates; by default the system's"},
		{"ldap-user-dn", plainText(&d.UserDN, "dn"), "", "Name for a simple bind, with {username} in it"},
		{"ldap-user-base", plainText(&d.UserBase, "dn"), "", "Entry below which users are searched for"},
		{"ldap-user-filter", plainText(&d.UserFilter, "filter"), "(uid={username})", "Filter that finds one user"},
		{"ldap-bind-dn", plainText(&d.BindDN, "dn"), "", "Account for searches"},
		{"ldap-bind-password", secret(&d.BindPassword), "", "Password of that account"},
		{"ldap-bind-password-file", secretFile(&d.BindPassword), "", "File that holds that account's password"},
		{"ldap-group-base", plainText(&d.GroupBase, "dn"), "", "Entry below which groups are searched for; without it, a user's groups are in memberOf"},
		{"ldap-group-filter", plainText(&d.GroupFilter, "filter"), "(member={dn})", "Filter that finds a user's groups, by {dn} or {username}"},
		{"ldap-groups", rules(&d.Groups, "GROUP_DN -> SCOPE..."), "", "Tags and permissions of each group's members; the group * is everyone"},
		{"ldap-timeout", duration(&d.Timeout, 100*time.Millisecond, time.Minute), "5s", "Time for the servers to check one login"},
		{"ldap-cache-time", duration(&d.CacheTime, time.Second, time.Hour).orOff(), "60s", "Time for which a good login is remembered"},

		{"proxy-protocol-from", networks(&l.ProxyFrom), "", "Addresses or CIDR ranges of load balancers, which must send a PROXY header"},
		{"proxy-protocol-listeners", choices(&l.ProxyListeners, listeners...), "", "Listeners that those reach, each with its TLS twin; by default all"},
	}
}

func (l *Logins) check() error {
	o, d := l.OAuth, l.LDAP
	hasKeys := o.JWKSURL != "" || len(o.SigningKeys) > 0
	usable := func(source string) bool { return slices.Contains(l.Order, source) }
	switch {
	case !o.On() && (hasKeys || o.Issuer+o.ClientID+o.CAFile != ""):
		return errors.New("OAuth needs oauth-resource-server-id: the audience that tokens for this cluster have")
	case o.On() && o.Issuer == "" && (o.VerifyIssuer || !hasKeys || o.ClientID != ""):
		return errors.New("OAuth needs oauth-issuer: the iss claim of the provider's tokens")
	case o.ClientSecret != "" && o.ClientID == "":
		return errors.New("oauth-client-secret needs oauth-client-id")
	case o.On() && !usable("oauth"):
		return errors.New("OAuth is set up, but login-order leaves it out")
	case !d.On() && (d.UserDN+d.UserBase+d.BindDN+d.CAFile != "" || len(d.Groups) > 0):
		return errors.New("LDAP needs ldap-urls")
	case d.On() && d.UserDN+d.UserBase == "":
		return errors.New("LDAP needs ldap-user-dn for a simple bind, or ldap-user-base for a search")
	case d.On() && len(d.Groups) == 0:
		return errors.New("LDAP needs ldap-groups, or nobody could do anything")
	case (d.BindDN == "") != (d.BindPassword == ""):
		return errors.New("ldap-bind-dn and ldap-bind-password-file go together")
	case d.On() && !usable("ldap"):
		return errors.New("LDAP is set up, but login-order leaves it out")
	case !usable("internal") && !o.On() && !d.On():
		return errors.New("login-order names no source that is set up, so nobody could log in")
	case len(l.ProxyListeners) > 0 && len(l.ProxyFrom) == 0:
		return errors.New("proxy-protocol-listeners needs proxy-protocol-from")
	}
	return nil
}

func plainText(field *string, kind string) value {
	return newValue(field, kind, "", func(text string) (string, error) { return text, nil })
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func words(field *[]string) value {
	return newValue(field, kindWords, "", func(text string) ([]string, error) { return splitWords(text), nil })
}

func choices(field *[]string, known ...string) value {
	accepts := strings.Join(known, ", ")
	return newValue(field, kindWords, "any of "+accepts, func(text string) ([]string, error) {
		list := splitWords(strings.ToLower(text))
		for i, word := range list {
			if !slices.Contains(known, word) {
				return nil, fmt.Errorf("%q is not one of %s", word, accepts)
			}
			if slices.Contains(list[:i], word) {
				return nil, fmt.Errorf("%q is there twice", word)
			}
		}
		return list, nil
	})
}

// rules are one to a line, since a DN has commas. Two with the same left side add up.
func rules(field *map[string]string, form string) value {
	return newValue(field, kindRules, form, func(text string) (map[string]string, error) {
		all := map[string]string{}
		for line := range strings.Lines(text) {
			left, right, _ := strings.Cut(line, "->")
			left, right = strings.TrimSpace(left), strings.TrimSpace(right)
			switch {
			case strings.TrimSpace(line) == "":
			case left == "" || right == "" || strings.Contains(right, "->"):
				return nil, fmt.Errorf("%q must have the form %s, with one to a line", strings.TrimSpace(line), form)
			default:
				all[left] = strings.TrimSpace(all[left] + " " + right)
			}
		}
		return all, nil
	})
}

func query(field *url.Values) value { return newValue(field, "query", "", url.ParseQuery) }

func networks(field *[]netip.Prefix) value {
	return newValue(field, kindList, "", func(text string) (list []netip.Prefix, err error) {
		for _, word := range splitWords(text) {
			if address, err := netip.ParseAddr(word); err == nil {
				word = netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()).String()
			}
			network, err := netip.ParsePrefix(word)
			if err != nil {
				return nil, fmt.Errorf("%q is neither an IP address nor a range such as 10.0.0.0/24", word)
			}
			list = append(list, network)
		}
		return list, nil
	})
}
