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
	length            time.Duration
	seed              uint64
	nodes, runs, jobs int
	faults, workloads []string
}

func readSettings(getenv func(string) string) (settings, error) {
	s := settings{seed: rand.Uint64N(1_000_000), runs: 20, jobs: 5}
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
	return s, errors.Join(failures...)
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
	if spec.Faults != nil {
		command += " JEPSEN_FAULTS=" + strings.Join(spec.Faults, ",")
	}
	if spec.Workloads != nil {
		command += " JEPSEN_WORKLOADS=" + strings.Join(spec.Workloads, ",")
	}
	return command + " make jepsen"
}
