package api

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// examplePath names the objects that furnish makes: all are called "private".
func (rt *route) examplePath() string { return pathParameter.ReplaceAllString(rt.path, "private") }

func (rt *route) subject() string {
	if strings.HasPrefix(rt.path, "mqtt/sessions") {
		return "connections"
	}
	subject, _, _ := strings.Cut(rt.path, "/")
	return subject
}

func furnish(admin caller) {
	admin.t.Helper()
	admin.must("PUT", "vhosts/private", "")
	admin.addUser("private", "")
	admin.permit("private", "private", ".*")
	admin.must("PUT", "queues/private/private", "")
	admin.must("PUT", "exchanges/private/private", "")
	admin.must("POST", "bindings/private/e/private/q/private", `{"routing_key":"private"}`)
	admin.must("POST", "bindings/private/e/private/e/private", `{"routing_key":"private"}`)
	admin.must("PUT", "policies/private/private", `{"pattern":"","definition":{"max-length":9}}`)
	admin.must("PUT", "operator-policies/private/private", `{"pattern":"","definition":{"max-length":9},"apply-to":"queues"}`)
	admin.must("PUT", "vhost-limits/private/max-queues", `{"value":9}`)
	admin.must("PUT", "user-limits/private/max-channels", `{"value":9}`)
}

// connectPrivately opens a connection with a consumer, as the user that furnish makes.
func connectPrivately(admin caller) *amqp091.Connection {
	admin.t.Helper()
	conn, err := amqp091.Dial("amqp://private:private@" + admin.node.Addrs.AMQP + "/private")
	if err != nil {
		admin.t.Fatal(err)
	}
	admin.t.Cleanup(func() { conn.Close() })
	channel, err := conn.Channel()
	if err == nil {
		_, err = channel.Consume("private", "", false, false, false, false, nil)
	}
	if err != nil {
		admin.t.Fatal(err)
	}
	return conn
}

// The route table says what each route asks, so it cannot vouch for itself.
// A subject that is not named here is for monitors to read and for administrators to change.
func TestNoRouteAsksLessThanItsSubjectNeeds(t *testing.T) {
	toRead := map[access][]string{
		anyone: {"oauth"}, // the login page asks whether to offer single sign-on
		management: {
			"session", "whoami", "version", "overview", "cluster-name", "feature-flags", "deprecated-features", "health", "aliveness-test",
			"vhosts", "vhost-limits", "user-limits", "policies", "operator-policies",
			"connections", "channels", "consumers", "queues", "exchanges", "bindings", "doctor", "trace",
		},
		policymaker:   {"parameters", "global-parameters"},
		administrator: {"users", "permissions", "topic-permissions", "definitions", "backup", "audit"},
	}
	toChange := map[access][]string{
		anyone:      {"session", "oauth"},
		management:  {"connections", "queues", "exchanges", "bindings"},
		policymaker: {"policies", "parameters", "global-parameters", "link-buffers"},
		monitoring:  {"federation-links", "shovels"}, // as in RabbitMQ, monitors restart links
	}
	for _, rt := range allRoutes() {
		needs, needed := toChange, administrator
		if rt.method == http.MethodGet {
			needs, needed = toRead, monitoring
		}
		if rt.subject() == "shovels" && rt.access == policymaker {
			continue // a shovel is a parameter
		}
		if rt.method == http.MethodGet && rt.access == monitoringOrPolicymaker && slices.Contains([]string{"federation-links", "shovels", "link-buffers"}, rt.subject()) {
			continue // whoever makes a link may see how it fares
		}
		for level, subjects := range needs {
			if slices.Contains(subjects, rt.subject()) {
				needed = level
			}
		}
		if enough := rt.access == needed || rt.access == administrator || needed == management && rt.access != anyone; !enough {
			t.Errorf("%s %s is open to %s, and needs %s", rt.method, rt.path, rt.access, needed)
		}
	}
}

