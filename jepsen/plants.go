package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/overlay"
	"github.com/warren-broker/warren/jepsen/trial"
)

const plantLength = 15 * time.Second

// runPlants passes only if the suite fails on each planted bug in one short run, and for the right reason.
func runPlants(ctx context.Context, b *bench) (string, bool, error) {
	plants := slices.DeleteFunc(slices.Clone(overlay.Plants), func(p overlay.Plant) bool {
		return b.plants != nil && !slices.Contains(b.plants, p.Name)
	})
	var (
		runs   errgroup.Group
		caught atomic.Int64
	)
	runs.SetLimit(b.jobs)
	for _, plant := range plants {
		if err := overlay.Build(ctx, b.root, b.binary("warren-"+plant.Name), plant.Patches); err != nil {
			return "", false, err
		}
	}
	for _, plant := range plants {
		runs.Go(func() error {
			found, err := hunt(ctx, b, plant)
			if found {
				caught.Add(1)
			}
			return err
		})
	}
	err := runs.Wait()
	passed := int(caught.Load()) == len(plants)
	return fmt.Sprintf("%s planted=%d caught=%d", trial.Word(passed), len(plants), caught.Load()), passed, err
}

func hunt(ctx context.Context, b *bench, plant overlay.Plant) (caught bool, err error) {
	spec := b.spec(b.seed, plantLength)
	spec.Binary, spec.Dir = b.binary("warren-"+plant.Name), filepath.Join(b.results, plant.Name)
	spec.Faults, spec.Workloads, spec.Modes = plant.Faults, []string{plant.Workload}, nil
	start := time.Now()
	result, err := b.launch(ctx, spec, io.Discard)
	if err != nil {
		return false, err
	}
	isExpected := func(f check.Finding) bool {
		return slices.ContainsFunc(plant.Findings, func(text string) bool { return strings.Contains(f.Text, text) })
	}
	for _, v := range result.Violations {
		if slices.ContainsFunc(v.Examples, isExpected) {
			fmt.Printf("%s is caught in %v, with seed %d: %v\n", plant.Name, time.Since(start).Round(time.Second), spec.Seed, v)
			return true, nil
		}
	}
	fmt.Printf("%s is missed: no checker reported any of %q\n%s%v\n", plant.Name, plant.Findings, result.Details(), result)
	return false, nil
}
