// Package e2e holds the tests that run real warren processes and talk to them as clients do.
//
// It may import internal/test/testcluster and nothing else of the project.
package e2e

import (
	"errors"
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

const (
	kib = 1 << 10
	mib = 1 << 20

	trailingLogBytes = 128 * kib
)

// smallLog makes a second of traffic roll segments, take snapshots and cut the log.
var smallLog = []string{"--segment-size", "128KiB", "--snapshot-every", "256KiB", "--trailing-log-size", fmt.Sprint(trailingLogBytes)}

// onThreeAndFive runs a test on a new cluster of each size.
func onThreeAndFive(t *testing.T, flags []string, test func(*testing.T, *testcluster.Cluster)) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprintf("%d nodes", size), func(t *testing.T) {
			t.Parallel()
			test(t, testcluster.Start(t, size, flags...))
		})
	}
}

// spare is the number of nodes that the cluster can lose.
func spare(c *testcluster.Cluster) int { return len(c.Nodes) / 2 }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replyCode is 0 unless the broker sent the error.
func replyCode(err error) int {
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal != nil && refusal.Server {
		return refusal.Code
	}
	return 0
}

// watchClose returns a function that waits for the node to close the channel's connection with 320.
func watchClose(t *testing.T, channel *amqp.Channel) (expectForced func()) {
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	return func() {
		t.Helper()
		if reason := testcluster.Receive(t, "the connection to close", closed); replyCode(reason) != amqp.ConnectionForced {
			t.Fatalf("the connection closed with %v, not with 320", reason)
		}
	}
}

func declare(t *testing.T, channel *amqp.Channel, queue string) amqp.Queue {
	t.Helper()
	declared, err := channel.QueueDeclare(queue, true, false, false, false, nil)
	check(t, err)
	return declared
}

// exists asks through the node whether there is such a queue.
func exists(t *testing.T, n *testcluster.Node, queue string) bool {
	t.Helper()
	_, err := n.Channel().QueueDeclarePassive(queue, false, false, false, false, nil)
	if err != nil && replyCode(err) != amqp.NotFound {
		t.Fatalf("look for %s through %s: %v", queue, n.Name, err)
	}
	return err == nil
}
