//go:build browser

package ui_test

import (
	"net/http"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// The subtests share a node and a browser, and each leaves guest logged in.
func TestEditsAndSessions(t *testing.T) {
	t.Parallel()
	loggedIn(t, testcluster.Start(t, 1).Nodes[0]).each([]scenario{
		{"a user's edit keeps what changed meanwhile", editUser},
		{"a policy's edit keeps what changed meanwhile", editPolicy},
		{"permissions are shown before they are replaced", editPermissions},
		{"the last administrator stays", lastAdministrator},
		{"connections are found by user and client name", findConnections},
		{"a logout ends the cookie", logout},
		{"two clusters on one host", twoClusters},
		{"a policymaker is told why", reasonsForAPolicymaker},
	})
}

func editUser(b *browser) {
	b.call("PUT", "users/ann", `{"password":"old","tags":"management"}`)
	b.open("users/ann")
	b.click("Edit")
	b.click("policymakeralso sets policies")
	b.call("PUT", "users/ann", `{"password":"new","tags":"monitoring"}`)
	b.submit("Save")
	b.wantStored("users/ann", `"tags":["monitoring","policymaker"]`)
	if status, answer := b.node.HTTP("POST", "/api/session", `{"username":"ann","password":"new"}`); status != http.StatusOK {
		b.t.Errorf("the newer password gives %d %s", status, answer)
	}

	b.click("Edit")
	b.see("dialog", "Edit ann")
	b.call("DELETE", "users/ann", "")
	b.click("Save")
	b.see("dialog", "deleted while this form was open")
	b.wantGone("users/ann")
}

func editPolicy(b *browser) {
	b.call("PUT", "policies/%2F/cap", `{"pattern":"^a","definition":{"max-length":1}}`)
	b.open("policies")
	b.click("Edit")
	b.call("PUT", "policies/%2F/cap", `{"pattern":"^b","definition":{"max-length":1,"message-ttl":5}}`)
	b.fill("Entry value", "2")
	b.submit("Save")
	b.wantStored("policies/%2F/cap", `"pattern":"^b"`, `"max-length":2`, `"message-ttl":5`)

	b.call("PUT", "vhosts/empty", "")
	b.call("PUT", "operator-policies/%2F/ceiling", `{"pattern":"^a","apply-to":"queues","definition":{"max-length":9}}`)
	b.refresh()
	b.see(card("Operator policies"), "ceiling")
	b.open("policies?vhost=empty")
	b.see(card("Operator policies"), "No operator policies")
}

func editPermissions(b *browser) {
	b.call("PUT", "users/app", `{"password":"app","tags":""}`)
	b.call("PUT", "permissions/%2F/app", `{"configure":"^app\\.","write":"^app\\.","read":""}`)
	b.open("users/app")
	b.click("Grant permission")
	b.see("dialog", "exists already", "^app")
	b.inspect("grant")
	b.fill("Read", "^inbox$")
	b.submit("Save")
	b.wantStored("permissions/%2F/app", `"configure":"^app\\.","write":"^app\\.","read":"^inbox$"`)

	b.click("Edit")
	b.see("dialog", "Configure")
	if !evaluate[bool](b, `document.querySelector("dialog select").disabled`) {
		b.t.Error("an edit can change the virtual host, and so leave two grants")
	}

	b.open("vhosts/%2F")
	b.click("Grant permission")
	b.fill("User", "nobody")
	b.click("Save")
	b.see("dialog", "That user or virtual host does not exist")
}

func lastAdministrator(b *browser) {
	b.open("users/guest")
	b.click("Edit")
	b.click("administratordoes everything")
	b.click("Save")
	b.see("dialog", "last administrator")
	b.wantStored("users/guest", "administrator")
}

func findConnections(b *browser) {
	connection, err := amqp.DialConfig(b.node.URL(), amqp.Config{Properties: amqp.Table{"connection_name": "invoicer"}})
	if err == nil {
		defer connection.Close()
		_, err = connection.Channel()
	}
	if err != nil {
		b.t.Fatal(err)
	}
	for _, address := range []string{"connections?q=invoicer", "connections?q=guest", "channels?q=invoicer", "channels?q=guest"} {
		b.open(address)
		b.see("main tbody", connection.LocalAddr().String())
	}
}

func logout(b *browser) {
	jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	if err != nil || len(jar.Cookies) != 1 {
		b.t.Fatalf("cookies %v, %v", jar, err)
	}
	b.open("queues")
	b.click("Log out")
	b.see("h1", "Log in")
	send(b, network.SetCookie, network.SetCookieParams{Name: jar.Cookies[0].Name, Value: jar.Cookies[0].Value, URL: "http://" + b.node.Addrs.HTTP})
	b.do(chromedp.Reload())
	b.see("form", "it was logged out")
	b.logIn("guest", "guest")
	b.see("h1", "Queues")
}

func twoClusters(b *browser) {
	other := b.in(b.t)
	other.node = testcluster.Start(b.t, 1).Nodes[0]
	other.open("")
	other.logIn("guest", "guest")
	other.see("h1", "Overview")
	for _, tab := range []*browser{b, other, b} {
		tab.open("users")
		tab.see("main tbody", "guest")
	}
}

func reasonsForAPolicymaker(b *browser) {
	b.call("PUT", "users/maker", `{"password":"maker","tags":"policymaker"}`)
	b.call("PUT", "permissions/%2F/maker", `{"configure":".*","write":".*","read":".*"}`)
	b.call("PUT", "queues/%2F/outbox", `{"durable":true}`)
	b.open("shovels")
	b.click("Log out")
	b.logIn("maker", "maker")
	b.click("New shovel")
	b.fill("Name", "refused")
	b.fill("Source", "outbox")
	b.fill("Destination", "inbox")
	b.fill("Destination URI", "amqp://maker:wrong@"+b.node.Addrs.AMQP)
	b.submit("Create")
	b.awaitStored("shovels", "terminated")
	b.refresh()
	b.see(card("Status"), "terminated", b.node.Addrs.AMQP)

	b.call("PUT", "users/maker", `{"password":"changed","tags":"policymaker"}`)
	b.refresh()
	b.see("form", "has a new password")
	b.logIn("guest", "guest")
	b.see("h1", "Shovels")
}
