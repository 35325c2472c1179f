//go:build browser

package ui_test

import (
	"testing"

	"github.com/warren-broker/warren/internal/test/fedtest"
)

func TestLinksAndShovels(t *testing.T) {
	t.Parallel()
	east, west := fedtest.Start(t, "east", 1), fedtest.Start(t, "west", 1)
	path := fedtest.NewProxy(t, east.Addrs().AMQP, 0)
	west.Inbox("orders")
	b := loggedIn(t, west.Nodes[0])

	b.open("federation")
	b.click("New upstream")
	b.fill("Name", "east")
	b.fill("URI", path.URI())
	b.submit("Save")
	b.click("Link an exchange")
	b.fill("Exchange", "orders")
	b.submit("Link")
	b.see(card("Links"), "orders", "east", "running", "node0")
	east.Send("orders", "", "crossed")
	west.AwaitReady("orders", 1)
	path.Cut()
	b.awaitStored("federation-links", "connect to amqp://127.0.0.1")
	b.refresh()
	b.see(card("Links"), "connect to amqp://127.0.0.1")
	b.inspect("failing-link")
	path.Heal()
	b.click("Restart")
	b.see(card("Links"), "running")

	b.open("shovels")
	b.click("New shovel")
	b.fill("Name", "back")
	b.fill("Source", "orders")
	b.fill("Destination", "returns")
	b.fill("Destination URI", east.URI())
	b.submit("Create")
	b.see(card("Status"), "back", "running", "node0")
	b.inspect("running-shovel")
	east.Expect("returns", "crossed")
}
