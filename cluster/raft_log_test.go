package cluster

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func wantHalt(t *testing.T, n *Node, reason string) {
	t.Helper()
	eventually(t, "the node has failed", func() bool { return len(n.Failed()) > 0 })
	if err := <-n.Failed(); !strings.Contains(err.Error(), reason) {
		t.Errorf("the node failed with %q, which does not say %q", err, reason)
	}
	must(t, n.Stop(t.Context()))
}

func TestANodeThatCannotSaveItsTermStops(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	leader := c.leader()
	n := c.nodes[(leader+1)%3]
	must(t, n.folder.votes.Close())
	kill(c.nodes[leader])
	wantHalt(t, n, votesName)
}

func TestANodeThatCannotReadAnEntryStops(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	client := connect(t, c.nodes[0])
	client.declare("q", nil)
	client.publish("q", 100, 1000)
	c.awaitAgreement()
	for _, n := range c.nodes {
		kill(n)
	}

	// Alone, the node has verified its log but cannot apply it yet.
	n := c.start(0)
	segments, err := filepath.Glob(filepath.Join(n.folder.logDir(), "*.seg"))
	must(t, err)
	for _, path := range segments {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		_, err = file.WriteAt([]byte("rot"), 50_000)
		must(t, err)
		must(t, file.Close())
	}
	c.start(1)
	c.start(2)
	wantHalt(t, n, "checksum")
}
