package cluster

import (
	"testing"
	"time"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

func TestTheLeaderJudgesAnEpochByItsNodesReports(t *testing.T) {
	t.Parallel()
	n := start(t, loneConfig(t, "n"))
	awaitReady(t, n)
	elected := n.leader.leading.Load()
	longAgo := time.Now().Add(-epochTimeout)

	for name, test := range map[string]struct {
		electedAt time.Time
		reports   func(applied uint64) []report // after which the node is heard from no more
		wantOpen  bool
	}{
		"silent since a recent election": {electedAt: time.Now(), wantOpen: true},
		"silent for a full timeout":      {electedAt: longAgo},
		"keeping up": {electedAt: longAgo, wantOpen: true, reports: func(applied uint64) []report {
			return []report{{Applied: applied, Token: 7}, {Applied: applied, Token: 7}}
		}},
		"behind but moving": {electedAt: longAgo, wantOpen: true, reports: func(uint64) []report {
			return []report{{Applied: 1, Token: 7}, {Applied: 2, Token: 7}}
		}},
		"reporting but stalled": {electedAt: longAgo, reports: func(uint64) []report {
			return []report{{Applied: 1, Token: 7}, {Applied: 1, Token: 7}}
		}},
		"with one report that may predate the epoch": {electedAt: time.Now(), wantOpen: true, reports: func(applied uint64) []report {
			return []report{{Applied: applied}}
		}},
		"restarted": {electedAt: time.Now(), reports: func(applied uint64) []report {
			return []report{{Applied: applied}, {Applied: applied}}
		}},
	} {
		l := &leadership{leader: n.leader, ctx: elected.ctx, term: elected.term, base: elected.base, baseAt: elected.baseAt, contacts: newContacts()}
		l.contacts.since = test.electedAt
		epoch := func() (e command.EpochInfo) {
			n.replica.with(func(m *fsm.Machine) { e, _ = m.Epoch(command.NodeID(name)) })
			return e
		}
		must(t, l.commit(command.ClusterEntry(command.OpenEpoch{Node: command.NodeID(name), NodeName: name, Token: 7})))
		if test.reports != nil {
			for _, r := range test.reports(n.replica.applied.Load()) {
				l.contacts.change(name, func(c *contact) { c.heardAt = longAgo })
				l.hear(name, r)
			}
		}
		l.judge(epoch(), l.contacts.all()[name])
		if open := epoch().Open; open != test.wantOpen {
			t.Errorf("%s: the epoch is open: %v", name, open)
		}
	}
}
