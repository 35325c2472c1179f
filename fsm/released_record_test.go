//go:build record

package fsm

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// TestRecordRelease writes the logs of this build's machine version. Run it
// once, at the commit that is released. It never writes over a release.
func TestRecordRelease(t *testing.T) {
	folder := fmt.Sprint("testdata/released/v", command.MachineVersion)
	if found, _ := filepath.Glob(folder + "/*.log.gz"); len(found) > 0 {
		t.Fatalf("%s is recorded already", folder)
	}
	logs := map[string]*recording{}
	for seed := range uint64(3) {
		logs[fmt.Sprint("simulation-", seed)] = recordSimulation(t, seed)
	}
	for seed := range uint64(8) {
		logs[fmt.Sprint("roam-", seed)] = recordRoaming(t, seed)
	}
	for name, scenario := range recordedScenarios {
		c := newRecordingClient(t, command.DefaultLimits(), false)
		scenario(c)
		logs[name] = c.recording
	}
	scripts, _ := filepath.Glob("testdata/*.txt")
	for _, path := range scripts {
		logs["script-"+strings.TrimSuffix(filepath.Base(path), ".txt")] = recordScript(t, path)
	}
	requireEveryOp(t, logs)

	if err := os.MkdirAll(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, r := range logs {
		r.addOutcomes(t)
		if err := os.WriteFile(filepath.Join(folder, name+".log.gz"), r.encode(t), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// tap records what a leader has committed so far, all in its first term, and all that it commits later.
func tap(l *leader, r *replica, smallBounds bool) *recording {
	log := &recording{smallBounds: smallBounds}
	for index := range l.index {
		log.entries = append(log.entries, recordedEntry{term: l.term, entry: r.log[index+1]})
	}
	apply := l.apply
	l.apply = func(index, term uint64, entry []byte) []command.Effect {
		log.entries = append(log.entries, recordedEntry{term: term, entry: slices.Clone(entry)})
		return apply(index, term, entry)
	}
	return log
}

func recordSimulation(t *testing.T, seed uint64) *recording {
	w := newWorld(t, rand.New(rand.NewPCG(seed, 0)).IntN)
	log := tap(w.leader, w.first, true)
	for range 1000 {
		w.step()
	}
	w.finish()
	return log
}

func recordScript(t *testing.T, path string) *recording {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	version := uint32(command.MachineVersion)
	if strings.HasPrefix(filepath.Base(path), "upgrade_") {
		version = 1
	}
	s := newScript(t, version)
	log := tap(s.leader, s.replica, false)
	for step := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		input, _, _ := strings.Cut(step, "\n----")
		s.step(input)
	}
	return log
}

func requireEveryOp(t *testing.T, logs map[string]*recording) {
	used := map[command.Op]bool{}
	for _, r := range logs {
		for _, recorded := range r.entries {
			for s := command.NewScanner(recorded.entry); s.Next(); {
				used[s.Op] = true
			}
		}
	}
	for op, kind := range commandTypes {
		if !used[op] {
			t.Fatalf("no log has a %s: add it to the roamer", kind)
		}
	}
}

// addOutcomes applies the log to a new machine, and notes what that does.
func (r *recording) addOutcomes(t *testing.T) {
	const snapshots = 5
	m := r.newReplica(newReplica(t))
	for i := range r.entries {
		e := &r.entries[i]
		e.effects = recordedEffects(m.apply(uint64(i+1), e.term, e.entry))
		e.hash = recordedHash(m.Machine)
		if left := len(r.entries) - 1 - i; left%(len(r.entries)/snapshots+1) == 0 {
			var encoded bytes.Buffer
			if err := m.Snapshot().Encode(&encoded); err != nil {
				t.Fatal(err)
			}
			e.snapshot = encoded.Bytes()
		}
	}
}

// encode is the inverse of readRecording.
func (r *recording) encode(t *testing.T) []byte {
	var file bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&file, gzip.BestCompression) // the level is valid
	out := wire.NewStreamWriter(packed)
	if r.smallBounds {
		out.Uint(1)
	} else {
		out.Uint(0)
	}
	out.Uint(uint64(len(r.entries)))
	for _, write := range []func(recordedEntry){
		func(e recordedEntry) { out.Uint(e.term); out.Bytes(e.entry) },
		func(e recordedEntry) { out.Bytes([]byte(e.effects)) },
		func(e recordedEntry) { out.Bytes(e.hash) },
		func(e recordedEntry) { out.Bytes(e.snapshot) },
	} {
		for _, e := range r.entries {
			write(e)
		}
	}
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	if err := packed.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}
