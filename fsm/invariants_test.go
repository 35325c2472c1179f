package fsm

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

// checkInvariants recounts what the machine keeps running totals of, and checks
// that no message waits for a consumer who could take it.
func checkInvariants(t testing.TB, m *Machine) {
	t.Helper()
	var counted command.ClusterInfo
	unacked := map[*queueState]int{}
	for _, e := range m.withConnections() {
		for conn := range e.connections.all() {
			if !conn.Failed && !conn.Internal {
				counted.Connections++
				counted.Channels += len(conn.channels)
			}
			for _, ch := range conn.channels {
				counted.Consumers += len(ch.consumers)
				checkChannel(t, ch, unacked)
			}
		}
	}
	due, pending := m.NextDeadline()
	caughtUp, pages := !pending || due > m.Now(), 0
	for v := range m.vhosts.all() {
		counted.Queues += v.listedQueues
		counted.Exchanges += v.exchanges.len()
		checkMQTT(t, m, v, unacked)
		counted.Bindings += len(slices.Collect(m.View().Bindings(v.Name, command.BindingInfo{})))
		for q := range v.queues.all() {
			checkQueueState(t, m, q, unacked[q], caughtUp)
			if q.features != nil {
				counted.Extensions.Retrying += int64(q.features.retrying.Len())
				checkFeatures(t, m, q, caughtUp)
			}
			pages += q.unstoredPages()
		}
		for x := range v.exchanges.all() {
			if g := x.interceptor; g != nil && g.held.Len() > 0 {
				counted.Extensions.Held += int64(g.held.Len())
				if g.Due == 0 || g.Due > max(g.held.Due(), m.Now()+memoryRetry) {
					t.Fatalf("exchange %s would release a message late", x.Name)
				}
			}
		}
	}
	if pages != m.paging.pages {
		t.Fatalf("%d pages are counted as unstored, not %d", m.paging.pages, pages)
	}
	c := m.View().Cluster()
	kept := command.ClusterInfo{
		Connections: c.Connections, Channels: c.Channels, Consumers: c.Consumers, Queues: c.Queues, Exchanges: c.Exchanges, Bindings: c.Bindings,
		Extensions: command.ClusterExtensions{Held: c.Extensions.Held, Retrying: c.Extensions.Retrying},
	}
	if kept != counted {
		t.Fatalf("totals are %+v, but a count gives %+v", kept, counted)
	}
}

func checkStoredBytes(t testing.TB, v *vhost) {
	var bytes int64
	for q := range v.queues.all() {
		bytes += q.storedBytes()
	}
	for x := range v.exchanges.all() {
		if x.interceptor != nil {
			for item := range x.interceptor.held.All() {
				bytes += storedBytesOf(&item.Message)
			}
		}
	}
	if v.mqtt != nil {
		v.mqtt.retained.Ascend(func(r *retained) bool {
			bytes += storedBytesOf(&r.Message)
			return true
		})
	}
	if bytes != v.storedBytes {
		t.Fatalf("vhost %s counts %d bytes, not %d", v.Name, v.storedBytes, bytes)
	}
}

func checkChannel(t testing.TB, ch *channel, unacked map[*queueState]int) {
	held, prefetched := map[*consumer]int{}, 0
	for e := range ch.unacked.All() {
		unacked[e.Delivery.queue]++
		if c := e.Delivery.consumer; c != nil {
			held[c]++
			prefetched++
		}
	}
	if ch.mqtt != nil {
		prefetched += len(ch.mqtt.InFlight)
	}
	if prefetched != ch.prefetched {
		t.Fatalf("channel %d counts %d prefetched, not %d", ch.ID, ch.prefetched, prefetched)
	}
	for _, c := range ch.consumers {
		if c.unacked != held[c] {
			t.Fatalf("consumer %s counts %d unacked, not %d", c.Tag, c.unacked, held[c])
		}
	}
}

func checkQueueState(t testing.TB, m *Machine, q *queueState, unacked int, caughtUp bool) {
	if q.unacked != unacked {
		t.Fatalf("queue %s counts %d unacked, not %d", q.Name, q.unacked, unacked)
	}
	if q.Exclusive && m.ownerOf(q) == nil {
		t.Fatalf("exclusive queue %s has outlived its connection", q.Name)
	}
	if q.HandingOver && unacked == 0 {
		t.Fatalf("queue %s waits for deliveries that are settled", q.Name)
	}
	if deadline := q.ready.NextDeadline(); deadline != 0 && m.has(messagesExpireAnywhere) && !m.state.Upgrade.Unfinished {
		if q.Due == 0 || q.Due > max(deadline+1, m.Now()) {
			t.Fatalf("queue %s has a message that expires at %d, and its timer is at %d", q.Name, deadline, q.Due)
		}
	}
	if e := q.features; e != nil && (e.queuedKeys.Len() > q.ready.Len()+e.retrying.Len() || len(e.lines) > 0 != (e.Waiting.RetryAt != 0)) {
		t.Fatalf("queue %s has a key without a message, or waiting dead letters without a time to try them", q.Name)
	}
	if q.dead.Len() > 0 && q.Due == 0 {
		t.Fatalf("queue %s has dead letters and no timer", q.Name)
	}
	if !caughtUp || q.ready.Len() == 0 {
		return
	}
	if front := q.ready.Front(); front.Expired(m.Now()) || q.overflowing() {
		t.Fatalf("queue %s is past a limit, and no timer is due", q.Name)
	}
	for _, c := range q.consumers {
		if c.isActive() && c.hasCredit() && c.channelHasRoom() {
			t.Fatalf("queue %s holds a message that consumer %s could take", q.Name, c.Tag)
		}
	}
}

func checkFeatures(t testing.TB, m *Machine, q *queueState, caughtUp bool) {
	var slack command.Millis
	if q.features.settings.MaxAge != 0 {
		slack = ageStep
	}
	if due := m.featuresDue(q); due != 0 && (q.Due == 0 || q.Due > due+slack) {
		t.Fatalf("queue %s has work at %d, and its timer is at %d", q.Name, due, q.Due)
	}
	if !q.isStream() {
		return
	}
	s := q.features.stream
	for _, c := range q.consumers {
		if caughtUp && *c.offset() < s.Next() && c.hasCredit() && c.channelHasRoom() {
			t.Fatalf("stream %s holds a message that reader %s could take", q.Name, c.Tag)
		}
	}
}
