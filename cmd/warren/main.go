// Warren is a replicated message broker for AMQP 0-9-1 clients.
//
// This package holds the flags and subcommands, and may import anything under internal.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "warren",
		Short: "A replicated message broker for AMQP 0-9-1 clients",
	}
	root.AddCommand(
		newServeCommand(),
		newDevCommand(),
		newRestoreCommand(),
		newRecoverCommand(),
		newCheckCommand(),
		newHealthCommand(),
		newIdleCommand(),
		newPrepareReplicasCommand(),
		newRoundTripCommand(),
		newVersionCommand(),
	)
	cli.AddCommands(root)
	return root
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Execute(ctx, newRootCommand()))
}
