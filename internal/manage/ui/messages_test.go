//go:build browser

package ui_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func (b *browser) addEntry(name, value string) {
	b.t.Helper()
	b.click("Add to Headers")
	b.fill("Entry name", name)
	b.fill("Entry value", value)
}

func TestBuildATopologyThenPublishBrowseAndExplain(t *testing.T) {
	t.Parallel()
	b := loggedIn(t, testcluster.Start(t, 1).Nodes[0])

	b.clickInMenu("Exchanges")
	b.click("New exchange")
	b.fill("Name", "orders")
	b.choose("Type", "topic")
	b.submit("Create")
	b.open("queues")
	b.see("main", "No queues", "New queue")
	for queue, key := range map[string]string{"all": "order.#", "short": "order.*"} {
		b.open("queues")
		b.click("New queue")
		b.fill("Name", queue)
		b.submit("Create")
		b.click(queue)
		b.click("Bind")
		b.fill("From exchange", "orders")
		b.fill("Routing key", key)
		b.submit("Bind")
		b.see(card("Bindings"), key)
	}

	b.open("exchanges/%2F/orders")
	b.see(card("Routes to"), "order.#")
	b.click("Publish")
	b.fill("Routing key", "order.br.created")
	b.fill("Body", `{"id":9007199254740993,"lines":[1]}`)
	b.click("Publish")
	b.see("dialog", "Published and routed")
	b.click("See its way")
	b.see("main", "This message reaches 1 queue: all", "left over")
	b.seeOnly(".diagram .lit .name", "orders all")
	b.seeOnly(".diagram .edge.missed text", "order.*")

	// The address alone brings the explanation back.
	b.do(chromedp.Reload())
	b.seeOnly(".diagram .edge.lit text", "order.#")
	b.fill("Routing key", "invoice.paid")
	b.click("Explain")
	b.see("main", "This message reaches no queue")
	b.click("Publish it")
	b.click("Publish")
	b.see("dialog", "it reached no queue")
	b.open("exchanges/%2F/orders")
	b.see(card("Unroutable publishes"), "invoice.paid")
	b.click("See why")
	b.see("main", "This message reaches no queue")

	b.fill("Routing key", "order.x")
	b.addEntry("region", "1")
	b.choose("Entry type", "number")
	b.click("Explain")
	b.see("main", "This message reaches 2 queues")
	if address := evaluate[string](b, "decodeURIComponent(location.hash)"); !strings.Contains(address, `{"region":1}`) {
		t.Errorf("the address lacks the header: %s", address)
	}

	b.open("queues/%2F/all?tab=messages")
	b.click("order.br.created")
	b.see(card("Body"), `{ "id": 9007199254740993, "lines": [ 1 ] }`)
	message, found, err := b.node.Channel().Get("all", true)
	if err != nil || !found || message.Redelivered || message.ContentType != "application/json" {
		t.Errorf("after browsing: %+v, %v, %v", message, found, err)
	}
	b.click("Refresh")
	b.see("main", "No ready messages")

	t.Run("a dead letter shows its history", func(t *testing.T) {
		b := b.in(t)
		call(t, b.node, "PUT", "queues/%2F/late", `{"arguments":{"x-message-ttl":0,"x-dead-letter-exchange":"","x-dead-letter-routing-key":"all"}}`)
		call(t, b.node, "POST", "exchanges/%2F/amq.default/publish", `{"routing_key":"late","payload":"too late","payload_encoding":"string","properties":{}}`)
		b.refresh()
		b.see("main .stats", "Ready 1")
		b.click("too late")
		b.see(card("Dead-letter history"), "expired", "late")
	})

	t.Run("destructive actions ask first", func(t *testing.T) {
		b := b.in(t)
		b.click("Purge")
		b.submit("Cancel")
		b.click("Delete")
		b.fill("Type its name to confirm", "short")
		b.click("Delete")
		b.see("dialog", "That is not “all”")
		b.submit("Cancel")
		b.wantStored("queues/%2F/all", `"messages_ready":1`)
		b.click("Purge")
		b.submit("Purge")
		b.see("main .stats", "Ready 0")
		b.click("Summary")
		b.click("Unbind")
		b.submit("Unbind")
		b.seeOnly(card("Bindings")+" tbody code", "all")
		b.open("exchanges/%2F/orders")
		b.click("Delete")
		b.submit("Delete")
		b.wantGone("exchanges/%2F/orders")
	})
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror=alert(1)><b id="made">#?&%2F/'`
	node := testcluster.Start(t, 1).Nodes[0]
	name := escape(markup)
	call(t, node, "PUT", "vhosts/"+name, fmt.Sprintf(`{"description":%q}`, markup))
	call(t, node, "PUT", "users/"+name, `{"password":"secret","tags":[]}`)
	call(t, node, "POST", "definitions/"+name, fmt.Sprintf(`{
		"queues": [{"name": %[1]q, "durable": true, "arguments": {%[1]q: %[1]q}}],
		"exchanges": [{"name": %[1]q, "type": "direct", "durable": true}],
		"policies": [{"name": %[1]q, "pattern": "img", "definition": {"max-length": 9}}],
		"bindings": [{"source": %[1]q, "destination": %[1]q, "destination_type": "queue", "routing_key": %[1]q}]}`, markup))
	call(t, node, "POST", "exchanges/"+name+"/"+name+"/publish",
		fmt.Sprintf(`{"routing_key":%[1]q,"payload":%[1]q,"payload_encoding":"string","properties":{"headers":{%[1]q:%[1]q}}}`, markup))

	b := loggedIn(t, node)
	shownAsText := func(selector string) {
		t.Helper()
		b.see(selector, markup)
		if evaluate[bool](b, `document.querySelector("#made, main img") !== null`) {
			t.Errorf("%s made elements of a name", evaluate[string](b, "location.hash"))
		}
	}
	for _, list := range []string{"", "queues", "exchanges", "bindings", "policies", "users", "vhosts"} {
		b.open(list)
		shownAsText("main tbody")
	}
	b.click(markup)
	shownAsText("h1")
	b.click("Topology")
	shownAsText(".diagram title")
	b.open("exchanges/" + name + "/" + name)
	shownAsText(card("Routes to"))
	b.open("queues/" + name + "/" + name + "?tab=messages")
	shownAsText("summary")
	b.click(markup)
	shownAsText(card("Body"))
	shownAsText(card("Headers"))
	b.click("Delete")
	shownAsText("dialog")
	b.fill("Type its name to confirm", markup)
	b.submit("Delete")
	b.wantGone("queues/" + name + "/" + name)
}
