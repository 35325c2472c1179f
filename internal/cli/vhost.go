package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func vhostCommand() *cobra.Command {
	return plural("vhosts", Group("vhost", "List, add, limit and delete virtual hosts",
		vhostListing.command("vhost", "list"), addVHostCommand(), deleteVHostCommand(),
		limitedVHosts.listCommand(), limitedVHosts.setCommand(), limitedVHosts.clearCommand()))
}

func addVHostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add VHOST",
		Short:   "Add a virtual host, or change the given settings of one",
		Example: `  warren vhost add shop --description 'The web shop' --default-queue-type quorum`,
		Args:    asInUse,
	}
	settings := pflag.NewFlagSet("", pflag.ContinueOnError)
	settings.String("description", "", "what it is for")
	settings.String("tags", "", "`tags`, with commas between")
	settings.String("default-queue-type", "", "`type` of queues that are declared without one")
	settings.Bool("protected-from-deletion", false, "refuse to delete it, until this is set to false")
	settings.Bool("tracing", false, "copy each publish and delivery to the exchange amq.rabbitmq.trace, until this is set to false")
	cmd.Flags().AddFlagSet(settings)
	return Command(cmd, func(c *Call) error {
		given := map[string]string{}
		settings.VisitAll(func(f *pflag.Flag) {
			if f.Changed {
				given[strings.ReplaceAll(f.Name, "-", "_")] = f.Value.String()
			}
		})
		return c.change("declared", http.MethodPut, global("vhosts", "vhost", c.Args[0]), given)
	})
}

func deleteVHostCommand() *cobra.Command {
	return Command(Destructive(&cobra.Command{
		Use:               "delete VHOST",
		Short:             "Delete a virtual host with all that is in it",
		Example:           `  warren vhost delete shop`,
		Args:              asInUse,
		ValidArgsFunction: Positions(Names("vhosts")),
	}), func(c *Call) error {
		return c.remove(global("vhosts", "vhost", c.Args[0]), ", with all its queues and messages")
	})
}
