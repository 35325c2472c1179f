package overlay

import (
	"go/parser"
	"go/token"
	"strings"
	"testing"
)

const moduleRoot = "../.."

func mustApply(t *testing.T, patches []Patch) {
	t.Helper()
	files, err := apply(moduleRoot, patches)
	if err != nil {
		t.Fatalf("%v\nMove the patch in jepsen/overlay along with the code, and run make jepsen-plants.", err)
	}
	for path, source := range files {
		if _, err := parser.ParseFile(token.NewFileSet(), path, source, 0); err != nil {
			t.Error(err)
		}
	}
}

func TestPlantsStillApply(t *testing.T) {
	for _, plant := range Plants {
		t.Run(plant.Name, func(t *testing.T) { mustApply(t, plant.Patches) })
	}
}

func TestClockStillApplies(t *testing.T) {
	patches, err := Clock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	mustApply(t, patches)
}

func TestAnchorMustOccurOnce(t *testing.T) {
	for _, anchor := range []string{"no such text", "\n"} {
		_, err := apply(moduleRoot, []Patch{{File: "go.mod", Old: anchor}})
		if err == nil || !strings.Contains(err.Error(), "not once") {
			t.Errorf("anchor %q: got %v", anchor, err)
		}
	}
}
