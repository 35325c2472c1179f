package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

// shell runs the real binary against a node of the test's own.
type shell struct {
	t     *testing.T
	node  *testcluster.Node
	env   []string
	stdin string
}

func newShell(t *testing.T) shell {
	t.Parallel()
	return shellAt(t, testcluster.Start(t, 1).Nodes[0])
}

func shellAt(t *testing.T, node *testcluster.Node) shell {
	return shell{t: t, node: node, env: []string{"WARREN_URL=http://" + node.Addrs.HTTP, "GORACE=atexit_sleep_ms=0"}}
}

func (s shell) with(env ...string) shell {
	s.env = slices.Concat(s.env, env)
	return s
}

func (s shell) fed(stdin string) shell {
	s.stdin = stdin
	return s
}

var shellWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)

// words splits a line, in which whole words may be quoted.
func words(line string) []string {
	all := shellWord.FindAllString(line, -1)
	for i, word := range all {
		if word[0] == '\'' || word[0] == '"' {
			all[i] = word[1 : len(word)-1]
		}
	}
	return all
}

func (s shell) command(line string, more ...string) *exec.Cmd {
	binary := testcluster.Binary(s.t)
	ctx, cancel := context.WithTimeout(s.t.Context(), testcluster.Patience)
	s.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, append(words(line), more...)...)
	cmd.Env, cmd.Stdin = s.env, strings.NewReader(s.stdin)
	return cmd
}

func (s shell) exits(code int, line string, more ...string) (stdout, stderr string) {
	s.t.Helper()
	var out, errs bytes.Buffer
	cmd := s.command(line, more...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("warren %s %q: %v, want exit code %d\n%s%s", line, more, err, code, &out, &errs)
	}
	return out.String(), errs.String()
}

func (s shell) ok(line string, more ...string) string {
	s.t.Helper()
	stdout, _ := s.exits(0, line, more...)
	return stdout
}

func (s shell) all(lines ...string) {
	s.t.Helper()
	for _, line := range lines {
		s.ok(line)
	}
}

// shows ignores the width of columns.
func (s shell) shows(line, want string) {
	s.t.Helper()
	contains(s.t, s.ok(line), want)
}

func (s shell) prints(line, want string) {
	s.t.Helper()
	if got := s.ok(line); got != want {
		s.t.Errorf("warren %s printed %q, want %q", line, got, want)
	}
}

func (s shell) fails(code int, line, want string) {
	s.t.Helper()
	_, stderr := s.exits(code, line)
	contains(s.t, stderr, want)
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
		t.Errorf("no %q in:\n%s", want, got)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readUntil gives all that was read.
func readUntil(t *testing.T, r io.Reader, end string) string {
	t.Helper()
	var seen []byte
	for one := make([]byte, 1); !bytes.HasSuffix(seen, []byte(end)); seen = append(seen, one[0]) {
		if _, err := io.ReadFull(r, one); err != nil {
			t.Fatalf("no %q in %q: %v", end, seen, err)
		}
	}
	return string(seen)
}
