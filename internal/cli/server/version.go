package server

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/node"
	"github.com/warren-broker/warren/internal/node/version"
)

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, the commit and the format versions",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			build, out := version.Current(), cmd.OutOrStdout()
			fmt.Fprintln(out, "warren", build.Version)
			fmt.Fprintln(out, "commit:", build.Commit)
			fmt.Fprintln(out, "built with:", runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
			for what, number := range node.Formats() {
				fmt.Fprintf(out, "%s: %d\n", what, number)
			}
		},
	}
}
