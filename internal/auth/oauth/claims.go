package oauth

import (
	"slices"
	"strings"
)

// standardScopeClaims are always read. The second is where Keycloak puts permissions.
var standardScopeClaims = []string{"scope", "authorization.permissions.scopes"}

// claims are those of a verified token.
type claims map[string]any

// text is "" for a claim that is no string.
func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return text
}

func (c claims) firstText(preferred []string) string {
	for _, name := range slices.Concat(preferred, []string{"sub", "client_id"}) {
		if text := c.text(name); text != "" {
			return text
		}
	}
	return ""
}

// scopesOf lists the scopes that are for this resource server, without their prefix.
func (p *Provider) scopesOf(c claims) (scopes []string) {
	var found []string
	for _, path := range slices.Concat(standardScopeClaims, p.config.ScopeClaims) {
		found = p.collect(found, map[string]any(c), path)
	}
	for _, word := range slices.Compact(slices.Sorted(slices.Values(found))) {
		for _, text := range append([]string{word}, p.config.ScopeAliases[word]...) {
			if scope, ours := strings.CutPrefix(text, p.config.ScopePrefix); ours {
				scopes = append(scopes, scope)
			}
		}
	}
	return scopes
}

// collect adds the words at a path of keys with dots between them. A key may have dots of its own, as a URL does.
func (p *Provider) collect(words []string, value any, path string) []string {
	switch v := value.(type) {
	case string:
		if path != "" {
			return words
		}
		if _, isAlias := p.config.ScopeAliases[v]; isAlias { // a role's name may have spaces
			return append(words, v)
		}
		return append(words, strings.Fields(v)...)
	case []any:
		for _, item := range v {
			words = p.collect(words, item, path)
		}
	case map[string]any:
		if path == "" { // scopes by resource server, which go without a prefix
			for _, word := range p.collect(nil, v[p.config.ResourceServerID], "") {
				words = append(words, p.config.ScopePrefix+word)
			}
			return words
		}
		for key, inner := range v {
			if key == path {
				words = p.collect(words, inner, "")
			} else if rest, isBelow := strings.CutPrefix(path, key+"."); isBelow {
				words = p.collect(words, inner, rest)
			}
		}
	}
	return words
}
