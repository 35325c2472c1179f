//go:build browser

package ui_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

var screenshots = flag.String("screenshots", "", "save a picture of each page, in both themes and on a phone, in this folder")

// stockShop gives every page something to show, and returns the names of a connection and a channel.
func stockShop(t *testing.T, node *testcluster.Node) (connection, channel string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	definitions, err := os.ReadFile("testdata/shop.json")
	must(err)
	call(t, node, "POST", "definitions/%2F", string(definitions))
	ch := node.Channel()
	for i := range 30 {
		must(ch.Publish("orders", "order.br.created", false, false, amqp.Publishing{
			ContentType: "application/json", Headers: amqp.Table{"tier": 1},
			Body: fmt.Appendf(nil, `{"id":%d,"paid":true,"lines":[{"item":"tea","count":2}]}`, 1000+i),
		}))
	}
	must(ch.Publish("shipping", "parcel", false, false, amqp.Publishing{Headers: amqp.Table{"tier": "1"}}))
	must(ch.Qos(4, 0, false))
	deliveries, err := ch.Consume("billing", "biller", false, false, false, false, nil)
	must(err)
	must(testcluster.Receive(t, "an order", deliveries).Reject(false))

	var channels []struct {
		Name       string
		Connection struct{ Name string } `json:"connection_details"`
	}
	must(json.Unmarshal([]byte(call(t, node, "GET", "channels", "")), &channels))
	return channels[0].Connection.Name, channels[0].Name
}

func TestEveryPageShowsItsDataAndFitsTheWindow(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, 3).Nodes[0]
	connection, channel := stockShop(t, node)
	b := newBrowser(t, node)
	b.open("")
	b.see("h1", "Log in")
	b.inspect("login")
	b.logIn("guest", "guest")
	b.see("h1", "Overview")

	for _, page := range []struct{ name, address, click, shows string }{
		{"nodes", "nodes", "", "Resources of node2"},
		{"queues", "queues", "", "7 queues"},
		{"new-queue", "queues?q=bill", "New queue", "x-message-ttl"},
		{"queue", "queues/%2F/billing", "", "biller"},
		{"messages", "queues/%2F/failed?tab=messages", "order.br.created", "Dead-letter history"},
		{"stream", "queues/%2F/audit?tab=messages", "", "Offsets 0–19"},
		{"arguments", "queues/%2F/billing", "Change arguments", "x-delayed-retry-min"},
		{"redrive", "queues/%2F/failed", "Redrive", "To queue"},
		{"exchanges", "exchanges", "", "unroutable publishes"},
		{"exchange", "exchanges/%2F/shipping", "", "parcel"},
		{"publish", "exchanges/%2F/orders", "Publish", "Encoding"},
		{"bindings", "bindings?q=order", "", "4 bindings, out of 15"},
		{"topology", "topology", "", "dead letters"},
		{"explain", "topology?exchange=orders&key=order.br.created&headers=" + escape(`{"tier":1}`), "", "reaches 3 queues"},
		{"connections", "connections", "", connection},
		{"connection", "connections/" + escape(connection), "", channel},
		{"channels", "channels", "", channel},
		{"channel", "channels/" + escape(channel), "", "biller"},
		{"consumers", "consumers", "", "biller"},
		{"federation", "federation", "", "amqps://127.0.0.1:1"},
		{"shovels", "shovels", "", "No shovels"},
		{"policies", "policies", "", "^audit$"},
		{"users", "users", "", "administrator"},
		{"user", "users/guest", "", "Revoke"},
		{"vhosts", "vhosts", "", "1 virtual host"},
		{"vhost", "vhosts/%2F", "", "Revoke"},
		{"definitions", "definitions", "", "Download"},
		{"overview", "", "", "audit"},
	} {
		b.open(page.address)
		if page.click != "" {
			b.click(page.click)
		}
		b.see("main, dialog", page.shows)
		b.inspect(page.name)
	}

	b.do(chromedp.EmulateViewport(400, 800))
	b.see("aside", "Menu")
	if height := evaluate[int](b, `document.querySelector("aside").offsetHeight`); height > 80 {
		t.Errorf("on a phone the folded menu is %d pixels high", height)
	}
	b.click("Menu")
	b.clickInMenu("Policies")
	b.click("Edit")
	b.see("dialog", "Edit policy")
}

var slips = regexp.MustCompile(`undefined|NaN|null|\[object|Invalid Date|could not be loaded`)

// inspect checks what must hold of any page.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.seeOnly("[aria-busy=true]", "")
	if slip := slips.FindString(await[string](b, "text", "body")); slip != "" {
		b.t.Errorf("%s shows %q", name, slip)
	}
	for _, width := range []int64{400, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		if extra := evaluate[int](b, "document.documentElement.scrollWidth - innerWidth"); extra > 0 {
			b.t.Errorf("%s is %d pixels too wide for a window of %d", name, extra, width)
		}
	}
	if *screenshots == "" {
		return
	}
	b.do(chromedp.EmulateViewport(400, 800))
	b.photograph(name + "-phone")
	b.do(chromedp.EmulateViewport(1280, 800))
	// In a window as tall as the page, the menu and a dialog's backdrop reach its end.
	b.do(chromedp.EmulateViewport(1280, evaluate[int64](b, "document.documentElement.scrollHeight")))
	defer b.do(chromedp.EmulateViewport(1280, 800))
	for _, theme := range []string{"dark", "light"} {
		evaluate[string](b, fmt.Sprintf("document.documentElement.dataset.theme = %q", theme))
		b.photograph(name + "-" + theme)
	}
}

func (b *browser) photograph(name string) {
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o644)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}
