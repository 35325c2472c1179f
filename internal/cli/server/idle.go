package server

import (
	"fmt"

	"github.com/spf13/cobra"
)

// newIdleCommand keeps a pod of the chart open for the commands that need a stopped node. The image has no sleep.
func newIdleCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "idle",
		Short:  "Do nothing until stopped",
		Args:   cobra.NoArgs,
		Hidden: true,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintln(cmd.ErrOrStderr(), "no node runs here while the chart's value offline is true")
			<-cmd.Context().Done()
		},
	}
}
