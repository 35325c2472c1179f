package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// askQueue repeats a request about a queue through an election, so it must be safe to repeat.
func askQueue[Answer any](t *testing.T, n *testcluster.Node, method, path, body string) (answer Answer) {
	t.Helper()
	testcluster.Eventually(t, method+" "+path, func() error {
		status, text := n.HTTP(method, "/api/queues/%2F/"+path, body)
		switch {
		case status/100 != 2:
			return fmt.Errorf("%d %s", status, text)
		case text == "":
			return nil
		default:
			return json.Unmarshal([]byte(text), &answer)
		}
	})
	return answer
}

// browseNumbered wants a queue's messages to count up through a range, page by page.
func browseNumbered(t *testing.T, n *testcluster.Node, queue string, from, to int) {
	t.Helper()
	for from < to {
		page := askQueue[struct{ Items []struct{ Payload string } }](t, n, "GET", fmt.Sprintf("%s/messages?offset=%d&count=%d", queue, from, min(to-from, 100)), "")
		if len(page.Items) == 0 {
			t.Fatalf("%s ends at %d", queue, from)
		}
		for _, item := range page.Items {
			if item.Payload != strconv.Itoa(from) {
				t.Fatalf("%s has %q at %d", queue, item.Payload, from)
			}
			from++
		}
	}
}

func TestARedriveAndABrowseOutlastTheLeader(t *testing.T) {
	t.Parallel()
	const total, room = 1500, 600
	c := testcluster.Start(t, 3)
	leader := c.Leader()
	survivor, channel := c.Others(leader)[0], leader.Channel()
	declare(t, channel, "parked")
	declare(t, channel, "browsed")
	// The limit holds the redrive halfway, so that it surely runs when the leader dies.
	_, err := channel.QueueDeclare("work", true, false, false, false, amqp.Table{"x-max-length": room})
	check(t, err)
	check(t, channel.Tx())
	for i := range total {
		check(t, channel.Publish("", "parked", false, false, amqp.Publishing{Headers: amqp.Table{"CC": []any{"browsed"}}, Body: []byte(strconv.Itoa(i))}))
	}
	check(t, channel.TxCommit())

	type progress struct {
		State string
		Moved int
	}
	awaitProgress := func(n *testcluster.Node, want progress) {
		t.Helper()
		testcluster.Eventually(t, fmt.Sprintf("the redrive to be at %+v", want), func() error {
			if got := askQueue[progress](t, n, "GET", "parked/redrive", ""); got != want {
				return fmt.Errorf("it is at %+v", got)
			}
			return nil
		})
	}
	askQueue[progress](t, leader, "POST", "parked/redrive", `{"to":"work"}`)
	awaitProgress(leader, progress{"running", room})
	browseNumbered(t, leader, "browsed", 0, total/2)

	leader.Kill()
	browseNumbered(t, survivor, "browsed", total/2, total)
	askQueue[any](t, survivor, "PUT", "work/arguments", `{"remove":["x-max-length"]}`)
	awaitProgress(survivor, progress{"done", total})
	browseNumbered(t, survivor, "work", 0, total)
	for queue, want := range map[string]int{"parked": 0, "work": total, "browsed": total} {
		if got := askQueue[struct{ Messages int }](t, survivor, "GET", queue, "").Messages; got != want {
			t.Errorf("%s has %d messages, want %d", queue, got, want)
		}
	}
}
