package cluster

import "time"

const (
	// gatherTime is the longest that a round waits for the regulars, from the last commit.
	gatherTime = time.Millisecond

	maxRestRounds = 255
)

// regulars are the nodes that sent something in the last round. Clients that wait for each answer
// send again at once, and one that just misses a round must sit through two. Waiting for them
// lets a publish share its round with the ack of the message before it.
// BenchmarkWaitingPublishers counts the syncs.
type regulars struct {
	nodes []string

	// After a wait in vain, nobody is waited for in the next rest rounds. So clients that
	// take turns, as in a request and its reply, seldom pay for it.
	rest, nextRest int
}

// await returns when all of them have sent again, when the round is full, or after limit.
func (g *regulars) await(next *nextRound, limit time.Duration) {
	if limit <= 0 || next.hasAll(g.nodes) {
		return
	}
	if g.rest > 0 {
		g.rest--
		return
	}
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for !next.hasAll(g.nodes) {
		select {
		case <-next.arrived:
		case <-next.filled:
			return
		case <-timer.C:
			g.rest, g.nextRest = g.nextRest, min(2*g.nextRest+1, maxRestRounds)
			return
		}
	}
	g.nextRest /= 2
}
