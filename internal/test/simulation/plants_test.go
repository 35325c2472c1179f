package simulation

import (
	"flag"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/overlay"
)

var runPlants = flag.Bool("plants", false, "build the simulation with each planted bug, and run it until that is caught")

const plantTimeout = 5 * time.Minute

// plant is a bug that the simulation must catch. It exists only in a patched copy of the source.
type plant struct {
	name    string
	finding string // a pattern for what it must cause
	patches []overlay.Patch
}

// after makes a patch that adds code after a line.
func after(file, line, code string) overlay.Patch {
	return overlay.Patch{File: file, Old: line, New: line + "\n" + code}
}

const lossFindings = `lost from|or lost:|confirmed|nobody sent|lacks log entry|replicas differ`

var plants = []plant{
	{
		// The store does not sync the name of a new manifest.
		name: "manifest-not-synced", finding: `damaged|missing|` + lossFindings,
		patches: []overlay.Patch{{File: "internal/store/manifest.go", Old: "return disk.SyncDir(s.dir)", New: "return nil"}},
	},
	{
		// A leader counts itself as holding entries that it is still syncing.
		name: "leader-counts-unsynced", finding: lossFindings,
		patches: []overlay.Patch{after("internal/store/append.go", "func (s *Store) AwaitSync(index uint64) error {", "return nil")},
	},
	{
		// A node does not send again what a lost connection or leader took with it, and the machine passes over the gap.
		name: "batch-skipped", finding: `lost from|or lost:|confirmed|was refused|nobody sent`,
		patches: []overlay.Patch{
			{File: "cluster/sender.go", Old: "= current, 0,", New: "= current, sent,"},
			{File: "fsm/machine.go", Old: "header.Sequence == e.Sequence+1", New: "header.Sequence > e.Sequence"},
			{File: "fsm/machine.go", Old: "e.Sequence++", New: "e.Sequence = header.Sequence"},
		},
	},
	{
		// A snapshot does not keep the bodies of unacked messages.
		name: "unacked-reclaimed", finding: `no longer stored|messages are left`,
		patches: []overlay.Patch{after("fsm/snapshot_live.go", "for e := range ch.unacked.All() {", "break")},
	},
	{
		// The machine version rises without the word of a member that is down.
		name: "version-rises-early", finding: `supports only|too old`,
		patches: []overlay.Patch{{
			File: "cluster/upgrade.go",
			Old:  "common = min(common, answers[id].MachineVersion)",
			New:  "if s, answered := answers[id]; answered { common = min(common, s.MachineVersion) }",
		}},
	},
	{
		// Neither a session nor its node holds back a command that the version in force lacks.
		name: "gate-open", finding: `has reached the log|stopped by itself|logged an error`,
		patches: []overlay.Patch{
			{File: "internal/session/input.go", Old: "CheckInForce(c, s.log.MachineVersion())", New: "CheckInForce(c, command.MachineVersion)"},
			{File: "internal/command/buffer.go", Old: "b.needs = max(b.needs, Since(c))", New: ""},
		},
	},
}

func writeOverlay(t *testing.T, p plant) (index string) {
	t.Helper()
	root, err := filepath.Abs("../../..")
	if err != nil {
		t.Fatal(err)
	}
	index, err = overlay.Write(root, t.TempDir(), p.patches)
	if err != nil {
		t.Fatalf("%v\nMove the patch along with the code, and run make simulate-plants.", err)
	}
	return index
}

func TestPlantsStillApply(t *testing.T) {
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) { writeOverlay(t, p) })
	}
}

func TestPlantsAreCaught(t *testing.T) {
	if !*runPlants {
		t.Skip("make simulate-plants runs it")
	}
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) {
			binary := filepath.Join(t.TempDir(), "simulation.test")
			out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", writeOverlay(t, p), "-o", binary).CombinedOutput()
			if err != nil {
				t.Fatalf("build: %v\n%s", err, out)
			}
			began := time.Now()
			out, err = exec.CommandContext(t.Context(), binary, "-test.run=^TestSimulation$", "-test.cpu=1",
				"-duration="+plantTimeout.String(), "-seed="+flag.Lookup("seed").Value.String()).CombinedOutput()
			if err == nil {
				t.Fatalf("it was not caught in %v", plantTimeout)
			}
			finding := regexp.MustCompile(`seed \d+ has found: .*`).Find(out)
			if !regexp.MustCompile(p.finding).Match(finding) {
				t.Fatalf("the simulation has failed in another way than %q:\n%s", p.finding, out)
			}
			t.Logf("caught in %v: %s", time.Since(began).Round(time.Second), finding)
		})
	}
}
