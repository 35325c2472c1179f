package cluster

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/peer"
)

// copyFolder copies a stopped node's folder, as cp would.
func copyFolder(t *testing.T, dir string) string {
	t.Helper()
	copied := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

// changeProgress edits a stopped node's record, in a file that shows no sign of being a copy.
func changeProgress(t *testing.T, dir string, change func(*progress)) {
	t.Helper()
	f, err := inspectFolder(systemDisk{}, dir)
	must(t, err)
	p := f.readProgress()
	p.Doubt = ""
	change(&p)
	file, err := f.createProgress(&p)
	must(t, err)
	must(t, errors.Join(file.Close(), f.close()))
}

func awaitProgress(t *testing.T, n *Node, holds func(progress) bool) {
	t.Helper()
	eventually(t, n.config.NodeName+" has recorded its progress", func() bool { return holds(n.folder.readProgress()) })
}

// olderCopy is a stopped cluster in which only nodes 0 and 1 have had messages 101 to 300.
type olderCopy struct {
	*testCluster
	t *testing.T

	older string // node 1's folder after 100 messages
}

func newOlderCopy(t *testing.T) olderCopy {
	c := olderCopy{testCluster: runningCluster(t, 3), t: t}
	client := connect(t, c.nodes[0])
	client.declare("q", nil)
	client.publish("q", 100, 100)
	kill(c.nodes[1])
	c.older = copyFolder(t, c.configs[1].DataDir)
	awaitReady(t, c.start(1))
	applied := c.nodes[1].Stats().AppliedIndex
	awaitProgress(t, c.nodes[2], func(p progress) bool { return p.Applied[c.nodes[1].id] >= applied })
	kill(c.nodes[2])
	client.publish("q", 200, 100)
	applied = c.nodes[0].Stats().AppliedIndex
	awaitProgress(t, c.nodes[0], func(p progress) bool { return p.CommitIndex >= applied })
	kill(c.nodes[0])
	kill(c.nodes[1])
	return c
}

// rollBackVolume puts the older folder back as a volume snapshot would, with no sign of a copy.
func (c olderCopy) rollBackVolume() {
	changeProgress(c.t, c.older, func(*progress) {})
	c.configs[1].DataDir = c.older
}

// blindPeer is as if node 2 had stopped before the copy was made.
func (c olderCopy) blindPeer() {
	changeProgress(c.t, c.configs[2].DataDir, func(p *progress) { clear(p.Applied) })
}

func (c olderCopy) putBack(name string) {
	path := filepath.Join(c.configs[1].DataDir, name)
	must(c.t, errors.Join(os.RemoveAll(path), os.Rename(filepath.Join(c.older, name), path)))
}

// wantNoVote asks for a real vote, which raft alone would give: the term is new, and the log no older than the voter's.
func wantNoVote(t *testing.T, voter, candidate *Node) {
	t.Helper()
	own, theirs := voter.status(), candidate.status()
	if theirs.logEnd().compare(own.logEnd()) < 0 {
		t.Fatalf("the candidate's log ends at %v, before the voter's at %v", theirs.logEnd(), own.logEnd())
	}
	request := &raft.RequestVoteRequest{Term: voter.Stats().Term + 100, LastLogTerm: theirs.LastTerm, LastLogIndex: theirs.LastIndex, LeadershipTransfer: true}
	var response raft.RequestVoteResponse
	eventually(t, "the node has answered the candidate", func() bool {
		return candidate.consensus.transport.RequestVote(raft.ServerID(voter.id), "", request, &response) == nil
	})
	if response.Granted || voter.folder.identity().VoteTerm == request.Term {
		t.Fatal("a node on an older copy has voted for a log that lacks confirmed messages")
	}
}

func TestANodeOnAnOlderCopyVotesOnlyOnceItHasCaughtUp(t *testing.T) {
	t.Parallel()
	for reason, rollBack := range map[string]func(olderCopy){
		"saw it apply": olderCopy.rollBackVolume,
		"is a copy": func(c olderCopy) {
			if createdAt(c.older) == 0 {
				c.t.Skip("this file system keeps no time of creation")
			}
			c.blindPeer()
			c.configs[1].DataDir = c.older
		},
		"its log lacks entry": func(c olderCopy) {
			c.blindPeer()
			c.putBack(logName)
		},
		"progress file is damaged": func(c olderCopy) {
			c.blindPeer()
			c.rollBackVolume()
			must(c.t, os.Truncate(filepath.Join(c.older, progressName), 20))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			c := newOlderCopy(t)
			rollBack(c)
			c.start(2)
			restored := c.start(1)
			eventually(t, "the node says why it waits", func() bool {
				err := restored.Ready()
				return err != nil && strings.Contains(err.Error(), reason)
			})
			kill(restored)
			restored = c.start(1)
			if restored.guard.doubt() == "" {
				t.Fatal("a restart has ended the doubt")
			}

			wantNoVote(t, restored, c.nodes[2])

			// The term shows nothing here: a node that is already canvassing ignores the call.
			must(t, c.nodes[2].consensus.transport.Campaign())
			eventually(t, "the election has failed", func() bool {
				s := c.nodes[2].Stats()
				if s.Role == RoleLeader {
					t.Fatal("a node that lacks confirmed messages was elected")
				}
				return s.Role == RoleCandidate && time.Since(restored.started) > 3*electionTimeout
			})

			c.start(0)
			awaitReady(t, c.nodes...)
			wantMessages(t, restored, "q", 300)
			awaitProgress(t, restored, func(p progress) bool { return p.Doubt == "" })
			kill(c.nodes[0])
			wantMessages(t, c.nodes[2], "q", 300) // which needs the restored node's vote, or its answers
		})
	}
}

