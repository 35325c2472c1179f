package conformance

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// nodeWithOpenFiles is not started yet.
func nodeWithOpenFiles(t *testing.T, limit int, flags ...string) *testcluster.Node {
	t.Helper()
	node := testcluster.New(t, 1, flags...).Nodes[0]
	node.Binary = filepath.Join(t.TempDir(), "limited")
	script := fmt.Sprintf("#!/bin/sh\nulimit -n %d && exec '%s' \"$@\"\n", limit, testcluster.Binary(t))
	check(t, os.WriteFile(node.Binary, []byte(script), 0o700))
	return node
}

// It is not parallel, since a fork elsewhere could hold the new script open for writing.
func TestClientsCannotTakeTheFilesThatTheLogNeeds(t *testing.T) {
	const limit = 512
	refusal := nodeWithOpenFiles(t, limit-1).Start()
	if code := refusal.Wait(); code != 1 || !strings.Contains(refusal.Log(), "limit on open files is 511") {
		t.Fatalf("status %d: %s", code, refusal.Log())
	}

	node := nodeWithOpenFiles(t, limit, "--segment-size", "64KiB", "--login-timeout", "1m")
	node.Start()
	node.AwaitReady()
	node.AwaitLog("the limit on open files")
	c := connect(t, node.URL())
	var err error
	for err == nil {
		_, err = dial(t, node.URL(), amqp.Config{})
	}
	refused(t, err, amqp.NotAllowed, "node connection limit")

	for address, count := range map[string]int{node.Addrs.AMQP: limit, node.Addrs.HTTP: 128, node.Addrs.Metrics: 128} {
		for range count {
			idle, err := net.Dial("tcp", address)
			check(t, err)
			defer idle.Close()
		}
	}
	body := strings.Repeat("x", 100<<10)
	c.fill(c.declare("kept", nil), body, body, body, body)
	equal(t, "depth", c.depth("kept"), 4)
}
