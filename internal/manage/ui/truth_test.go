//go:build browser

package ui_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// The subtests share a node and a browser, and each has objects of its own.
func TestScreensSayWhatIsTrue(t *testing.T) {
	t.Parallel()
	loggedIn(t, testcluster.Start(t, 1).Nodes[0]).each([]scenario{
		{"dead letters wait in plain sight", waitingDeadLetters},
		{"new arguments and the backlog", newArguments},
		{"a purge counts what is there now", purgeCount},
		{"a dead letter's destination is deleted", deadLetterDestination},
		{"settings that do nothing", idleSettings},
		{"a dead letter's way is explained with its headers", deadLettersWay},
		{"a taken name", takenName},
		{"headers keep their types", typedHeaders},
		{"a shovel that would move nothing", uselessShovels},
		{"a shovel's backlog", shovelBacklog},
		{"a policy left by an upstream", leftoverPolicy},
		{"exports, and an import's dry run", importChanges},
		{"awkward names", awkwardNames},
	})
}

func waitingDeadLetters(b *browser) {
	b.call("PUT", "queues/%2F/stuck", `{"durable":true,"arguments":{"x-message-ttl":0,"x-dead-letter-exchange":"mistyped"}}`)
	b.call("PUT", "queues/%2F/rescued", `{"durable":true}`)
	b.publishTo("stuck", 3)
	b.open("queues?q=stuck")
	b.see("main tbody", "3 waiting", "mistyped")
	b.inspect("waiting-list")
	b.open("")
	b.see(card("Waiting dead letters"), "stuck", "mistyped")
	b.open("queues/%2F/stuck")
	b.see("main .notice", "3 dead letters", "mistyped")
	b.click("Browse, redrive or purge them")
	b.see(card("Waiting dead letters"), "1–3 of 3")
	b.click("job 1")
	b.see(".message .notice", "its time to live ran out", "mistyped")
	b.inspect("waiting")

	b.click("Redrive them")
	b.fill("To queue", "rescued")
	b.submit("Redrive")
	b.see("main", "No waiting dead letters")
	b.wantStored("queues/%2F/rescued", `"messages_ready":3`)

	b.publishTo("stuck", 2)
	b.refresh()
	b.click("Purge them")
	b.see("dialog", "2 waiting dead letters")
	b.submit("Purge")
	b.see(".toasts", "Purged 2 dead letters")
	b.click("Summary")
	b.see(card("Dropped messages"), "purged its queue was purged 2")
	b.inspect("drops")
}

