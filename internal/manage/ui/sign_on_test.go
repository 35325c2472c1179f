//go:build browser

package ui_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/warren-broker/warren/internal/test/testcluster"
	"github.com/warren-broker/warren/internal/test/testprovider"
)

func TestSingleSignOn(t *testing.T) {
	t.Parallel()
	idp := testprovider.StartPlain(t)
	// This provider's access tokens have no scopes, so the subject stands for a role.
	node := testcluster.Start(t, 1, append(idp.Flags(),
		"--oauth-client-id", idp.ClientID, "--oauth-client-secret-file", idp.SecretFile(), "--oauth-scope-claims", "sub",
		"--oauth-scope-aliases", "jane -> rabbitmq.tag:management rabbitmq.read:%2F/*")...).Nodes[0]
	call(t, node, "PUT", "queues/%2F/orders", "")
	b := newBrowser(t, node)
	fetch := func(method, route, body string) string {
		script := fmt.Sprintf(`{const r = new XMLHttpRequest(); r.open(%q, "api/" + %q, false); r.setRequestHeader("X-Requested-With", "test"); r.send(%q); r.status + " " + r.responseText}`, method, route, body)
		return evaluate[string](b, script)
	}

	// Unlike b.click, this asks nothing of a page that is being left.
	signOn := func() {
		point := await[[]float64](b, "point", "Use single sign-on")
		before := idp.Challenged.Load()
		evaluate[bool](b, fmt.Sprintf("setTimeout(() => document.elementFromPoint(%f, %f).click()), true", point[0], point[1]))
		testcluster.Eventually(t, "the browser reaches the provider", func() error {
			if idp.Challenged.Load() == before {
				return errors.New("no login with PKCE has begun")
			}
			return nil
		})
	}

	idp.QueueUser(&mockoidc.MockUser{Subject: "stranger"})
	b.open("queues")
	signOn()
	b.see("main", "no tag")

	if got := fetch("POST", "oauth/finish", `{"state":"","code":"from elsewhere"}`); !strings.Contains(got, "not begun in this browser") {
		t.Errorf("a login that another began: %s", got)
	}

	idp.Change(func() { idp.AccessTTL = 10 * time.Second })
	idp.QueueUser(&mockoidc.MockUser{Subject: "jane"})
	signOn()
	b.see("h1", "Queues")
	idp.Change(func() { idp.AccessTTL = time.Hour })
	b.see("body", "jane", "orders")
	if got := evaluate[string](b, "location.search + document.cookie"); got != "" || idp.Challenged.Load() != 2 {
		t.Errorf("scripts can read %q, and %d of 2 logins used PKCE", got, idp.Challenged.Load())
	}
	if got := fetch("PUT", "queues/%2F/new", "{}"); !strings.Contains(got, "configure access") {
		t.Errorf("a declare beyond the scopes: %s", got)
	}

	testcluster.Eventually(t, "the page renews its session", func() error {
		_, after, _ := strings.Cut(fetch("GET", "whoami", ""), `"expires_in":`)
		var seconds int
		if _, err := fmt.Sscanf(after, "%d", &seconds); err != nil || seconds <= 10 {
			return fmt.Errorf("it expires in %q", after)
		}
		return nil
	})

	b.click("Log out")
	b.see("h1", "Log in")
	if got := fetch("POST", "oauth/renew", "{}"); !strings.HasPrefix(got, "401") {
		t.Errorf("a renewal after the logout: %s", got)
	}
}
