package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/warren-broker/warren/jepsen/lab"
	"github.com/warren-broker/warren/jepsen/trial"
)

const (
	insideCommand = "inside"
	resultFile    = "result.json"

	// maxOverrun is for founding, the last recovery, draining and checking.
	maxOverrun = 5 * time.Minute

	// windUpTime lets an interrupted run save its history.
	windUpTime = 10 * time.Second
)

// launch does one run in namespaces of its own. The run ends when its input
// closes, which happens however this process ends.
func (b *bench) launch(ctx context.Context, spec trial.Spec, progress io.Writer) (result trial.Result, err error) {
	if err := os.MkdirAll(spec.Dir, 0o755); err != nil {
		return result, err
	}
	logPath := filepath.Join(spec.Dir, "suite.log")
	log, err := os.Create(logPath)
	if err != nil {
		return result, err
	}
	defer log.Close()
	encoded, err := json.Marshal(spec)
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, spec.Length+maxOverrun, errors.New("the run did not end in time"))
	defer cancel()
	cmd := lab.Enclose(ctx, b.binary("jepsen"), insideCommand, string(encoded))
	lifeline, err := cmd.StdinPipe()
	if err != nil {
		return result, err
	}
	output := io.MultiWriter(log, progress)
	cmd.Stdout, cmd.Stderr, cmd.Cancel, cmd.WaitDelay = output, output, lifeline.Close, windUpTime
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return result, fmt.Errorf("seed %d has no verdict: %w; see %s", spec.Seed, err, logPath)
	}
	saved, err := os.ReadFile(filepath.Join(spec.Dir, resultFile))
	if err != nil {
		return result, err
	}
	return result, json.Unmarshal(saved, &result)
}

// runInside is the other side of launch.
func runInside(encoded string) error {
	var spec trial.Spec
	if err := json.Unmarshal([]byte(encoded), &spec); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of it is the signal
		cancel()
		time.AfterFunc(windUpTime, func() { os.Exit(2) })
	}()
	result, err := trial.Run(ctx, spec, os.Stdout)
	if err != nil {
		return err
	}
	saved, err := json.MarshalIndent(result, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(spec.Dir, resultFile), saved, 0o644)
}
