//go:build kube

// Package kubetest puts the chart through what Kubernetes does to it, in the cluster of the
// current kubeconfig, while clients publish and consume. Run it with 'make test-kube'.
//
// It imports none of the project's packages.
package kubetest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"
)

var (
	chart = flag.String("chart", "../helm/warren", "folder of the chart")
	image = flag.String("image", "warren:dev", "image that the cluster has, or can pull")

	// running ends at Ctrl-C, which fails the current step and so still removes the namespace.
	running context.Context
	verdict = "FAIL: the scenario did not run"
	passed  bool
)

func TestMain(m *testing.M) {
	var stop func()
	running, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(running, stop)
	code := m.Run()
	if code != 0 && passed {
		verdict = "FAIL: clean-up"
	}
	fmt.Println("test-kube:", verdict)
	if code != 0 || !passed {
		os.Exit(1)
	}
}

func TestTheChartHealsAndLosesNothing(t *testing.T) {
	verdict = "FAIL: no namespace could be made"
	s := newScenario(t)
	steps := []struct {
		name string
		run  func(*testing.T)
	}{
		{"every option is valid", s.validateOptions},
		{"install and helm test", s.install},
		{"the leader's pod deleted", s.deleteLeader},
		{"every pod deleted", s.deleteAll},
		{"a rolling upgrade", s.upgrade},
		{"3 to 5 replicas", func(t *testing.T) { s.east.scale(t, 5) }},
		{"5 to 3 replicas", func(t *testing.T) { s.east.scale(t, 3) }},
		{"one volume lost", s.loseVolume},
		{"two releases federated", s.federate},
		{"1 to 3 to 1 replicas, and a rollback", s.growAndShrink},
		{"a majority of the volumes lost, and recovered", s.recoverLeader},
		{"a backup restored", s.restoreBackup},
		{"the backlogs are whole", s.drain},
	}
	for _, step := range steps {
		finished := false // a step that -test.run leaves out must not pass
		if !t.Run(step.name, func(t *testing.T) { step.run(t); s.expectHealed(t); finished = true }) || !finished {
			verdict = "FAIL: " + step.name
			s.describe(t)
			t.FailNow()
		}
	}
	verdict, passed = fmt.Sprintf("PASS: %d steps, %d messages confirmed, none lost", len(steps), s.ledger.confirmedCount()), true
}
