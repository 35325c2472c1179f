package fsm

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

// restoreInterval is how many entries a replay applies between two restores.
const restoreInterval = 13

// TestReleasedLogsReplay gives today's machine the logs that released builds
// wrote. It must produce their effects and reach their state after each entry,
// or it would diverge from those builds in a cluster and misread their folders.
//
// A failure is a change that applies under a released version too: see
// docs/internals/versions.md. The recordings never change.
func TestReleasedLogsReplay(t *testing.T) { eachRecording(t, replay) }

func eachRecording(t *testing.T, test func(*testing.T, *recording)) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/released/v*/*.log.gz")
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	for _, path := range paths {
		name := strings.TrimSuffix(strings.TrimPrefix(filepath.ToSlash(path), "testdata/released/"), ".log.gz")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			r, err := readRecording(file)
			if err != nil {
				t.Fatal(err)
			}
			test(t, r)
		})
	}
}

// replay runs one replica straight through. A second keeps starting over, from
// its own snapshots and from those that the released build wrote.
func replay(t *testing.T, r *recording) {
	straight, restored := r.newReplica(newReplica(t)), r.newReplica(newReplica(t))
	for i, recorded := range r.entries {
		step := replayStep{t, uint64(i + 1), recorded}
		step.apply("the machine", straight)
		step.checkState("the machine", straight.Machine)

		step.apply("a restored machine", restored)
		if step.index%restoreInterval == 0 || recorded.snapshot != nil {
			step.checkState("a restored machine", restored.Machine)
			restored.restore(restored.Snapshot())
		}
		if recorded.snapshot != nil {
			step.restoreReleased(restored)
		}
	}
}

type replayStep struct {
	t     *testing.T
	index uint64
	recordedEntry
}

func (s replayStep) apply(who string, r *replica) {
	r.log[s.index] = s.entry
	effects, err := r.Apply(s.index, s.term, s.entry, nil)
	if err != nil {
		s.fail("%s stopped: %v", who, err)
	}
	if got := recordedEffects(effects); got != s.effects {
		s.fail("%s has other effects than the released build, %s\n%s", who, firstDifference(s.effects, got), refusalsIn(effects))
	}
}

func firstDifference(releasedText, nowText string) string {
	const shown = 5
	released, now := strings.Split(releasedText, "\n"), strings.Split(nowText, "\n")
	same := 0
	for same < min(len(released), len(now)) && released[same] == now[same] {
		same++
	}
	rest := func(lines []string) string { return strings.Join(lines[same:min(same+shown, len(lines))], "\n") }
	return fmt.Sprintf("from number %d on\n---- released\n%s\n---- now\n%s", same+1, rest(released), rest(now))
}

func (s replayStep) checkState(who string, m *Machine) {
	if !bytes.Equal(recordedHash(m), s.hash) {
		s.fail("%s has the released build's effects, but another state. Timers that fell due may be the cause, as well as commands.", who)
	}
}

func (s replayStep) restoreReleased(r *replica) {
	m, err := Restore(bytes.NewReader(s.snapshot), r)
	if err != nil {
		s.fail("the released build's snapshot does not open: %v", err)
	}
	s.checkState("a machine restored from the released build's snapshot", m)
	r.restore(m.Snapshot())
}

func (s replayStep) fail(format string, args ...any) {
	s.t.Fatalf("entry %d: %s\n---- commands\n%s", s.index, fmt.Sprintf(format, args...), commandsIn(s.entry))
}

func refusalsIn(effects []command.Effect) (text string) {
	for _, e := range effects {
		if e.Reply != nil && e.Reply.Err != nil {
			text += fmt.Sprintln("refusal:", e.Reply.Err)
		}
	}
	return text
}

func commandsIn(entry []byte) string {
	const most = 300
	var lines []string
	for s := command.NewScanner(entry); len(lines) < most && s.Next(); {
		line := fmt.Sprintf("op %d %q", s.Op, s.Payload)
		if c, err := command.Decode(s.Op, s.Payload); err == nil {
			line = fmt.Sprintf("%T%+v", c, c)
		}
		lines = append(lines, fmt.Sprintf("%d.%d %s", s.Connection, s.Channel, line))
	}
	if len(lines) == 0 {
		return "none: it is a tick"
	}
	return strings.Join(lines, "\n")
}