func TestANodeStopsRatherThanDiscardCommittedEntries(t *testing.T) {
	t.Parallel()
	for name, entries := range map[string]int{"the other log is shorter": 0, "the other log is longer": 40} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newOlderCopy(t)
			c.blindPeer()
			c.rollBackVolume()
			awaitReady(t, c.start(1), c.start(2))
			client := connect(t, c.nodes[1])
			for range entries {
				client.publish("q", 1, 100)
			}
			wantFailure(t, c.configs[0], "which was committed")

			kill(c.nodes[1])
			kill(c.nodes[2])
			must(t, Recover(c.configs[0], func(Survivor) error { return nil }))
			wantMessages(t, c.start(0), "q", 300)
		})
	}
}

func TestAClusterWhoseFoldersWereAllCopiedElectsTheNewestLog(t *testing.T) {
	t.Parallel()
	c := newOlderCopy(t)
	c.rollBackVolume()
	for _, config := range c.configs {
		changeProgress(t, config.DataDir, func(p *progress) { p.Doubt = "its data folder is a copy" })
	}
	c.startAll()
	wantMessages(t, c.nodes[1], "q", 300)
}

func TestRecoverCountsNoWithheldVote(t *testing.T) {
	t.Parallel()
	c := newOlderCopy(t)
	changeProgress(t, c.configs[2].DataDir, func(p *progress) { p.Doubt = "its data folder is a copy" })
	c.start(2)
	must(t, Recover(c.configs[0], func(Survivor) error { return nil }))
}

func TestAnOlderIdentityIsNoticed(t *testing.T) {
	t.Parallel()
	config := loneConfig(t, "n")
	run := func() {
		n := start(t, config)
		awaitReady(t, n)
		kill(n)
	}
	run()
	older := copyFolder(t, config.DataDir)
	run()
	must(t, os.Rename(filepath.Join(older, votesName), filepath.Join(config.DataDir, votesName)))
	n, err := newNode(config)
	must(t, err)
	defer kill(n)
	n.folder, err = inspectFolder(systemDisk{}, config.DataDir)
	must(t, err)
	must(t, n.openStorage())
	n.guard.examineFolder()
	if doubt := n.guard.doubt(); !strings.Contains(doubt, "older than its log") {
		t.Fatalf("the doubt is %q", doubt)
	}
}

func TestNoNewerCallReachesAnOlderBuild(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	old, err := peer.New("old", nil, listener, "")
	must(t, err)
	defer old.Close()
	calls := peer.Methods{}
	statusCall.Answer(calls, func(context.Context, struct{}) (status, error) { return status{MachineVersion: 1}, nil })
	old.HandleCalls(t.Context(), calls)
	old.Serve()

	n := start(t, loneConfig(t, "n"))
	awaitReady(t, n)
	n.network.Learn("old", listener.Addr().String())
	if _, err := callSince2(t.Context(), n.network, "old", seenCall, n.id); !errors.Is(err, errOldBuild) {
		t.Errorf("the call gave %v", err)
	}
	if !n.guard.ask("old", patience) {
		t.Error("an older build could get no vote")
	}
}