func TestEveryRouteRefusesTheWrongUser(t *testing.T) {
	admin := startNode(t)
	furnish(admin)
	insider := func(name, tags, pattern string) caller {
		user := admin.addUser(name, tags)
		admin.permit("private", name, pattern)
		return user
	}
	untagged, manager := insider("untagged", "impersonator", ".*"), insider("manager", "management", ".*")
	maker, monitor := insider("maker", "policymaker", ".*"), insider("monitor", "monitoring", ".*")
	lacksTag := map[access][]caller{
		management:    {untagged},
		policymaker:   {untagged, manager, monitor},
		monitoring:    {untagged, manager, maker},
		administrator: {untagged, manager, maker, monitor},

		monitoringOrPolicymaker: {untagged, manager},
	}
	outsider, powerless := admin.addUser("outsider", "policymaker"), insider("powerless", "management", "")
	madeUpCookie := admin.logIn().Name + "=1.Z3Vlc3Q.99999999999999.AAAA"
	before := admin.must("GET", "definitions", "").body

	for _, rt := range allRoutes() {
		if rt.access == anyone {
			continue
		}
		refuses := func(c caller, word string) answer {
			t.Helper()
			const body = `{"routing_key":"k","payload":"","payload_encoding":"string","count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`
			return c.expect(rt.method, rt.examplePath(), body, http.StatusUnauthorized, word)
		}
		if got := refuses(admin.as("", ""), "not_authorized"); got.header.Get("WWW-Authenticate") == "" && rt.path != "session" {
			t.Errorf("%s %s does not ask for a login", rt.method, rt.path)
		}
		refuses(admin.as("guest", "wrong"), "not_authorized")
		refuses(admin.as("", "").with("Cookie", madeUpCookie), "not_authorized")
		for _, c := range lacksTag[rt.access] {
			refuses(c, "not_authorised")
		}
		if strings.Contains(rt.path, "{vhost}") || strings.Contains(rt.path, "{user}") {
			refuses(outsider, "not_authorised")
		}
		action := rt.path[strings.LastIndex(rt.path, "/")+1:]
		changesTopology := rt.method != http.MethodGet && action != "explain" && slices.Contains([]string{"queues", "exchanges", "bindings"}, rt.subject())
		if changesTopology || action == "messages" || action == "unroutable" {
			if rt.method == http.MethodPut && action != "arguments" { // declaring what exists needs no right to configure it
				rt.path = strings.TrimSuffix(rt.examplePath(), "private") + "new"
			}
			refuses(powerless, "refused for user 'powerless'")
		}
	}
	if after := admin.must("GET", "definitions", "").body; after != before {
		t.Errorf("refused requests changed the definitions:\n%s\nto\n%s", before, after)
	}
}

func TestNoRouteShowsAnOutsiderAnotherVHost(t *testing.T) {
	admin := startNode(t)
	furnish(admin)
	connectPrivately(admin)
	outsider := admin.addUser("outsider", "policymaker")
	admin.permit("%2F", "outsider", ".*")
	shownToAdmin := 0
	for _, rt := range allRoutes() {
		if rt.method != http.MethodGet || strings.Contains(rt.path, "{") {
			continue
		}
		if got := outsider.call("GET", rt.path, ""); strings.Contains(got.body, "private") {
			t.Errorf("%s shows %s", rt.path, got.body)
		}
		if strings.Contains(admin.must("GET", rt.path, "").body, "private") {
			shownToAdmin++
		}
	}
	if shownToAdmin < 12 {
		t.Errorf("only %d routes had anything to hide", shownToAdmin)
	}
	outsider.shows("overview?columns=object_totals.queues,object_totals.connections", `{"object_totals":{"queues":0,"connections":0}}`)
}

func TestOnlyAnAdministratorClosesAnotherUsersConnection(t *testing.T) {
	admin := startNode(t)
	furnish(admin)
	closed := connectPrivately(admin).NotifyClose(make(chan *amqp091.Error, 1))
	name := parsed[[]struct{ Name string }](t, admin.must("GET", "connections", "").body)[0].Name
	path := "connections/" + strings.ReplaceAll(name, " ", "%20")
	manager, monitor := admin.addUser("manager", "management"), admin.addUser("monitor", "monitoring")

	manager.expect("GET", path, "", 401, "")
	manager.expect("GET", path+"/channels", "", 401, "")
	manager.expect("GET", strings.Replace(path, "connections", "channels", 1)+"%20(1)", "", 401, "")
	monitor.expect("GET", path, "", 200, `"user":"private"`)
	monitor.expect("DELETE", path, "", 401, "")
	admin.with("X-Reason", "moving house").expect("DELETE", path, "", 204, "")
	if err := testcluster.Receive(t, "the close", closed); err == nil || err.Code != 320 || err.Reason != "CONNECTION_FORCED - moving house" {
		t.Errorf("closed with %v", err)
	}
}

func TestAnotherSiteCanChangeNothing(t *testing.T) {
	admin := startNode(t)
	for _, rt := range allRoutes() {
		if rt.method != http.MethodGet {
			admin.with("Sec-Fetch-Site", "cross-site").expect(rt.method, rt.examplePath(), "{}", 403, "another site")
			admin.with("Origin", "https://example.com").expect(rt.method, rt.examplePath(), "{}", 403, "another site")
		}
	}
}

func TestTheLastAdministratorStays(t *testing.T) {
	admin := startNode(t)
	admin.must("PUT", "users/passwordless", `{"password_hash":"","tags":"administrator"}`)
	admin.expect("PUT", "users/guest", `{"tags":"monitoring"}`, 400, "last administrator")
	admin.expect("PUT", "users/guest", `{"password_hash":"","tags":"administrator"}`, 400, "last administrator")
	admin.expect("DELETE", "users/guest", "", 400, "last administrator")
	admin.must("PUT", "users/guest", `{"tags":"administrator,impersonator"}`)
	admin.must("DELETE", "users/passwordless", "")

	ann := admin.addUser("ann", "administrator")
	admin.must("DELETE", "users/guest", "")
	ann.expect("DELETE", "users/ann", "", 400, "last administrator")
}
