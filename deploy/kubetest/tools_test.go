//go:build kube

package kubetest

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// patience is how long anything may take to heal.
const patience = 5 * time.Minute

// namespace runs kubectl and helm in itself.
type namespace string

func (n namespace) command(ctx context.Context, tool string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, tool, append([]string{"--namespace", string(n)}, args...)...)
}

func (n namespace) feed(input, tool string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(running, patience+time.Minute)
	defer cancel()
	var problems bytes.Buffer
	cmd := n.command(ctx, tool, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &problems
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", tool, strings.Join(args, " "), err, out, &problems)
	}
	return string(out), err
}

func (n namespace) try(tool string, args ...string) (string, error) { return n.feed("", tool, args...) }

func (n namespace) run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	out, err := n.try(tool, args...)
	check(t, err)
	return out
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, problem func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := problem(); err != nil; err = problem() {
		if time.Now().After(deadline) || !pause(running, time.Second) {
			t.Fatal("gave up waiting: ", err)
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
