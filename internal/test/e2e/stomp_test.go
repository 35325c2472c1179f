package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/stomptest"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// A worker moves messages from a durable subscription to a queue, in transactions.
// Its node, the leader, dies with some committed and some on their way.
func TestSTOMPLosesAndRepeatsNothingWhenItsNodeDies(t *testing.T) {
	t.Parallel()
	const messages = 200
	cluster, addresses := testcluster.New(t, 3), map[*testcluster.Node]string{}
	for _, n := range cluster.Nodes {
		addresses[n] = testcluster.FreeAddrs(t).AMQP
		n.Flags = append(n.Flags, "--stomp-addr", addresses[n])
	}
	cluster.Start()
	leader, survivor := cluster.Leader(), cluster.Followers()[0]
	connect := func(n *testcluster.Node) *stomptest.Client { return stomptest.Dial(t, addresses[n]).Connect() }
	durable := []string{"id:worker", "destination:/topic/jobs.*", "durable:true", "auto-delete:false", "ack:client-individual", "x-queue-name:jobs"}
	move := func(worker *stomptest.Client, job stomptest.Frame) {
		worker.Send("BEGIN", "transaction:t")
		worker.Send("ACK", "transaction:t", "id:"+job.Headers["ack"])
		worker.Publish("/queue/results", job.Body, "transaction:t", "correlation-id:"+job.Body, "kind:result")
		worker.Send("COMMIT", "transaction:t", "receipt:moved")
	}

	worker, sender := connect(leader), connect(leader)
	worker.Do("SUBSCRIBE", durable...)
	for i := range messages {
		sender.Publish("/topic/jobs.new", strconv.Itoa(i), "receipt:sent")
	}
	var jobs []stomptest.Frame
	for range messages {
		sender.Expect("RECEIPT")
		jobs = append(jobs, worker.Expect("MESSAGE"))
	}
	for _, job := range jobs[:messages/2] {
		move(worker, job)
	}
	worker.Expect("RECEIPT")
	leader.Kill()

	cluster.Leader()
	worker = connect(survivor)
	worker.Send("SUBSCRIBE", durable...)
	for moved := false; !moved; {
		frame, err := worker.Next()
		check(t, err)
		switch frame.Command {
		case "MESSAGE":
			move(worker, frame)
			moved = frame.Body == strconv.Itoa(messages-1)
		case "ERROR":
			t.Fatal(frame.Body)
		}
	}
	results, err := survivor.Channel().Consume("results", "", true, false, false, false, nil)
	check(t, err)
	for i := range messages {
		got := testcluster.Receive(t, "a result", results)
		if want := strconv.Itoa(i); string(got.Body) != want || got.CorrelationId != want || got.Headers["kind"] != "result" {
			t.Fatalf("result %d is %+v", i, got)
		}
	}

	// The survivors' lists and counts have the worker, and it gets what AMQP clients send.
	testcluster.Eventually(t, "the API and the metrics to show the worker", func() error {
		_, connections := survivor.HTTP("GET", "/api/connections", "")
		_, listeners := survivor.HTTP("GET", "/api/health/checks/protocol-listener/stomp", "")
		_, metrics := survivor.Probe("/metrics")
		if !strings.Contains(connections, `"protocol":"STOMP 1.2"`) || !strings.Contains(listeners, `"ok"`) {
			return fmt.Errorf("%s\n%s", connections, listeners)
		}
		if !slices.Contains(strings.Split(metrics, "\n"), "rabbitmq_connections 2") {
			return errors.New("rabbitmq_connections is not 2")
		}
		return nil
	})
	listener := connect(survivor)
	listener.Do("SUBSCRIBE", "id:s", "destination:/topic/news")
	check(t, survivor.Channel().Publish("amq.topic", "news", false, false, amqp.Publishing{Body: []byte("hi"), ReplyTo: "back", Headers: amqp.Table{"n": 7}}))
	listener.ExpectMessage("hi", "reply-to:/reply-queue/back", "n:7")
	survivor.HTTP("DELETE", "/api/connections/username/guest", "")
	listener.ExpectError("CONNECTION_FORCED")
}