func newArguments(b *browser) {
	b.call("PUT", "queues/%2F/aging", `{"durable":true,"arguments":{"x-dead-letter-exchange":"","x-dead-letter-routing-key":"aged"}}`)
	b.call("PUT", "queues/%2F/aged", `{"durable":true}`)
	b.publishTo("aging", 1)
	b.open("queues/%2F/aging?tab=messages")
	b.click("Choose message 1")
	b.click("Redrive chosen")
	b.submit("Redrive")
	b.see(card("Latest redrive"), "Moved 0 of 1", "did not die in another queue")

	b.click("Summary")
	b.click("Change arguments")
	b.see("dialog", "It has 1 message", "already queued keep the expiry")
	b.click("x-message-ttl")
	b.fill("Entry value", "1")
	b.submit("Save")
	b.publishTo("aging", 1)
	b.open("queues/%2F/aged")
	b.see("main .stats", "Ready 1")
	b.wantStored("queues/%2F/aging", `"messages_ready":1`)

	b.publishTo("aged", 2)
	b.click("Change arguments")
	b.click("x-max-length")
	b.fill("Entry value", "1")
	b.click("Save")
	b.see("dialog", "drops 2 messages", "Save again")
	b.wantStored("queues/%2F/aged", `"messages_ready":3`)
	b.submit("Save")
	b.see("main .stats", "Ready 1")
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

func shovelBacklog(b *browser) {
	const shovel = `{"value":{"src-uri":"amqp://","src-exchange":"feed","dest-uri":"amqp://","dest-exchange":"void","reconnect-delay":%d}}`
	b.call("PUT", "exchanges/%2F/feed", `{"type":"fanout","durable":true}`)
	b.call("PUT", "exchanges/%2F/void", `{"type":"fanout","durable":true}`)
	b.call("PUT", "parameters/shovel/%2F/held", fmt.Sprintf(shovel, 1))
	b.open("shovels")
	b.click("Edit")
	b.call("PUT", "parameters/shovel/%2F/held", fmt.Sprintf(shovel, 2))
	b.fill("Destination routing key", "edited")
	b.submit("Save")
	b.wantStored("parameters/shovel/%2F/held", `"dest-exchange-key":"edited"`, `"reconnect-delay":2`, `"src-uri":"amqp://"`)

	b.awaitStored("exchanges/%2F/feed/bindings/source", `"destination_type":"queue"`)
	b.call("POST", "exchanges/%2F/feed/publish", `{"routing_key":"","payload":"kept","payload_encoding":"string"}`)
	b.click("Delete")
	b.see("dialog", "Messages that wait in its buffer are kept")
	b.submit("Delete")
	b.awaitStored("link-buffers", `"messages":1`)
	b.refresh()
	b.see(card("Buffers of removed links"), "held")
	b.inspect("left-buffer")
	b.click("Discard")
	b.see("dialog", "Its 1 message")
	b.fill("Type its name to confirm", "held")
	b.submit("Discard")
	b.awaitStored("link-buffers", "[]")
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
	downloads := b.t.TempDir()
	send(b, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	for vhost, pattern := range map[string]string{"": "warren-cluster-*.json", "/": "warren-vhost-*.json"} {
		b.choose("Export from", vhost)
		b.click("Download")
		testcluster.Eventually(b.t, "the export "+pattern, func() error {
			if saved, _ := filepath.Glob(filepath.Join(downloads, pattern)); len(saved) == 0 {
				return os.ErrNotExist
			}
			return nil
		})
	}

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

	b.call("PUT", "exchanges/%2F/fleeting", `{"type":"headers","auto_delete":true}`)
	b.call("POST", "bindings/%2F/e/fleeting/q/%20%20", `{"arguments":{"tier":1}}`)
	b.refresh()
	b.click("Unbind")
	b.see("dialog", "tier: 1", "which is deleted too")

	b.open("vhosts")
	b.click("New virtual host")
	b.fill("Name", "shop ")
	b.click("Create")
	b.see("dialog", "“shop␣” begins or ends with a space")
}

func idleSettings(b *browser) {
	b.call("PUT", "queues/%2F/jobs", `{"durable":true,"arguments":{"x-dead-letter-exchange":"failed","x-delayed-retry-min":1000}}`)
	b.open("queues?q=jobs")
	b.seeOnly("tbody .badge", "dead letters")
	b.open("topology")
	b.see(".diagram .missing", "failed")
	b.open("queues/%2F/jobs")
	b.see("main .notice", "“failed” does not exist")
	b.see("main .notice", "Retries do not wait")
	b.call("PUT", "exchanges/%2F/failed", `{"arguments":{"<b>":1}}`)
	b.call("PUT", "queues/%2F/jobs/arguments", `{"set":{"x-delayed-retry-type":"all"}}`)
	b.call("POST", "bindings/%2F/e/failed/q/jobs", `{}`)
	b.refresh()
	b.seeOnly("main .notice", "")
	b.open("exchanges/%2F/failed")
	b.see("main .notice", "'<b>' is unknown")
}

func deadLettersWay(b *browser) {
	b.call("POST", "definitions/%2F", `{
		"queues": [{"name": "tiered", "arguments": {"x-message-ttl": 0, "x-dead-letter-exchange": "amq.match"}}, {"name": "tier-one"}],
		"bindings": [{"source": "amq.match", "destination": "tier-one", "destination_type": "queue", "arguments": {"tier": 1.0}}]}`)
	b.call("POST", "exchanges/%2F/amq.default/publish", `{"routing_key":"tiered","payload":"late","payload_encoding":"string","properties":{"headers":{"tier":1.0}}}`)
	b.open("queues/%2F/tier-one?tab=messages")
	b.click("late")
	b.click("See its way")
	b.see("main", "This message reaches 1 queue: tier-one")
}
