package opstest

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func runRecover(t *testing.T, n *testcluster.Node, flags ...string) *testcluster.Process {
	t.Helper()
	args := []string{"recover", "--data-dir", n.DataDir, "--raft-addr", n.Addrs.Raft, "--gossip-addr", n.Addrs.Gossip}
	return testcluster.RunIn(t, "", []string{"WARREN_CLUSTER_SECRET=" + n.Secret}, append(args, flags...)...)
}

func TestRecover(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	oldID := awaitMembers(t, c.Nodes...).ID
	survivor := c.Followers()[0]
	lost := c.Others(survivor)
	l := startLoad(t, survivor)
	expect(t, runRecover(t, survivor, "--yes"), exitFailed, "is locked")
	survivor.Stop()
	expect(t, runRecover(t, survivor, "--yes"), exitFailed, "refused")
	survivor.Restart()
	l.awaitProgress()

	testcluster.Kill(lost...)
	awaitStatus(t, survivor, "the loss shows", func(s clusterStatus) bool {
		return !s.Quorum && len(s.Members) == 3 && !s.member(lost[0].Name).Running
	})
	stranger := []string{"WARREN_PASSWORD=wrong", "WARREN_URL=http://" + survivor.Addrs.HTTP}
	if testcluster.RunIn(t, "", stranger, "cluster", "status").Wait() == 0 {
		t.Error("a wrong password got the status")
	}
	survivor.Kill()
	expect(t, runRecover(t, survivor), exitFailed, "nothing was changed")
	warning := expect(t, runRecover(t, survivor, "--yes"), 0, "Recovered")
	if !strings.Contains(warning, "is lost") || !strings.Contains(warning, lost[0].Name+", "+lost[1].Name) {
		t.Errorf("it does not say what is lost: %s", warning)
	}

	survivor.Restart()
	l.awaitProgress()
	lost[0].Start().AwaitLog("ignoring a node of another cluster")
	awaitMembers(t, survivor)
	lost[0].Kill()
	lost[0].Wipe()
	lost[1].Wipe()
	c.Start()
	if awaitMembers(t, c.Nodes...).ID == oldID {
		t.Error("the new cluster has the old one's id")
	}
	// The survivor confirmed only what it had itself, so none of that may be missing.
	l.finish(lost[0])
}

func TestRecoverWantsTheNewestLog(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 5)
	awaitMembers(t, c.Nodes...)
	stale, fresh := c.Nodes[0], c.Nodes[1]
	stale.Stop()
	l := startLoad(t, fresh)
	testcluster.Kill(c.Others(fresh)...)
	awaitStatus(t, fresh, "the loss shows", func(s clusterStatus) bool { return !s.Quorum })
	expect(t, runRecover(t, stale, "--yes"), exitFailed, `"node1" is running and has a newer log`)
	fresh.Kill()
	stale.Start().AwaitLog("started")
	expect(t, runRecover(t, fresh, "--yes"), 0, "Running, with no newer log: node0")
	stale.Kill()
	fresh.Restart()
	l.finish(fresh)
}

func readFiles(t *testing.T, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func TestCheckNamesDamage(t *testing.T) {
	t.Parallel()
	check := func(t *testing.T, spoil func(dir string) error, code int, text string) {
		t.Helper()
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(fixtureFolder)))
		must(t, spoil(dir))
		before := readFiles(t, dir)
		expect(t, testcluster.Run(t, "check", "--data-dir", dir), code, text)
		if !reflect.DeepEqual(readFiles(t, dir), before) {
			t.Error("the check changed the folder")
		}
	}
	check(t, func(string) error { return nil }, 0, "No damage")
	expect(t, testcluster.Run(t, "check", t.TempDir()), exitFailed, "is not the data folder")
	for name, whole := range readFiles(t, fixtureFolder) {
		if name == "node-name" {
			continue
		}
		flipped := []byte(string(whole))
		flipped[30] ^= 1
		spoilers := map[string]func(path string) error{
			"missing": os.Remove,
			"cut":     func(path string) error { return os.Truncate(path, int64(len(whole)/4)) },
		}
		if name != "node.db" { // which has a second copy of its first page
			spoilers["flipped"] = func(path string) error { return os.WriteFile(path, flipped, 0o600) }
		}
		for how, spoil := range spoilers {
			t.Run(how+" "+name, func(t *testing.T) {
				check(t, func(dir string) error { return spoil(filepath.Join(dir, name)) }, exitFailed, filepath.Base(name))
			})
		}
	}
}
