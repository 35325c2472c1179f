package server

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli"
	"github.com/warren-broker/warren/internal/cli/output"
	"github.com/warren-broker/warren/internal/node/config"
)

func newConfigCommand() *cobra.Command {
	return cli.Group("config", "Work with files of settings", &cobra.Command{
		Use:     "convert FILE",
		Short:   "Translate a rabbitmq.conf into Warren's settings",
		Long:    "Print a rabbitmq.conf as Warren's TOML. Each line that cannot be carried over is reported on standard error, with the reason.",
		Example: "  warren config convert /etc/rabbitmq/rabbitmq.conf > warren.toml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			converted, err := config.Convert(args[0])
			if err != nil {
				return err
			}
			for _, note := range converted.Notes {
				fmt.Fprintln(cmd.ErrOrStderr(), output.Line(note))
			}
			_, err = cmd.OutOrStdout().Write(converted.TOML)
			return err
		},
	})
}
