//go:build browser

package ui_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// The subtests share a node and a browser, and each has objects of its own.
func TestScreensSayWhatIsTrue(t *testing.T) {
	t.Parallel()
	loggedIn(t, testcluster.Start(t, 1).Nodes[0]).each([]scenario{
		{"a purge counts what is there now", purgeCount},
		{"a dead letter's destination is deleted", deadLetterDestination},
		{"a taken name", takenName},
		{"headers keep their types", typedHeaders},
		{"a shovel that would move nothing", uselessShovels},
		{"a policy left by an upstream", leftoverPolicy},
		{"an import's dry run", importChanges},
		{"awkward names", awkwardNames},
	})
}

func purgeCount(b *browser) {
	b.call("PUT", "queues/%2F/filling", `{"durable":true}`)
	b.open("queues/%2F/filling?tab=messages")
	b.see("main", "No ready messages")
	b.publishTo("filling", 3)
	b.click("Purge")
	b.see("dialog", "now 3 messages")
	b.publishTo("filling", 2)
	b.click("Purge")
	b.see("dialog", "now 5 messages", "Confirm again")
	b.inspect("purge")
	b.wantStored("queues/%2F/filling", `"messages_ready":5`)
	b.refresh()
	b.see(card("Ready messages"), "job 2")
	b.submit("Purge")
	b.see(".toasts", "Purged 5 messages")
}

func deadLetterDestination(b *browser) {
	b.call("POST", "definitions/%2F", `{
		"exchanges": [{"name": "dlx", "type": "fanout"}, {"name": "onward", "type": "fanout"}],
		"queues": [{"name": "morgue"}, {"name": "by-exchange", "arguments": {"x-dead-letter-exchange": "dlx"}},
			{"name": "by-name", "arguments": {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "morgue"}}],
		"bindings": [{"source": "dlx", "destination": "onward", "destination_type": "exchange"},
			{"source": "onward", "destination": "morgue", "destination_type": "queue"}]}`)
	b.open("queues/%2F/morgue")
	b.click("Delete")
	b.seeOnly("dialog .notice a", "by-exchange by-name")
	b.submit("Delete")
	b.open("queues/%2F/by-name")
	b.see("main .notice", "“morgue”, which does not exist")
	b.open("queues/%2F/by-exchange")
	b.see("main .notice", "“dlx” leads its dead letters to no queue")
	b.open("exchanges/%2F/dlx")
	b.click("Delete")
	b.seeOnly("dialog .notice a", "by-exchange")
	b.submit("Delete")
	b.open("queues/%2F/by-exchange")
	b.see("main .notice", "“dlx” does not exist")
}

func takenName(b *browser) {
	for list, action := range map[string]string{"queues": "New queue", "exchanges": "New exchange"} {
		b.call("PUT", list+"/%2F/taken", `{"durable":true}`)
		b.open(list)
		b.click(action)
		b.fill("Name", "taken")
		b.click("Create")
		b.see("dialog", "The name “taken” is taken")
	}
}

func typedHeaders(b *browser) {
	b.call("POST", "definitions/%2F", `{"exchanges": [{"name": "typed", "type": "headers"}], "queues": [{"name": "seventeen"}],
		"bindings": [{"source": "typed", "destination": "seventeen", "destination_type": "queue", "arguments": {"n": 17}}]}`)
	channel := b.node.Channel()
	for _, message := range []amqp.Publishing{
		{Headers: amqp.Table{"n": time.Unix(17, 0)}},
		{
			Headers:   amqp.Table{"n": int32(17), "price": amqp.Decimal{Scale: 1, Value: 15}, "raw": []byte{0xff, 1}},
			Timestamp: time.Unix(1_700_000_000_000, 0), Body: []byte{0, 1, 'A'},
		},
	} {
		if err := channel.Publish("typed", "key", false, false, message); err != nil {
			b.t.Fatal(err)
		}
	}
	b.open("exchanges/%2F/typed")
	b.click("See why")
	b.see("main", "This message reaches no queue")
	b.inspect("typed-explain")
	b.choose("Entry type", "number")
	b.fill("Routing key", "edited")
	b.click("Publish it")
	b.click("Publish")
	b.see("dialog", "Published and routed")
	b.wantStored("queues/%2F/seventeen/messages", `"routing_key":"edited"`)

	b.open("queues/%2F/seventeen?tab=messages")
	b.click("key")
	b.see(card("Headers"), "1.5 decimal", "ff 01 binary")
	b.see(card("Properties"), "2023-11-1", "read as milliseconds")
	b.see(card("Body"), "00 01 41")
	b.inspect("typed-message")
	b.click("See its way")
	b.see("main", "This message reaches 1 queue")
}

