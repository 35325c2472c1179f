//go:build browser

package ui_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func (b *browser) publishTo(queue string, count int) {
	for i := range count {
		call(b.t, b.node, "POST", "exchanges/%2F/amq.default/publish", fmt.Sprintf(`{"routing_key":%q,"payload":"job %d","payload_encoding":"string"}`, queue, i))
	}
}

func TestChangeRedriveDelayAndReplay(t *testing.T) {
	t.Parallel()
	b := loggedIn(t, testcluster.Start(t, 1).Nodes[0])
	call(t, b.node, "POST", "definitions/%2F", `{"queues": [
		{"name": "jobs", "arguments": {"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "failed"}},
		{"name": "failed"}, {"name": "log", "durable": true, "type": "stream"}]}`)
	b.publishTo("jobs", 4)
	call(t, b.node, "PUT", "queues/%2F/jobs/arguments", `{"remove":["x-dead-letter-exchange","x-dead-letter-routing-key"]}`)

	b.open("queues/%2F/jobs")
	b.click("Change arguments")
	b.click("Remove entry")
	b.click("x-max-length")
	b.fill("Entry value", "2")
	b.submit("Save")
	b.wantStored("queues/%2F/jobs", `"arguments":{"x-max-length":2}`)
	b.see(card("Settings"), "Declared at first")

	b.open("queues/%2F/failed?tab=messages")
	b.click("Choose message 3")
	b.click("Redrive chosen")
	b.submit("Redrive")
	b.see(card("Latest redrive"), "done", "Moved 1 of 1")
	b.wantStored("queues/%2F/jobs/messages", "job 2")
	b.click("Redrive")
	b.submit("Redrive")
	b.see(card("Latest redrive"), "Moved 1 of 3", "Waiting for room in jobs")
	b.inspect("redrive-progress")
	b.click("Stop")
	b.see(card("Latest redrive"), "cancelled")

	b.open("exchanges")
	b.click("New exchange")
	b.fill("Name", "later")
	b.choose("Type", "x-delayed-message")
	b.click("x-delayed-type")
	b.fill("Entry value", "fanout")
	b.submit("Create")
	b.click("later")
	b.see(card("Settings"), "0 delayed messages")
	b.click("Publish")
	b.click("x-delay")
	b.fill("Entry value", "3600000")
	b.click("Publish")
	b.see(card("Settings"), "1 delayed message")
	b.click("See its way")
	b.see("main", "holds it for 1h", "Nothing is bound")

	b.publishTo("log", 25)
	b.open("queues/%2F/log?tab=messages")
	b.see("main", "Next offset 25", "Offsets 0–19 of 25")
	b.fill("Go to offset", "3")
	b.press(kb.Enter)
	b.see(".pager", "Offsets 3–22")
	b.click("Next")
	b.seeOnly("summary code.muted", "job 23 job 24")
}
