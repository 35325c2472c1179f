//go:build browser

package ui_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// The subtests share a node and a browser, and run in order.
func TestAdministration(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, testcluster.Start(t, 1).Nodes[0])
	for _, step := range []scenario{
		{"a shared link opens after the login", sharedLink},
		{"an import is checked first", importDefinitions},
		{"a long list is paged, searched and sorted", longList},
		{"the keyboard is enough", keyboard},
		{"the theme is remembered", theme},
		{"policies", policies},
		{"connections", connections},
		{"a vhost is limited", vhostLimits},
		{"a new user sees only what is granted", newUser},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(b.in(t)) }) {
			return
		}
	}
}

func sharedLink(b *browser) {
	b.open("exchanges?q=topic")
	b.logIn("guest", "wrong")
	b.see("form", "That username and password do not match")
	b.logIn("guest", "guest")
	b.seeOnly("main tbody a", "amq.topic")
	b.open("queues/%2F/absent")
	b.see("main", "Not found", "It may have been deleted")
	b.open("nowhere")
	b.see("main", "No such page")
}

func importDefinitions(b *browser) {
	b.open("definitions")
	b.checkImport("bad.json", `{"exchanges":[{"vhost":"/","name":"odd","type":"sideways"}]}`)
	b.see("form [role=alert]", "odd", "sideways")

	queues := make([]string, 2000)
	for i := range queues {
		queues[i] = fmt.Sprintf(`{"vhost":"/","name":"q%04d","durable":true}`, i)
	}
	b.checkImport("good.json", "\ufeff{\"queues\":["+strings.Join(queues, ",\r\n")+"]}\r\n")
	b.see(card("Dry run of good.json"), "queues 2,000")
	b.wantGone("queues/%2F/q0000")
	b.click("Import")
	b.submit("Import")
	b.see(card("Result"), "queues 2,000")
}

func longList(b *browser) {
	const firstRow = "main tbody tr:first-child a"
	b.open("queues")
	b.see(".pager", "1–50 of 2,000 queues")
	if rows := evaluate[int](b, `document.querySelectorAll("tbody tr").length`); rows != 50 {
		b.t.Errorf("%d rows are drawn", rows)
	}
	b.click("Last")
	b.seeOnly(firstRow, "q1950")
	b.fill("Search queues", "q123")
	b.see(".pager", "10 queues, out of 2,000")
	call(b.t, b.node, "POST", "exchanges/%2F/amq.default/publish", `{"routing_key":"q1237","payload":"x","payload_encoding":"string","properties":{}}`)
	b.click("Ready")
	b.seeOnly(firstRow, "q1237")
	b.do(chromedp.Reload())
	b.seeOnly(firstRow, "q1237")
	b.fill("Search queues", "none such")
	b.see("main", "Nothing matches")
	b.open("topology")
	b.see("main", "Too large to draw whole")
	b.fill("Routing key", "q0042")
	b.click("Explain")
	b.seeOnly(".diagram .queue .name", "q0042")
}

func keyboard(b *browser) {
	b.open("")
	b.press("gq")
	b.see("h1", "Queues")
	b.shortcut("/")
	b.press("q0777")
	b.seeOnly("main tbody a", "q0777")
	b.press(kb.ArrowDown + kb.Enter)
	b.seeOnly("h1", "q0777")
	b.press("k", chromedp.KeyModifiers(chromedp.ModifierCtrl))
	b.press("fanout" + kb.Enter)
	b.seeOnly("h1", "amq.fanout")
	b.shortcut("?")
	b.see("dialog", "Search this list")
	b.press(kb.Escape)
	b.seeOnly("dialog", "")
}

func theme(b *browser) {
	const background = "getComputedStyle(document.body).backgroundColor"
	b.click("Theme: system")
	light := evaluate[string](b, background)
	b.click("Theme: light")
	b.do(chromedp.Reload())
	b.see("aside", "Theme: dark")
	if dark := evaluate[string](b, background); dark == light {
		b.t.Errorf("both themes have the background %s", dark)
	}
}

func vhostLimits(b *browser) {
	b.call("PUT", "vhosts/tenant", "{}")
	b.open("vhosts/tenant")
	b.click("Edit limits")
	b.fill("Stored bytes", "0")
	b.fill("Queues", "7")
	b.submit("Save")
	b.see(card("Limits"), "Publishers are blocked: it is at its max-stored-bytes", "0 of 7")
	b.open("vhosts")
	b.see("main", "blocked")
	b.call("DELETE", "vhosts/tenant", "")
}

func policies(b *browser) {
	b.open("policies")
	create := func(limit string) {
		b.click("New policy")
		b.fill("Name", "short")
		b.fill("Pattern", "^q0001$")
		b.click("max-length")
		b.fill("Entry value", limit)
		b.click("Save")
	}
	create("many")
	b.see("dialog", "must be a number")
	b.fill("Entry value", "7")
	b.submit("Save")
	create("8")
	b.see("dialog", "The name “short” is taken")
	b.submit("Cancel")
	b.wantStored("queues/%2F/q0001", `"policy":"short"`, `"max-length":7`)
	b.click("Delete")
	b.submit("Delete")
	b.wantGone("policies/%2F/short")
}

func connections(b *browser) {
	deliveries, err := b.node.Channel().Consume("q0002", "worker-7", false, false, false, false, nil)
	if err != nil {
		b.t.Fatal(err)
	}
	b.open("consumers")
	b.see("main tbody", "worker-7", "q0002")
	b.open("channels")
	b.see("main tbody", "guest")
	b.press("j" + kb.Enter)
	b.see(card("Consumers"), "worker-7")
	b.open("connections")
	b.see("main tbody", "guest")
	b.press("j" + kb.Enter)
	b.click("Close connection")
	b.submit("Close connection")
	testcluster.Receive(b.t, "the consumer's end", deliveries)
	b.see("main", "No connections")
}

func newUser(b *browser) {
	b.open("vhosts")
	b.click("New virtual host")
	b.fill("Name", "shop")
	b.submit("Create")
	b.open("users")
	b.click("New user")
	b.fill("Name", "clerk")
	b.fill("Password", "sécret")
	b.click("managementuses this UI, in their own virtual hosts")
	b.submit("Create")
	b.click("Grant permission")
	b.choose("Virtual host", "shop")
	b.submit("Save")

	b.click("Log out")
	b.logIn("clerk", "sécret")
	b.see("main", "Not allowed", "administrator")
	b.seeOnly("nav a", "Overview Queues Exchanges Bindings Topology Trace Connections Channels Consumers MQTT sessions")
	b.open("")
	b.see("main .stats", "Queues 0")
	b.open("topology")
	b.see("main", "Nothing to draw yet")

	call(b.t, b.node, "DELETE", "users/clerk", "")
	b.open("queues")
	b.see("h1", "Log in")
}
