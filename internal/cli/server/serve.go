package server

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/node"
	"github.com/warren-broker/warren/internal/node/config"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node",
		Long: `Run one node. With no settings it is a durable single node on loopback, with the login guest/guest.

Each flag is also a variable (--data-dir is WARREN_DATA_DIR) and a key in the --config file.
A flag beats a variable, which beats the file. Secrets have no flags: use
WARREN_CLUSTER_SECRET and WARREN_DEFAULT_PASSWORD, or the flags that name their files.`,
		Example: `  warren serve
  WARREN_DEFAULT_PASSWORD=... warren serve --default-user admin --amqp-addr 0.0.0.0:5672
  warren serve --cluster-secret-file secret --expect 3 --join mq1:25673,mq2:25673,mq3:25673`,
		Args: cobra.NoArgs,
	}
	flags := config.AddFlags(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := flags.Load(os.Environ())
		if err != nil {
			return err
		}
		return node.Run(cmd.Context(), settings, settings.NewLogger(cmd.ErrOrStderr()))
	}
	return cmd
}
