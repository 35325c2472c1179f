package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/warren-broker/warren/jepsen/overlay"
	"github.com/warren-broker/warren/jepsen/trial"
)

const (
	plantLength = 20 * time.Second

	// A bug shows only if a fault finds the right operation in flight.
	seedsPerPlant = 10
)

// runPlants passes only if the suite fails on each planted bug, and for the right reason.
func runPlants(ctx context.Context, b *bench) (string, bool, error) {
	caught := 0
	for _, plant := range overlay.Plants {
		found, err := hunt(ctx, b, plant)
		if err != nil {
			return "", false, err
		}
		if found {
			caught++
		}
	}
	passed := caught == len(overlay.Plants)
	return fmt.Sprintf("%s planted=%d caught=%d", trial.Word(passed), len(overlay.Plants), caught), passed, nil
}

func hunt(ctx context.Context, b *bench, plant overlay.Plant) (caught bool, err error) {
	binary := b.binary("warren-" + plant.Name)
	if err := overlay.Build(ctx, b.root, binary, plant.Patches); err != nil {
		return false, err
	}
	for seed := b.seed; seed-b.seed < seedsPerPlant; seed++ {
		spec := b.spec(seed, plantLength)
		spec.Binary, spec.Faults, spec.Dir = binary, plant.Faults, filepath.Join(b.results, fmt.Sprint(plant.Name, "-", seed))
		result, err := b.launch(ctx, spec, io.Discard)
		if err != nil {
			return false, err
		}
		fmt.Printf("%s: %v\n", plant.Name, result)
		for _, v := range result.Violations {
			if strings.Contains(v.Examples[0].Text, plant.Finding) {
				fmt.Printf("%s is caught: %v\n", plant.Name, v)
				return true, nil
			}
		}
	}
	fmt.Printf("%s is missed: no checker found a message %s\n", plant.Name, plant.Finding)
	return false, nil
}
