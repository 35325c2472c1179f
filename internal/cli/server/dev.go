package server

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/dev"
)

func newDevCommand() *cobra.Command {
	var options dev.Options
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a local cluster in one terminal",
		Long:  "Run a cluster on loopback, with the login guest/guest. Each node is a process that you can kill, to watch a failover.",
		Example: `  warren dev --nodes 3
  warren dev --sites 2 --nodes 1
  warren dev --nodes 5 --data-dir five --port-offset 100`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			binary, err := os.Executable()
			if err != nil {
				return err
			}
			options.Binary, options.Output = binary, cmd.OutOrStdout()
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP) // the terminal was closed
			defer stop()
			return dev.Run(ctx, options)
		},
	}
	cmd.Flags().IntVar(&options.Nodes, "nodes", 3, "Number of nodes: 1, 3 or 5")
	cmd.Flags().IntVar(&options.Sites, "sites", 1, "Number of clusters: 1, or 2 that federate amq.topic from each other")
	cmd.Flags().StringVar(&options.DataDir, "data-dir", "./warren-dev", "Folder for the data of all nodes, kept between runs")
	cmd.Flags().IntVar(&options.PortOffset, "port-offset", 0, "Number to add to every port")
	cmd.Flags().BoolVar(&options.Protocols, "protocols", false, "Also serve MQTT, STOMP and WebSocket")
	return cmd
}
