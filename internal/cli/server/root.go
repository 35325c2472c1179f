// Package server holds the subcommands that run a node or work on its data folder,
// and puts them under one root with the client commands of package cli.
//
// It reaches the cluster only through internal/node.
package server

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
		newConfigCommand(),
		newVersionCommand(),
	)
	cli.AddCommands(root)
	return root
}

// Main runs the process's command line, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	return cli.Execute(ctx, newRootCommand())
}
