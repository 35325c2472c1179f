// Command jepsen runs the fault suite, which docs/internals/fault-suite.md describes.
// Start it from the module's root, through make.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// commands return their verdict, which is the last line of the output.
var commands = map[string]func(context.Context, *bench) (verdict string, passed bool, err error){
	"run":      runOnce,
	"campaign": runCampaign,
	"plants":   runPlants,
}

func main() {
	if len(os.Args) == 3 && os.Args[1] == insideCommand {
		if err := runInside(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(2)
		}
		return
	}
	verdict, passed, err := run(os.Args[1:])
	if err != nil {
		fmt.Println("ERROR", err)
		os.Exit(2)
	}
	fmt.Println(verdict)
	if !passed {
		os.Exit(1)
	}
}

func run(args []string) (verdict string, passed bool, err error) {
	if len(args) != 1 || commands[args[0]] == nil {
		return "", false, errors.New("usage: jepsen run|campaign|plants")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	chosen, err := readSettings(os.Getenv)
	if err != nil {
		return "", false, err
	}
	b, err := openBench(chosen)
	if err != nil {
		return "", false, err
	}
	defer b.close()
	return commands[args[0]](ctx, b)
}

func runOnce(ctx context.Context, b *bench) (string, bool, error) {
	spec := b.spec(b.seed, defaultLength)
	if err := b.supply(ctx, &spec); err != nil {
		return "", false, err
	}
	fmt.Println(repeatCommand(spec))
	result, err := b.launch(ctx, spec, os.Stdout)
	if err != nil {
		return "", false, err
	}
	fmt.Print(result.Details())
	fmt.Println("results in", spec.Dir)
	return result.String(), result.Passed(), nil
}
