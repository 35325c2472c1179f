//go:build ldap

package logintest

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/auth/directory"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

func (s *slapd) directory(change func(*directory.Config)) *directory.Directory {
	config := directory.Config{
		URLs: []string{s.tls}, RootCAs: trusting(s.t, s.caFile).RootCAs, Timeout: testcluster.Patience,
		UserDN: "uid={username}," + people, UserFilter: "(uid={username})", GroupFilter: "(member={dn})",
		Groups: map[string][]string{"CN=Ops, " + groups: {"tag:administrator"}, "cn=apps," + groups: {"read:*/{username}"}},
	}
	change(&config)
	d, err := directory.New(config)
	check(s.t, err)
	s.t.Cleanup(d.Close)
	return d
}

func TestEachWayToBind(t *testing.T) {
	t.Parallel()
	server := startSlapd(t)
	search := func(c *directory.Config) {
		c.UserDN, c.UserBase, c.BindDN, c.BindPassword = "", people, personDN("searcher"), "pass-searcher"
	}
	for name, change := range map[string]func(*directory.Config){
		"simple bind":     func(*directory.Config) {},
		"StartTLS":        func(c *directory.Config) { c.URLs = []string{server.startTLS} },
		"bind and search": func(c *directory.Config) { c.UserBase = people },
		"search and bind": search,
		"group search":    func(c *directory.Config) { search(c); c.GroupBase = groups },
		"a second server": func(c *directory.Config) { c.URLs = []string{"ldaps://" + testcluster.FreeAddrs(t).AMQP, server.tls} },
	} {
		d := server.directory(change)
		var logins sync.WaitGroup // more at once than the pool has connections
		for _, c := range []struct{ user, password, want string }{
			{"ann", "pass-ann", "ann [tag:administrator]"},
			{"BOB", "pass-bob", "bob [read:*/bob]"},
			{oddName, "pass-" + oddName, oddName + " [read:*/o%27d%2A%28d%29%2Cou=x+%5C]"},
			{"ann", "pass-bob", ""},
			{"ann", "", ""},
			{"", "pass-ann", ""},
			{"nobody", "pass-ann", ""},
			{"loner", "pass-loner", ""},
			{"*", "pass-ann", ""},
			{"an*", "pass-ann", ""},
			{`\61nn`, "pass-ann", ""},
			{"ann)(uid=*", "pass-ann", ""},
			{"x)(|(uid=ann)", "pass-ann", ""},
			{"ann," + people, "pass-ann", ""},
			{"ann\x00", "pass-ann", ""},
		} {
			logins.Go(func() {
				who, err := d.CheckPassword(t.Context(), c.user, c.password)
				if got := fmt.Sprint(who.Name, " ", who.ScopeTexts()); c.want != "" && got != c.want || c.want == "" && !auth.IsRefusal(err) {
					t.Errorf("%s: %q: got %s, %v", name, c, got, err)
				}
			})
		}
		logins.Wait()
	}

	for _, address := range []string{server.tls, server.startTLS} {
		_, err := server.directory(func(c *directory.Config) {
			c.URLs, c.RootCAs = []string{address}, x509.NewCertPool()
		}).CheckPassword(t.Context(), "ann", "pass-ann")
		wantError(t, err, "unknown authority")
	}
	_, err := server.directory(func(c *directory.Config) { search(c); c.BindPassword = "old" }).CheckPassword(t.Context(), "ann", "pass-ann")
	wantError(t, err, "ldap-bind-dn")

	brief := server.directory(func(c *directory.Config) { c.CacheFor = time.Second })
	_, err = brief.CheckPassword(t.Context(), "bob", "pass-bob")
	check(t, err)
	leave := ldap.NewModifyRequest("cn=apps,"+groups, nil)
	leave.Delete("member", []string{personDN("bob")})
	check(t, server.asRoot().Modify(leave))
	testcluster.Eventually(t, "the cache forgets a member", func() error {
		if _, err := brief.CheckPassword(t.Context(), "bob", "pass-bob"); !auth.IsRefusal(err) {
			return fmt.Errorf("not refused: %w", err)
		}
		return nil
	})
}

func TestLDAPOnANode(t *testing.T) {
	t.Parallel()
	server := startSlapd(t)
	node := testcluster.Start(t, 1, "--config", writeFile(t, fmt.Sprintf(`
ldap-urls = [%q]
ldap-ca-file = %q
ldap-user-dn = "uid={username},ou=people,dc=shop"
ldap-timeout = "3s"
ldap-cache-time = "1h"
ldap-groups = [
  "cn=ops,ou=groups,dc=shop -> tag:administrator configure:*/*",
  "cn=apps,ou=groups,dc=shop -> tag:management configure:%%2F/{username}-*",
]`, server.startTLS, server.caFile))).Nodes[0]
	person := func(name string) caller { return caller{t, node, name, "pass-" + name} }

	check(t, person("bob").declare("bob-1"))
	wantError(t, person("bob").declare("ann-1"), "ACCESS_REFUSED")
	person("ann").expect("GET", "users", "", 200, "guest", "!ann")
	person("guest").expect("GET", "users", "", 401)
	wantError(t, person("guest").declare("any"), "ACCESS_REFUSED")
	wantTexts(t, run(t, node, "pass-loner\n", "login-check", "loner"), "names none of the groups", "exit 6")
	wantTexts(t, run(t, node, "pass-bob\n", "login-check", "bob"), "ldap:     accepted", "^bob-.*$", "exit 0")

	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	visit := func(method, path, body string, want int) {
		t.Helper()
		request, _ := http.NewRequest(method, "http://"+node.Addrs.HTTP+"/api/"+path, strings.NewReader(body))
		if status, answer := send(t, browser, request); status != want {
			t.Errorf("%s %s: %d %s", method, path, status, answer)
		}
	}
	visit("POST", "session", `{"username":"guest","password":"pass-guest"}`, 200)
	visit("PUT", "queues/%2F/guest-1", "", 201)
	visit("PUT", "queues/%2F/other", "", 401)
	visit("GET", "users", "", 401)
	visit("DELETE", "session", "", 204)
	visit("GET", "whoami", "", 401)
	wantUnwritten(t, node, "pass-")

	check(t, server.process.Signal(syscall.SIGSTOP))
	check(t, guest(t, node).declare("stored-user"))
	check(t, person("bob").declare("bob-remembered"))
	person(oddName).expect("GET", "whoami", "", 503, "ldap is not available")
	node.AwaitLog("no answer within ldap-timeout")
	check(t, server.process.Signal(syscall.SIGCONT))
	person(oddName).expect("GET", "whoami", "", 200)
}
