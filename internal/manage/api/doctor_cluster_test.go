package api

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// findings gives what one step of an examination finds, as text.
func findings(config Config, examine func(*examination)) string {
	e := &examination{request: &request{Config: &config}, problems: map[string][]problem{}}
	examine(e)
	var lines []string
	for _, kind := range problemKinds {
		for _, p := range e.problems[kind] {
			lines = append(lines, fmt.Sprintf("%s %s: %s %s", p.Severity, p.Kind, p.Summary, p.Cause))
		}
	}
	return strings.Join(lines, "\n")
}

func TestDoctorJudgesACertificateByItsExpiry(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		left time.Duration
		err  error
		want string
	}{
		{left: 31 * day},
		{left: 29 * day, want: "warning certificate: The certificate of node n expires at"},
		{left: -time.Minute, want: "critical certificate: The certificate of node n has expired"},
		{err: errors.New("no such file"), want: "warning certificate: The certificate of node n cannot be read. no such file"},
	} {
		config := Config{NodeName: "n", CertificateExpiry: func() (time.Time, error) { return time.Now().Add(c.left), c.err }}
		got := findings(config, (*examination).examineCertificate)
		if !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("with %v left: got %q, want %q", c.left, got, c.want)
		}
	}
}

func TestDoctorNamesWhoHoldsAnUpgradeBack(t *testing.T) {
	of := func(u Upgrade) string { return findings(Config{}, func(e *examination) { e.examineUpgrade(u) }) }
	if got := of(Upgrade{}); got != "" {
		t.Errorf("without an upgrade: got %q", got)
	}
	got := of(Upgrade{UnderWay: true, HeldBackBy: []string{"a", "b"}})
	if !strings.HasPrefix(got, "warning upgrade: An upgrade is not finished. It waits for a, b to run") {
		t.Errorf("got %q", got)
	}
}

func TestDoctorNamesAMemberThatWithholdsItsVote(t *testing.T) {
	member := Member{Name: "b", Role: roleJoining, Voter: true, Running: true}
	got := findings(Config{}, func(e *examination) { e.examineMember(&ClusterStatus{}, &member) })
	if !strings.HasPrefix(got, "warning node_behind: Node b runs, but does not vote.") {
		t.Errorf("got %q", got)
	}
}
