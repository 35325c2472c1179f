package cli

import "github.com/spf13/cobra"

// AddCommands adds this package's commands to the root.
func AddCommands(root *cobra.Command) {
	root.AddCommand(benchCommand())
}
