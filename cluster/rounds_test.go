package cluster

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

func TestARoundWaitsForTheRegularsAndNoLonger(t *testing.T) {
	for name, test := range map[string]struct {
		limit, want time.Duration
		sender      string
		bytes       int
	}{
		"the regular comes":   {limit: gatherTime, want: gatherTime / 4, sender: "b", bytes: 100},
		"only another comes":  {limit: gatherTime, want: gatherTime, sender: "c", bytes: 100},
		"another fills it":    {limit: gatherTime, want: gatherTime / 4, sender: "c", bytes: batchBytes},
		"the leader was idle": {limit: -time.Second, want: 0, sender: "b", bytes: 100},
	} {
		synctest.Test(t, func(t *testing.T) {
			next, began := newNextRound(), time.Now()
			next.addRemote("a", []byte("first"))
			time.AfterFunc(gatherTime/4, func() { next.addRemote(test.sender, make([]byte, test.bytes)) })
			(&regulars{nodes: []string{"a", "b"}}).await(next, test.limit)
			if waited := time.Since(began); waited != test.want {
				t.Errorf("%s: waited %v, want %v", name, waited, test.want)
			}
		})
	}
}

func TestClientsThatTakeTurnsAreSeldomHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rounds = 10_000
		next, began := newNextRound(), time.Now()
		var g regulars
		for i := range rounds {
			next.addRemote([]string{"client", "server"}[i%2], []byte("entry"))
			g.await(next, gatherTime)
			_, g.nodes = next.take()
		}
		if waits := time.Since(began) / gatherTime; waits > rounds/100 {
			t.Fatalf("%d of %d rounds waited in vain", waits, rounds)
		}
	})
}

func TestARoundKeepsItsOrderAndItsBound(t *testing.T) {
	next := newNextRound()
	for i := range 2 * maxRoundBytes / maxBatchBytes {
		entry := make([]byte, maxBatchBytes)
		entry[0] = byte(i)
		next.addRemote("a", entry)
	}
	entries, senders := next.take()
	inOrder := slices.IsSortedFunc(entries, func(a, b []byte) int { return int(a[0]) - int(b[0]) })
	if len(entries)*maxBatchBytes != maxRoundBytes || !inOrder || !slices.Equal(senders, []string{"a"}) {
		t.Fatalf("%d entries from %v, in order: %v", len(entries), senders, inOrder)
	}
}

// The batches that were refused meanwhile never reach the log, so no round may wait for them.
func TestRoundsGoOnAfterAFailedTransfer(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	n, successor := c.nodes[c.leader()], c.nodes[c.follower()]
	l, client := n.leader.leading.Load(), connect(t, n)
	client.declare("q", nil)
	kill(successor)
	eventually(t, "the successor's epoch has ended", func() (ended bool) {
		n.replica.with(func(m *fsm.Machine) {
			epoch, _ := m.Epoch(command.NodeID(successor.id))
			ended = !epoch.Open
		})
		return ended
	})

	ctx, giveUp := context.WithCancel(t.Context())
	var yielding sync.WaitGroup
	before := n.consensus.raft.LastIndex()
	yielding.Go(func() { _ = l.yieldTo(ctx, successor.id) })
	eventually(t, "the transfer has begun", func() bool { return n.consensus.raft.LastIndex() > before })
	for range 2 { // the second leaves only after the first was refused
		batches := n.proposer.batches.Load()
		must(t, client.send("q", 1, 8))
		eventually(t, "a round has taken the batch", func() bool { return n.proposer.batches.Load() > batches })
	}
	giveUp()
	yielding.Wait()
	client.awaitConfirms()
	wantMessages(t, n, "q", 2)
}
