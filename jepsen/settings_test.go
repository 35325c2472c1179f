package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/lab"
)

func settingsOf(variables map[string]string) (settings, error) {
	return readSettings(func(name string) string { return variables[name] })
}

func TestSettingsAreRead(t *testing.T) {
	s, err := settingsOf(map[string]string{"JEPSEN_TIME": "45s ", "JEPSEN_SEED": "0", "JEPSEN_FAULTS": "Kill, pause"})
	if err != nil || s.length != 45*time.Second || s.seed != 0 || !slices.Equal(s.faults, []string{"kill", "pause"}) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestBadSettingIsNamed(t *testing.T) {
	for name, value := range map[string]string{
		"JEPSEN_TIME": "45", "JEPSEN_SEED": "-1", "JEPSEN_NODES": "4", "JEPSEN_RUNS": "0", "JEPSEN_JOBS": "many",
		"JEPSEN_FAULTS": "kill,flood", "JEPSEN_WORKLOADS": "idle", "JEPSEN_PLANTS": "weed", "JEPSEN_MODES": "restore,two-sites",
	} {
		if _, err := settingsOf(map[string]string{name: value}); err == nil || !strings.Contains(err.Error(), name+"="+value) {
			t.Errorf("%s=%s: got %v", name, value, err)
		}
	}
}

func TestWorkloadBringsItsMode(t *testing.T) {
	s, err := settingsOf(map[string]string{"JEPSEN_WORKLOADS": "work,federation", "JEPSEN_MODES": "TLS"})
	if err != nil || !slices.Equal(s.modes, []lab.Mode{lab.TLS, lab.TwoSites}) {
		t.Errorf("got %v, %v", s.modes, err)
	}
	_, err = settingsOf(map[string]string{"JEPSEN_WORKLOADS": "wills", "JEPSEN_MODES": "half-upgraded"})
	if err == nil || !strings.Contains(err.Error(), "wills does not run in the mode half-upgraded") {
		t.Errorf("got %v", err)
	}
}

func TestNoModesIsAChoice(t *testing.T) {
	s, err := settingsOf(map[string]string{"JEPSEN_MODES": "none"})
	if err != nil || s.modes == nil || len(s.modes) > 0 {
		t.Errorf("got %#v, %v", s.modes, err)
	}
}
