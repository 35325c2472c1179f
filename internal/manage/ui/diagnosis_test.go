//go:build browser

package ui_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestAnOperatorsQuestions(t *testing.T) {
	t.Parallel()
	loggedIn(t, testcluster.Start(t, 1).Nodes[0]).each([]scenario{
		{"why a queue grows, and which consumer is stuck", growingQueue},
		{"what a policy will do, and who did that", policyForecast},
		{"where a message went", tracedMessage},
		{"the wrong queue was purged", restoredQueue},
	})
}

func growingQueue(b *browser) {
	b.call("PUT", "queues/%2F/jobs", `{}`)
	worker := b.node.Channel()
	err := worker.Qos(2, 0, false)
	if err == nil {
		_, err = worker.Consume("jobs", "hung", false, false, false, false, nil)
	}
	if err != nil {
		b.t.Fatal(err)
	}
	b.open("")
	publisher := b.node.Channel()
	testcluster.Eventually(b.t, "the Overview to name the queue", func() error {
		for range 600 {
			if err := publisher.Publish("", "jobs", false, false, amqp.Publishing{}); err != nil {
				return err
			}
		}
		b.refresh()
		text, err := ask[string](b, "text", card("Problems"))
		if err == nil && !strings.Contains(text, `The queue "jobs" in vhost "/" grows`) {
			err = fmt.Errorf("it shows %q", text)
		}
		return err
	})
	b.click("Open the queue")
	b.see(card("Flow"), "Oldest message published", "0% of them", "guest on 127.0.0.1")
	b.see(card("Consumers"), "Oldest unacked", "hung", " s 0/s")
}

func policyForecast(b *browser) {
	b.call("PUT", "queues/%2F/orders", `{}`)
	b.publishTo("orders", 5)
	b.open("policies")
	b.click("New policy")
	b.fill("Name", "cap")
	b.fill("Pattern", "^orders")
	b.click("max-length")
	b.fill("Entry value", "2")
	b.see("dialog", "this changes 1 queue, and drops 3 messages", "orders")
	b.click("Save")
	b.see("dialog", "Save again")
	b.wantGone("policies/%2F/cap")
	b.submit("Save")
	b.awaitStored("audit?object=cap", `"messages":3`)
	b.open("audit")
	b.see("main", "guest 127.0.0.1 HTTP policy.set cap / 3")
}

func tracedMessage(b *browser) {
	b.open("trace")
	b.fill("Routing key", "lost")
	b.click("Start")
	b.see("main", "Tracing.")
	b.publishTo("lost", 1)
	b.see(card("Steps"), "lost publish", "to no queue")
	b.click("Stop")
	b.see("main", "Stopped.")
}

func restoredQueue(b *browser) {
	b.call("PUT", "queues/%2F/precious", `{}`)
	b.publishTo("precious", 4)
	file := filepath.Join(b.t.TempDir(), "monday.backup")
	if err := os.WriteFile(file, []byte(call(b.t, b.node, "GET", "cluster/backup", "")), 0o600); err != nil {
		b.t.Fatal(err)
	}
	b.call("DELETE", "queues/%2F/precious/contents", "")
	b.open("backups")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{file}))
	b.fill("Queue in the backup", "precious")
	b.click("Check")
	b.see("main", "This would restore 4 messages")
	b.wantStored("queues/%2F/precious", `"messages_ready":0`)
	b.click("Restore")
	b.submit("Restore")
	b.see("main", "Restored 4 messages")
	b.wantStored("queues/%2F/precious", `"messages_ready":4`)
}
