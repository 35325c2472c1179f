//go:build upgrade || record

package opstest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func writeEarlyParts(t *testing.T, n *testcluster.Node) {
	for _, part := range fixtureParts {
		if part.early != nil {
			part.early(t, n)
		}
	}
}

func writeLateParts(t *testing.T, n *testcluster.Node) {
	for _, part := range fixtureParts {
		part.late(t, n)
	}
}

// writeFixtures has a build store every kind of state. It goes through a restore,
// which makes a pack, and copies the folder of a running node, which has an unsealed
// segment. It writes over nothing, and leaves the node running.
func writeFixtures(t *testing.T, binary, folder, backup string) *testcluster.Node {
	if _, err := os.Stat(folder); err == nil {
		t.Fatalf("%s is recorded already", folder)
	}
	n := testcluster.New(t, 1, "--segment-size", "64KiB").Nodes[0]
	n.Binary = binary
	n.Restart()
	writeEarlyParts(t, n)
	early := filepath.Join(t.TempDir(), "early.backup")
	expect(t, askBuild(t, binary, n, "backup", early), 0, "wrote")
	n.Stop()
	n.Wipe()
	expect(t, testcluster.RunBinary(t, binary, "", "restore", early, "--data-dir", n.DataDir), 0, "Restored")
	n.Restart()
	n.Stop() // seals a segment
	n.Restart()

	writeLateParts(t, n)
	n.Pause() // and no backup yet, which would fold the log into a snapshot
	must(t, os.CopyFS(folder, os.DirFS(n.DataDir)))
	n.Resume()
	expect(t, askBuild(t, binary, n, "backup", backup), 0, "wrote")
	return n
}
