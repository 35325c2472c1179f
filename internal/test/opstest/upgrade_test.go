package opstest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

const (
	module      = "github.com/warren-broker/warren"
	nextRelease = "99.0.0"
)

// buildNext builds this source as a later release, with the next machine version.
func buildNext(t *testing.T) (binary string) {
	t.Helper()
	dir := t.TempDir()
	original, err := filepath.Abs("../../command/version.go")
	must(t, err)
	source, err := os.ReadFile(original)
	must(t, err)
	declaration := func(version int) []byte { return fmt.Appendf(nil, "MachineVersion = %d\n", version) }
	changed := filepath.Join(dir, "cluster.go")
	must(t, os.WriteFile(changed, bytes.Replace(source, declaration(command.MachineVersion), declaration(command.MachineVersion+1), 1), 0o600))
	overlay, err := json.Marshal(map[string]any{"Replace": map[string]string{original: changed}})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	binary = filepath.Join(dir, "warren")
	must(t, testcluster.Build(binary, "-overlay", filepath.Join(dir, "overlay.json"),
		"-ldflags", "-s -X "+module+"/internal/node/version.release="+nextRelease))
	return binary
}

// It is not parallel, because the compiler would starve the other tests' nodes.
func TestRollingUpgrade(t *testing.T) {
	next := buildNext(t)
	c := testcluster.Start(t, 3, smallLog...)
	l := startLoad(t, c.Nodes...)
	run := func(n *testcluster.Node, binary string) {
		n.Stop()
		n.Binary = binary
		n.Restart()
		l.awaitProgress()
	}
	expectOldVersion := func(nodes ...*testcluster.Node) {
		t.Helper()
		expect(t, ask(t, nodes[0], "cluster", "transfer", nodes[0].Name), 0, "leads")
		l.awaitProgress()
		s := awaitStatus(t, nodes[0], "there is a quorum", func(s clusterStatus) bool { return s.Quorum })
		if s.MachineVersion != command.MachineVersion || s.member(nodes[0].Name).Version != nextRelease {
			t.Fatalf("with an old member the status is %+v", s)
		}
	}

	run(c.Nodes[0], next)
	run(c.Nodes[1], next)
	expectOldVersion(c.Nodes...)
	awaitMembers(t, c.Nodes...)
	run(c.Nodes[1], "") // until the last node has the new build, there is a way back
	run(c.Nodes[1], next)

	last := c.Nodes[2]
	last.Stop()
	expectOldVersion(c.Nodes[1], c.Nodes[0]) // it might come back with any build
	last.Binary = next
	last.Restart()
	awaitStatus(t, last, "the version rises", func(s clusterStatus) bool { return s.MachineVersion == command.MachineVersion+1 })
	awaitMembers(t, c.Nodes...)
	backup := filepath.Join(t.TempDir(), "copy")
	expect(t, ask(t, last, "backup", backup), 0, "wrote")

	last.Stop()
	last.Binary = ""
	expect(t, last.Start(), exitFailed, "this build is too old: data folder")
	expect(t, c.Add().Start(), exitFailed, "this build is too old: the cluster")
	expect(t, testcluster.Run(t, "restore", backup, "--data-dir", t.TempDir()), exitFailed, "this build supports up to")
	last.Binary = next
	last.Restart()
	l.finish(last)
}
