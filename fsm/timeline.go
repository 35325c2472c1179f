package fsm

import (
	"sort"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	markInterval command.Millis = 1000

	// An age is at most one part in so many too high, and a second.
	agePrecision = 50

	marksBetweenThinnings = 128
)

// timeline tells when an entry was applied. A message's place in the log then
// gives its age, and no queue stores a time for it. Old marks are thinned out,
// so a year takes about a thousand. It is only appended to or replaced, so
// snapshots share it.
type timeline []mark

type mark struct {
	Index uint64
	At    command.Millis
}

func (m *Machine) markTime() {
	t := m.state.Timeline
	if len(t) > 0 && m.state.Now-t[len(t)-1].At < markInterval || !m.has(entriesAreDated) {
		return
	}
	t = append(t, mark{m.state.Index, m.state.Now})
	if len(t)%marksBetweenThinnings == 0 {
		t = t.thinned(m.state.Now)
	}
	m.state.Timeline = t
}

func (t timeline) thinned(now command.Millis) timeline {
	kept := timeline{t[0]}
	for i := 1; i < len(t)-1; i++ {
		gap, age := t[i+1].At-kept[len(kept)-1].At, now-t[i+1].At
		if gap > age/agePrecision {
			kept = append(kept, t[i])
		}
	}
	return append(kept, t[len(t)-1])
}

// timeOf gives the first mark's time for an entry that is older than that.
func (t timeline) timeOf(index uint64) command.Millis {
	next := sort.Search(len(t), func(i int) bool { return t[i].Index > index })
	return t[max(next-1, 0)].At
}

// wallOf turns a machine time into a wall time, by the clock of the last entry.
func (m *Machine) wallOf(at command.Millis) command.Millis { return m.state.Wall - (m.state.Now - at) }

// oldestPublishedAt is a wall time, or 0 for a queue without ready messages.
func (q *queueState) oldestPublishedAt() command.Millis {
	m := q.vhost.machine
	if q.ready.Len() == 0 || len(m.state.Timeline) == 0 {
		return 0
	}
	return m.wallOf(m.state.Timeline.timeOf(q.ready.EarliestEntry()))
}

// unackedSince finds the wall time of each consumer's oldest delivery. It reads
// a channel's deliveries once, and no further than it must.
type unackedSince map[*consumer]command.Millis

func (found unackedSince) of(c *consumer) command.Millis {
	if c.unacked == 0 || found[c] != 0 {
		return found[c]
	}
	missing := 0
	for _, other := range c.channel.consumers {
		missing += min(other.unacked, 1)
	}
	for e := range c.channel.unacked.All() {
		holder := e.Delivery.consumer
		if holder == nil || holder.cancelled || found[holder] != 0 {
			continue
		}
		found[holder] = c.queue.vhost.machine.wallOf(e.Delivery.at)
		missing--
		if missing == 0 {
			break
		}
	}
	return found[c]
}

func (w view) Backlogs(vhost, from string, most int) (backlogs []command.Backlog, next string) {
	for q := range w.vhost(vhost).queues.from(from) {
		if most <= 0 {
			return backlogs, q.Name
		}
		most--
		waitsOnPurpose := len(q.consumers) == 0 && q.settings.MessageTTL != queue.Unlimited && q.settings.HasDeadLetterExchange
		if q.ready.Len() > 0 && !q.Reply && q.MQTT == nil && !waitsOnPurpose {
			backlogs = append(backlogs, command.Backlog{
				VHost: vhost, Queue: q.Name, Ready: q.ready.Len(), Consumers: len(q.consumers), OldestAt: q.oldestPublishedAt(),
			})
		}
	}
	return backlogs, ""
}
