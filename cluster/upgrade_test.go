package cluster

import (
	"reflect"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func TestAnUpgradeIsDescribed(t *testing.T) {
	old := func(name string) Member { return Member{Name: name, Running: true, Version: "1.0", MachineVersion: 1} }
	upgraded := func(name string) Member { return Member{Name: name, Running: true, Version: "2.0", MachineVersion: 2} }
	patched := Member{Name: "c", Running: true, Version: "2.1", MachineVersion: 2}
	down := Member{Name: "c"}
	for name, test := range map[string]struct {
		members []Member
		quorum  bool
		want    Upgrade
	}{
		"not begun":        {[]Member{old("a"), old("b"), down}, true, Upgrade{InForce: 1, Offered: 1}},
		"one upgraded":     {[]Member{upgraded("a"), old("b"), down}, true, Upgrade{true, 1, 2, []string{"b", "c"}, true}},
		"the last is down": {[]Member{upgraded("a"), upgraded("b"), down}, true, Upgrade{true, 1, 2, []string{"c"}, true}},
		"cut off":          {[]Member{upgraded("a"), down}, false, Upgrade{true, 1, 2, []string{"c"}, false}},
		"about to rise":    {[]Member{upgraded("a"), upgraded("b")}, true, Upgrade{true, 1, 2, nil, false}},
		"done":             {[]Member{upgraded("a"), upgraded("b"), down}, true, Upgrade{InForce: 2, Offered: 2}},
		"the same machine": {[]Member{upgraded("a"), patched}, true, Upgrade{true, 2, 2, nil, true}},
		"not yet founded":  {[]Member{upgraded("a")}, false, Upgrade{Offered: 2}},
	} {
		if got := describeUpgrade(test.want.InForce, test.members, test.quorum); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}

// A founder that does not answer may come back with any build.
func TestAClusterIsFoundedAtAVersionThatAllItsFoundersSupport(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.interruptFounding(true)
	c.start(0)
	c.start(1)
	awaitReady(t, c.nodes[0], c.nodes[1])
	h, err := c.nodes[0].Health(t.Context())
	must(t, err)
	if want := (Upgrade{true, 1, command.MachineVersion, []string{"n2"}, true}); !reflect.DeepEqual(h.Upgrade, want) {
		t.Fatalf("with a founder down, the upgrade is %+v, want %+v", h.Upgrade, want)
	}
	// The released build ignores a hash of any format but 1, and would miss that a replica has diverged.
	index, _, err := c.nodes[0].Hashes(t.Context())
	must(t, err)
	if hash, err := c.nodes[0].replica.hashAt(t.Context(), index); err != nil || hash.Format != 1 {
		t.Fatalf("at machine version 1 the hash is %+v, %v", hash, err)
	}
	c.start(2)
	eventually(t, "the version has risen", func() bool {
		h, _ := c.nodes[0].Health(t.Context())
		return reflect.DeepEqual(h.Upgrade, Upgrade{InForce: command.MachineVersion, Offered: command.MachineVersion})
	})
}