func uselessShovels(b *browser) {
	b.call("PUT", "queues/%2F/round", `{"durable":true}`)
	b.open("shovels")
	b.click("New shovel")
	b.fill("Name", "useless")
	b.fill("Source", "ruond")
	b.fill("Destination", "round")
	b.click("Create")
	b.see("dialog", "There is no queue “ruond”")
	b.fill("Source", "round")
	b.click("Create")
	b.see("dialog", "go round for ever")
	b.wantGone("parameters/shovel/%2F/useless")
}

func leftoverPolicy(b *browser) {
	link := func(upstream string) {
		b.call("PUT", "parameters/federation-upstream/%2F/"+upstream, `{"value":{"uri":"amqp://","exchange":"amq.fanout"}}`)
		b.refresh()
		b.see(card("Upstreams"), upstream)
		b.click("Link an exchange")
		b.fill("Exchange", "linked")
		b.submit("Link")
	}
	b.call("PUT", "exchanges/%2F/linked", `{"durable":true}`)
	b.open("federation")
	link("first")
	b.click("Delete")
	b.submit("Delete")
	b.see("main .notice", "federate-linked", "“first”, which does not exist")
	link("second")
	b.seeOnly("main .notice", "")
	b.wantStored("policies/%2F/federate-linked", `"federation-upstream":"second"`)
}

// checkImport chooses a file on the Definitions page, and starts its dry run.
func (b *browser) checkImport(name, content string) {
	b.t.Helper()
	file := filepath.Join(b.t.TempDir(), name)
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		b.t.Fatal(err)
	}
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	b.click("Check")
}

func importChanges(b *browser) {
	const wholeCluster = `{"users": [{"name": "guest", "password": "other", "tags": ["administrator"]}],
		"vhosts": [{"name": "/"}, {"name": "east"}], "queues": [{"vhost": "/", "name": "here"}, {"vhost": "east", "name": "there"}]}`
	b.open("definitions")
	b.checkImport("package.json", `{"name":"unrelated"}`)
	b.see("form [role=alert]", "definitions")
	b.checkImport("cluster.json", wholeCluster)
	b.see(card("Dry run of cluster.json"), "replace users guest you", "create queues there east")
	b.see("main .notice", "replaces your own login")
	b.inspect("dry-run")
	b.choose("Import into", "/")
	b.click("Check")
	b.see("form [role=alert]", "east")
}

func awkwardNames(b *browser) {
	b.call("PUT", "queues/%2F/%20%20", `{"durable":true}`)
	b.call("POST", "bindings/%2F/e/amq.direct/q/%20%20", `{"routing_key":"."}`)
	b.open("queues")
	b.click("␣␣")
	b.click("Unbind")
	b.submit("Unbind")
	b.seeOnly(card("Bindings")+" tbody a", "(default)")

	b.call("POST", "bindings/%2F/e/amq.match/q/%20%20", `{"arguments":{"tier":1}}`)
	b.refresh()
	b.click("Unbind")
	b.see("dialog", "tier: 1")

	b.open("vhosts")
	b.click("New virtual host")
	b.fill("Name", "shop ")
	b.click("Create")
	b.see("dialog", "“shop␣” begins or ends with a space")
}
