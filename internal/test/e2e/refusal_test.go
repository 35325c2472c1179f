package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// fingerprint has a hash of each file under dir. It is empty if there is no such folder.
func fingerprint(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		if !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		files[strings.TrimPrefix(path, dir)] = fmt.Sprintf("%.6x", sha256.Sum256(content))
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
	return files
}

// expectRefusal starts a changed copy of a node. That must stop with one line
// that has all the words, and leave its folder as it was.
func expectRefusal(t *testing.T, n testcluster.Node, change func(*testcluster.Node), words ...string) {
	t.Helper()
	change(&n)
	before := fingerprint(t, n.DataDir)
	process := n.Start()
	code, log := process.Wait(), process.Log()
	if code < 1 || strings.Count(log, "\n") != 1 || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(log, w) }) {
		t.Errorf("expected a failure and one line with %q, got status %d and:\n%s", words, code, log)
	}
	if after := fingerprint(t, n.DataDir); !maps.Equal(before, after) {
		t.Errorf("the refusal for %q changed the folder\nfrom %v\nto   %v", words, before, after)
	}
}

func withFlags(flags ...string) func(*testcluster.Node) {
	return func(n *testcluster.Node) { n.Flags = flags }
}

// crashedMember returns a node that was killed with a snapshot, sealed segments and a log after them.
// Its two peers keep running. The function that it returns checks that the node can still come back.
func crashedMember(t *testing.T) (n *testcluster.Node, expectRecovery func()) {
	c := testcluster.Start(t, 3, smallLog...)
	n = c.Nodes[2]
	kept := fill(t, n, "kept", 600, bodyBytes)
	testcluster.Eventually(t, "there is a snapshot", func() error { return atLeast(int64(len(logFiles(t, n, "*.snap"))), 1) })
	n.Kill()
	return n, func() {
		t.Helper()
		n.Restart()
		drain(t, n, kept)
		expectOneCluster(t, c)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	member, expectRecovery := crashedMember(t)
	empty := *member
	empty.DataDir = filepath.Join(t.TempDir(), "new")
	for _, n := range []testcluster.Node{*member, empty} {
		expectRefusal(t, n, withFlags("--amqp-port", "5672"), "unknown flag", "--amqp-port")
		expectRefusal(t, n, withFlags("--expect", "4"), "--expect", "4")
		expectRefusal(t, n, withFlags("--segment-size", "large"), "--segment-size", "large")
		expectRefusal(t, n, withFlags("--amqp-addr", "127.0.0.1:99999"), "--amqp-addr", "99999")
		expectRefusal(t, n, withFlags("--cluster-secret-file", filepath.Join(t.TempDir(), "absent")), "secret")
		expectRefusal(t, n, func(n *testcluster.Node) { n.Env = []string{"WARREN_HEARTBEAT=often"} }, "WARREN_HEARTBEAT", "often")
		expectRefusal(t, n, func(n *testcluster.Node) { n.Secret = "not the secret of this cluster" }, "wrong cluster secret")

		for _, flag := range []string{"amqp-addr", "http-addr", "metrics-addr", "raft-addr", "gossip-addr"} {
			taken := testcluster.FreeAddrs(t).AMQP
			listener, err := net.Listen("tcp", taken)
			check(t, err)
			expectRefusal(t, n, withFlags("--"+flag, taken), flag+": listen tcp "+taken, "in use")
			check(t, listener.Close())
		}
	}
	expectRecovery()
}

func TestALockedFolderIsRefused(t *testing.T) {
	t.Parallel()
	owner := testcluster.Start(t, 1).Nodes[0]
	kept := fill(t, owner, "kept", 100, bodyBytes)
	owner.Pause() // so that only the second process could change the folder
	second := testcluster.New(t, 1).Nodes[0]
	expectRefusal(t, *second, func(n *testcluster.Node) { n.DataDir = owner.DataDir }, "locked", owner.DataDir)
	owner.Resume()
	owner.AwaitReady()
	drain(t, owner, kept)
}

func TestAFolderFromAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	member, expectRecovery := crashedMember(t)
	for _, secret := range []string{member.Secret, "the secret of the other cluster"} {
		other := testcluster.New(t, 3)
		for _, n := range other.Nodes {
			n.Secret = secret
		}
		other.Start()
		other.Kill()
		foreign := other.Nodes[2].DataDir
		expectRefusal(t, *member, func(n *testcluster.Node) { n.DataDir = foreign }, "another cluster", foreign)
	}
	expectRecovery()
}

func TestADamagedFolderIsRefused(t *testing.T) {
	t.Parallel()
	member, expectRecovery := crashedMember(t)
	halve := func(content []byte) []byte { return content[:len(content)/2] }
	erase := func([]byte) []byte { return nil }
	// The third page is the first that can hold the identity. A longer file may have all of it.
	cutIdentity := func(content []byte) []byte { return content[:2*os.Getpagesize()+100] }
	invert := func(content []byte) []byte {
		for i := range content {
			content[i] ^= 0xff
		}
		return content
	}
	for _, damage := range []struct {
		pattern string
		edit    func([]byte) []byte // nil deletes
		named   string
	}{
		{"node.db", invert, "node.db"},
		{"node.db", erase, "node.db"},
		{"node.db", cutIdentity, "node.db"},
		{"node.db", nil, "node.db"},
		{"log", nil, "log"},
		{"log/manifest", invert, "manifest"},
		{"log/manifest", nil, "manifest"},
		{"log/*.snap", invert, ".snap"},
		{"log/*.snap", nil, ".snap"},
		{"log/*.seg", halve, ".seg"},
		{"log/*.seg", nil, ".seg"},
	} {
		dir := filepath.Join(t.TempDir(), "copy")
		check(t, os.CopyFS(dir, os.DirFS(member.DataDir)))
		files, err := filepath.Glob(filepath.Join(dir, damage.pattern))
		if err != nil || len(files) == 0 {
			t.Fatalf("nothing matches %s: %v", damage.pattern, err)
		}
		for _, file := range files {
			if damage.edit == nil {
				check(t, os.RemoveAll(file))
				continue
			}
			content, err := os.ReadFile(file)
			check(t, err)
			check(t, os.WriteFile(file, damage.edit(content), 0o600))
		}
		expectRefusal(t, *member, func(n *testcluster.Node) { n.DataDir = dir }, "damaged", dir, damage.named)
	}
	expectRecovery()
}
