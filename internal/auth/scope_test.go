package auth

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestWhatAScopeAllows(t *testing.T) {
	claims := map[string]string{"team": "red", "star": "*", "path": "a/b", "sly": "{vhost}", "vhost": "claimed"}
	for _, c := range []struct {
		scope, vhost, name, key string
		want                    bool
	}{
		{"read:*/*", "/", "any\nname", "any", true},
		{"write:*/*", "/", "q", "", false},
		{"read:%2F/q", "/", "q", "", true},
		{"read:%2f/q", "/", "q2", "", false},
		{"read:%2F/q", "/x", "q", "", false},
		{"read:a*b*c/*", "a-b-c", "q", "", true},
		{"read:ab*ba/*", "aba", "q", "", false},
		{"read:*/a.b", "/", "axb", "", false},
		{"read:*/a%2A", "/", "ab", "", false},
		{"read:*/a%2A", "/", "a*", "", true},
		{"read:*/x/eu.*", "/", "x", "eu.paris", true},
		{"read:*/x/eu.*", "/", "x", "us.eu.x", false},
		{"read:*/x/", "/", "x", "key", false},
		{"read:*/{team}-*", "/", "red-1", "", true},
		{"read:{team}/*", "red", "q", "", true},
		{"read:*/{missing}*", "/", "q", "", false},
		{"read:*/{star}", "/", "q", "", false},
		{"read:*/{path}", "/", "a/b", "", true},
		{"read:*/{sly}", "v", "v", "", false},
		{"read:*/{vhost}-q", "v", "v-q", "", true},
		{"read:*/{vhost}", "*", "q", "", false},
		{"read:*", "/", "q", "", false},
		{"read:*/*/*/*", "/", "q", "", false},
		{"read:*/%zz*", "/", "q", "", false},
		{"read:*/%ff*", "/", "q", "", false},
	} {
		who, err := NewOutsider(OAuth, "ann", []string{c.scope}, func(name string) string { return claims[name] })
		if err != nil {
			t.Fatal(err)
		}
		again, _ := NewOutsider(OAuth, "ann", who.ScopeTexts(), nil)
		for _, who := range []Identity{who, again} {
			got := slices.ContainsFunc(who.In(c.vhost).Grants, func(g command.Grant) bool {
				return g.Access == command.Read && regexp.MustCompile(g.Name).MatchString(c.name) && regexp.MustCompile(g.RoutingKey).MatchString(c.key)
			})
			if got != c.want {
				t.Errorf("%+v: got %v", c, got)
			}
		}
	}
}

func TestTheLimitsOfAnOutsider(t *testing.T) {
	var many []string
	for i := range MaxScopes + 1 {
		many = append(many, fmt.Sprint("read:*/", i))
	}
	if _, err := NewOutsider(OAuth, "ann", many[1:], nil); err != nil {
		t.Error(err)
	}
	if _, err := NewOutsider(OAuth, "ann", many, nil); !IsRefusal(err) {
		t.Errorf("too many scopes: %v", err)
	}
	for _, name := range []string{"", "a\nb", "\xff", strings.Repeat("n", 256)} {
		if _, err := NewOutsider(OAuth, name, nil, nil); !IsRefusal(err) {
			t.Errorf("the name %q: %v", name, err)
		}
	}
}
