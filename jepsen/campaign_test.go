package main

import (
	"slices"
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/fault"
	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/trial"
	"github.com/warren-broker/warren/jepsen/workload"
)

func TestCampaignWithoutInstallsIsTooCalm(t *testing.T) {
	total := trial.Counts{Length: time.Hour, Activity: lab.Activity{Elections: 1, Snapshots: 1, DeletedSegments: 1}}
	if !tooCalm(total) {
		t.Error("an hour without an install passes")
	}
	total.Installs = 1
	if tooCalm(total) {
		t.Error("an hour with all kinds of activity fails")
	}
}

func TestCampaignHasAPlaceForEverything(t *testing.T) {
	anyRun := func(c lab.Condition) bool { return slices.ContainsFunc(campaignModes, c.Holds) }
	for _, mode := range lab.Modes {
		if !anyRun(lab.Condition{Only: mode}) {
			t.Errorf("no run has the mode %s", mode)
		}
	}
	for _, w := range workload.All {
		if !anyRun(w.When) {
			t.Errorf("no run has the workload %s", w.Name)
		}
	}
	for _, f := range fault.All {
		if !anyRun(f.When) {
			t.Errorf("no run has the fault %s", f.Name)
		}
	}
	for _, modes := range campaignModes {
		if err := checkModes(modes); err != nil {
			t.Error(err)
		}
	}
}

func TestFortySeedsRunEveryWorkload(t *testing.T) {
	for first := uint64(0); first < 2000; first += 40 {
		runs := map[string]int{}
		for seed := first; seed < first+40; seed++ {
			for _, name := range new(bench).campaignSpec(seed).Workloads {
				runs[name]++
			}
		}
		for _, name := range workload.Names() {
			if runs[name] < 2 {
				t.Errorf("the campaign from seed %d has %s in %d runs", first, name, runs[name])
			}
		}
	}
}
