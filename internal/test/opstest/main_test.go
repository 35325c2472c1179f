package opstest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

const (
	exitFailed   = 1
	exitUsage    = 2
	exitDenied   = 4
	exitNotFound = 5
	exitRefused  = 6
)

// smallLog makes a short test snapshot, compact and install.
var smallLog = []string{"--segment-size", "64KiB", "--snapshot-every", "128KiB", "--trailing-log-size", "64KiB"}

func TestMain(m *testing.M) { testcluster.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect waits for a command, and returns its output.
func expect(t *testing.T, p *testcluster.Process, code int, text string) string {
	t.Helper()
	if got := p.Wait(); got != code || !strings.Contains(p.Log(), text) {
		t.Fatalf("got exit status %d and %q, want %d and %q", got, p.Log(), code, text)
	}
	return p.Log()
}

// ask runs a command against a node's HTTP API.
func ask(t *testing.T, n *testcluster.Node, args ...string) *testcluster.Process {
	t.Helper()
	return testcluster.Run(t, append(args, "--url", "http://"+n.Addrs.HTTP)...)
}

type clusterStatus struct {
	ID, Leader        string
	Quorum            bool
	MachineVersion    int `json:"machine_version"`
	FailuresTolerated int `json:"failures_tolerated"`
	Members           []memberStatus
}

type memberStatus struct {
	Name, ID, Version       string
	Voter, Running, Drained bool
	CaughtUp                bool   `json:"caught_up"`
	AppliedIndex            uint64 `json:"applied_index"`
	Alarms                  []string
}

func (s clusterStatus) member(name string) memberStatus {
	for _, m := range s.Members {
		if m.Name == name {
			return m
		}
	}
	return memberStatus{}
}

func awaitStatus(t *testing.T, n *testcluster.Node, what string, holds func(clusterStatus) bool) (s clusterStatus) {
	t.Helper()
	testcluster.Eventually(t, what, func() error {
		s = clusterStatus{}
		if p := ask(t, n, "cluster", "status", "--json"); p.Wait() != 0 || json.Unmarshal([]byte(p.Log()), &s) != nil || !holds(s) {
			return fmt.Errorf("%s says %s", n.Name, p.Log())
		}
		return nil
	})
	return s
}

// awaitMembers waits until these nodes, and no others, are members, and all vote and agree on their state.
func awaitMembers(t *testing.T, nodes ...*testcluster.Node) clusterStatus {
	t.Helper()
	for _, n := range nodes {
		n.AwaitReady()
	}
	status := awaitStatus(t, nodes[0], fmt.Sprint("there are ", len(nodes), " voters"), func(s clusterStatus) bool {
		for _, n := range nodes {
			if m := s.member(n.Name); !m.Voter || !m.CaughtUp {
				return false
			}
		}
		return len(s.Members) == len(nodes) && s.FailuresTolerated == (len(nodes)-1)/2
	})
	var answer struct{ Hashes map[string]string }
	testcluster.Eventually(t, "every member has hashed its state", func() error {
		answer.Hashes = nil
		if _, body := nodes[0].HTTP("GET", "/api/cluster/hashes", ""); json.Unmarshal([]byte(body), &answer) != nil || len(answer.Hashes) != len(nodes) {
			return fmt.Errorf("got %s", body)
		}
		return nil
	})
	for _, n := range nodes {
		if hash := answer.Hashes[n.Name]; len(hash) != 64 || hash != answer.Hashes[nodes[0].Name] {
			t.Fatalf("the replicas differ: %v", answer.Hashes)
		}
	}
	return status
}
