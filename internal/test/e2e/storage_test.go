package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// installed is what a node logs once it has loaded a snapshot from its leader.
const installed = "caught up by snapshot"

// logFiles lists the files of the node's store that match, oldest first.
func logFiles(t *testing.T, n *testcluster.Node, pattern string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(n.DataDir, "log", pattern))
	check(t, err)
	return files
}

// outrunTrailingLog waits until no running node has the entries that a node which is down needs next.
func outrunTrailingLog(t *testing.T, c *testcluster.Cluster, traffic *load) {
	t.Helper()
	traffic.flow(4 * trailingLogBytes)
	var newest []string
	for _, n := range c.Running() {
		newest = append(newest, slices.Max(logFiles(t, n, "*.seg")))
	}
	for _, segment := range newest {
		testcluster.Eventually(t, segment+" is deleted", func() error {
			if _, err := os.Stat(segment); !errors.Is(err, fs.ErrNotExist) {
				return errors.New("it is still there")
			}
			return nil
		})
	}
}

func TestANodeThatWasAwayCatchesUpBySnapshot(t *testing.T) {
	onThreeAndFive(t, smallLog, func(t *testing.T, c *testcluster.Cluster) {
		away := c.Followers()[:spare(c)]
		stayed := c.Others(away...)
		before := fill(t, away[0], "backlog", 500, bodyBytes)
		testcluster.Kill(away...)
		meanwhile := fill(t, stayed[0], "backlog", 500, bodyBytes)
		large := fill(t, stayed[1], "backlog", 2, 2*mib)
		traffic := startLoad(t, stayed...)
		outrunTrailingLog(t, c, traffic)

		c.Start()
		traffic.flow(256 * kib)
		traffic.finish()
		for _, n := range away {
			n.AwaitLog(installed)
		}

		// What was installed must outlast a crash, and count towards a majority.
		testcluster.Kill(away...)
		c.Start()
		testcluster.Kill(stayed[1:]...)
		drain(t, away[0], before, meanwhile, large)
	})
}

func TestARestoreSlowerThanTheTrailingLogEnds(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3, smallLog...)
	slow := c.Followers()[0]
	stayed := c.Others(slow)
	slow.Kill()
	backlog := fill(t, stayed[0], "backlog", 256, 64*kib)
	traffic := startLoad(t, stayed...)
	outrunTrailingLog(t, c, traffic)

	// An empty node has a pack only once an install has begun. A busy machine may miss the moment.
	testcluster.Eventually(t, "the node is frozen in the middle of an install", func() error {
		if slow.Running() {
			slow.Kill()
		}
		slow.Wipe()
		slow.Start()
		testcluster.Eventually(t, "an install begins", func() error { return atLeast(int64(len(logFiles(t, slow, "*.pack"))), 1) })
		slow.Pause()
		if strings.Contains(slow.Log(), installed) {
			return errors.New("the install was over")
		}
		return nil
	})
	traffic.flow(16 * trailingLogBytes)
	slow.Resume()
	slow.AwaitReady()
	slow.AwaitLog(installed)

	// The node now keeps up: falling back to a snapshot would close its clients.
	own := startLoad(t, slow)
	own.flow(4 * trailingLogBytes)
	own.finish()
	traffic.finish()
	drain(t, slow, backlog)
}

func TestDiskUseLevelsOffWithOneMessageNeverAcked(t *testing.T) {
	onThreeAndFive(t, smallLog, func(t *testing.T, c *testcluster.Cluster) {
		const levelBytes, roundBytes = 2 * mib, 4 * mib
		old := fill(t, c.Nodes[0], "old", 1, bodyBytes)
		holder := hold(t, c.Nodes[1], old.queue, 1)
		traffic := startLoad(t, c.Nodes...)
		for range 4 {
			traffic.flow(roundBytes)
			for _, n := range c.Nodes {
				testcluster.Eventually(t, n.Name+" is back at its level, while traffic goes on", func() error {
					if size := folderBytes(t, n.DataDir); size > levelBytes {
						return fmt.Errorf("it has %d KiB", size/kib)
					}
					return nil
				})
			}
		}
		traffic.finish()

		check(t, holder.Close())
		if _, redelivered := consume(t, c.Nodes[2], old.queue).reach(1); redelivered != 1 {
			t.Fatal("the old message is not marked as redelivered")
		}
	})
}

func folderBytes(t *testing.T, dir string) (size int64) {
	t.Helper()
	check(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the node has just deleted it
		}
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestHalfCreatedFilesNeedNoCleaningByHand(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{"empty": "", "short": "WRN"} {
		t.Run(name, func(t *testing.T) {
			c := testcluster.New(t, 1, smallLog...)
			n := c.Nodes[0]
			leave := func(files ...string) {
				check(t, os.MkdirAll(filepath.Join(n.DataDir, "log"), 0o700))
				for _, file := range files {
					check(t, os.WriteFile(filepath.Join(n.DataDir, file), []byte(content), 0o600))
				}
			}
			leave("node.db.new", "log/manifest.new")
			c.Start()
			kept := fill(t, n, "kept", 300, bodyBytes)
			n.Kill()

			leave("node-name", "log/manifest.new", "log/000000000000fff0.seg", "log/000000000000fff1.pack", "log/000000000000fff2.snap")
			c.Start()
			drain(t, n, kept)
		})
	}
}
