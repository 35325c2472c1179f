package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/jepsen/fault"
	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/overlay"
	"github.com/warren-broker/warren/jepsen/trial"
	"github.com/warren-broker/warren/jepsen/workload"
)

const (
	defaultLength = 2 * time.Minute
	minLength     = 10 * time.Second
	maxLength     = 2 * time.Hour // the history is kept in memory
)

// settings are the JEPSEN_* variables. A zero leaves the choice to the command.
type settings struct {
	length                    time.Duration
	seed                      uint64
	nodes, runs, jobs         int
	faults, workloads, plants []string
	modes                     []lab.Mode // nil leaves the choice to the command; empty is none
}

func readSettings(getenv func(string) string) (settings, error) {
	s := settings{seed: rand.Uint64N(1_000_000), runs: 40, jobs: 8}
	var failures []error
	read := func(name string, parse func(string) error) {
		if text := strings.TrimSpace(getenv(name)); text != "" {
			if err := parse(text); err != nil {
				failures = append(failures, fmt.Errorf("%s=%s: %w", name, text, err))
			}
		}
	}
	read("JEPSEN_TIME", func(text string) (err error) {
		s.length, err = time.ParseDuration(text)
		if err != nil || s.length < minLength || s.length > maxLength {
			return fmt.Errorf("want a time from %v to %v", minLength, maxLength)
		}
		return nil
	})
	read("JEPSEN_SEED", func(text string) (err error) {
		s.seed, err = strconv.ParseUint(text, 10, 64)
		return err
	})
	read("JEPSEN_NODES", func(text string) error {
		s.nodes, _ = strconv.Atoi(text)
		if s.nodes != 3 && s.nodes != 5 {
			return errors.New("want 3 or 5")
		}
		return nil
	})
	read("JEPSEN_RUNS", positive(&s.runs))
	read("JEPSEN_JOBS", positive(&s.jobs))
	read("JEPSEN_FAULTS", among(fault.Names(), &s.faults))
	read("JEPSEN_WORKLOADS", among(workload.Names(), &s.workloads))
	read("JEPSEN_PLANTS", among(overlay.PlantNames(), &s.plants))
	read("JEPSEN_MODES", s.readModes)
	read("JEPSEN_WORKLOADS", func(string) error { return s.addModesOfWorkloads() })
	return s, errors.Join(failures...)
}

func (s *settings) readModes(text string) error {
	var names []string
	known := append(strings.Split(trial.ListModes(lab.Modes), ","), trial.NoModes)
	if err := among(known, &names)(text); err != nil {
		return err
	}
	s.modes = slices.DeleteFunc(slices.Clone(lab.Modes), func(mode lab.Mode) bool { return !slices.Contains(names, string(mode)) })
	return checkModes(s.modes)
}

// addModesOfWorkloads gives each named workload the mode that it needs.
func (s *settings) addModesOfWorkloads() error {
	for _, w := range workload.All {
		if !slices.Contains(s.workloads, w.Name) {
			continue
		}
		if w.When.Only != "" && !slices.Contains(s.modes, w.When.Only) {
			s.modes = append(s.modes, w.When.Only)
		}
		if !w.When.Holds(s.modes) {
			return fmt.Errorf("%s does not run in the mode %s", w.Name, w.When.Never)
		}
	}
	return checkModes(s.modes)
}

func checkModes(modes []lab.Mode) error {
	if slices.Contains(modes, lab.Restore) && slices.Contains(modes, lab.TwoSites) {
		return fmt.Errorf("%s does not go with %s, as links go on after the backup", lab.Restore, lab.TwoSites)
	}
	return nil
}

func positive(into *int) func(string) error {
	return func(text string) (err error) {
		*into, err = strconv.Atoi(text)
		if err != nil || *into < 1 {
			return errors.New("want a number above 0")
		}
		return nil
	}
}

func among(known []string, into *[]string) func(string) error {
	return func(text string) error {
		for name := range strings.SplitSeq(strings.ToLower(text), ",") {
			name = strings.TrimSpace(name)
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is none of %s", name, strings.Join(known, ", "))
			}
			*into = append(*into, name)
		}
		return nil
	}
}

func repeatCommand(spec trial.Spec) string {
	command := fmt.Sprintf("JEPSEN_SEED=%d JEPSEN_NODES=%d JEPSEN_TIME=%v", spec.Seed, spec.Nodes, spec.Length)
	if len(spec.Modes) > 0 {
		command += " JEPSEN_MODES=" + trial.ListModes(spec.Modes)
	}
	if spec.Faults != nil {
		command += " JEPSEN_FAULTS=" + strings.Join(spec.Faults, ",")
	}
	if spec.Workloads != nil {
		command += " JEPSEN_WORKLOADS=" + strings.Join(spec.Workloads, ",")
	}
	return command + " make jepsen"
}
