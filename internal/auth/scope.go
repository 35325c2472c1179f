package auth

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/warren-broker/warren/internal/command"
)

const (
	// MaxScopes bounds the tags and permissions of one outside login.
	MaxScopes = command.MaxGrants

	maxScopeBytes = 1024
	maxNameBytes  = 255

	tagPrefix     = "tag:"
	vhostVariable = "{vhost}"
)

var (
	variable = regexp.MustCompile(`\{[^{}/]+\}`)
	accesses = map[string]command.Access{"configure": command.Configure, "write": command.Write, "read": command.Read}
)

// Scope is a permission in RabbitMQ's grammar, ACCESS:VHOST/NAME[/ROUTING_KEY].
// Each part is percent-encoded, and * stands for any text.
type Scope struct {
	text             string
	access           command.Access
	vhost            []string // the texts between the wildcards
	name, routingKey string   // still encoded, since they may hold {vhost}
}

func (s Scope) String() string { return s.text }

// CheckScope tells why text is neither a permission nor a tag.
func CheckScope(text string) error {
	if len(text) > len(tagPrefix) && len(text) <= maxScopeBytes && strings.HasPrefix(text, tagPrefix) {
		return nil
	}
	_, err := parseScope(text)
	return err
}

func parseScope(text string) (Scope, error) {
	if len(text) > maxScopeBytes {
		return Scope{}, fmt.Errorf("the scope %.40q... has more than %d bytes", text, maxScopeBytes)
	}
	word, rest, _ := strings.Cut(text, ":")
	access, known := accesses[word]
	parts := strings.Split(rest, "/")
	if !known || len(parts) < 2 || len(parts) > 3 {
		return Scope{}, fmt.Errorf("%q is not a scope: use tag:NAME, or configure, write or read and :VHOST/NAME[/ROUTING_KEY], with %%2F for a slash in a name", text)
	}
	if decoded, err := url.PathUnescape(rest); err != nil || !utf8.ValidString(decoded) {
		return Scope{}, fmt.Errorf("the scope %q is not percent-encoded properly", text)
	}
	parts = append(parts, "*")
	return Scope{text: text, access: access, vhost: literals(parts[0]), name: parts[1], routingKey: parts[2]}, nil
}

// NewOutsider makes an identity from the texts of scopes, and passes over those
// that are none. Variables gives the value of a {name} in them, or "" if there is none.
func NewOutsider(source Source, name string, scopes []string, variables func(name string) string) (Identity, error) {
	if err := CheckName(name); err != nil {
		return Identity{}, Refuse("%v", err)
	}
	who := Identity{User: command.User{Name: name}, Source: source}
	for _, text := range slices.Compact(slices.Sorted(slices.Values(scopes))) {
		if tag, isTag := strings.CutPrefix(text, tagPrefix); isTag && CheckScope(text) == nil {
			who.Tags = append(who.Tags, tag)
		} else if scope, err := parseScope(expand(text, variables)); err == nil {
			who.Scopes = append(who.Scopes, scope)
		}
	}
	if count := len(who.Tags) + len(who.Scopes); count > MaxScopes {
		return Identity{}, Refuse("user %q has %d scopes, more than the maximum (%d)", name, count, MaxScopes)
	}
	return who, nil
}

// ScopeTexts are the scopes from which NewOutsider makes the same identity, with no variables.
func (i Identity) ScopeTexts() []string {
	texts := []string{}
	for _, tag := range i.Tags {
		texts = append(texts, tagPrefix+tag)
	}
	for _, scope := range i.Scopes {
		texts = append(texts, scope.text)
	}
	return texts
}

// CheckName tells why a name cannot be that of an outside identity.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("a user's name must be 1 to 255 bytes of printable text")
	}
	return nil
}

// expand encodes the values, so that a * in one is no wildcard. It leaves {vhost} for grant.
func expand(text string, variables func(name string) string) string {
	if variables == nil {
		return text
	}
	return variable.ReplaceAllStringFunc(text, func(found string) string {
		value := variables(strings.Trim(found, "{}"))
		if found == vhostVariable || value == "" {
			return found
		}
		return url.PathEscape(value)
	})
}

// literals splits an encoded part at its wildcards.
func literals(part string) []string {
	texts := strings.Split(part, "*")
	for i, text := range texts {
		texts[i], _ = url.PathUnescape(text) // parseScope has checked it
	}
	return texts
}

func (s Scope) covers(vhost string) bool {
	if len(s.vhost) == 1 {
		return s.vhost[0] == vhost
	}
	last := len(s.vhost) - 1
	rest, found := strings.CutPrefix(vhost, s.vhost[0])
	for i := 1; found && i < last; i++ {
		_, rest, found = strings.Cut(rest, s.vhost[i])
	}
	return found && strings.HasSuffix(rest, s.vhost[last])
}

func (s Scope) grant(vhost string) command.Grant {
	return command.Grant{Access: s.access, Name: patternOf(s.name, vhost), RoutingKey: patternOf(s.routingKey, vhost)}
}

// patternOf turns an encoded part into the regular expression that the machine takes.
func patternOf(part, vhost string) string {
	if part == "*" {
		return ".*"
	}
	texts := literals(strings.ReplaceAll(part, vhostVariable, url.PathEscape(vhost)))
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(text)
	}
	return "(?s)^" + strings.Join(texts, ".*") + "$"
}
