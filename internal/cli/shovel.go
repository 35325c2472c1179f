package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

var shovelListing = listing{"shovels", "shovels/%s", "vhost name state node forwarded rate backlog last_error"}

func shovelCommand() *cobra.Command {
	const example = `  warren shovel set retry src-uri=amqp:// src-queue=failed dest-uri=amqp:// dest-queue=jobs src-delete-after=queue-length
  warren shovel set pull src-uri=amqp://user:secret@old.example.com src-queue=jobs dest-uri=amqp:// dest-queue=jobs`
	return plural("shovels", Group("shovel", "Move messages between queues and brokers",
		setParameterCommand(links.ShovelComponent, "shovel", example), shovelListing.command("shovel", "list"),
		restartShovelCommand(), deleteParameterCommand(links.ShovelComponent, "shovel", "shovel")))
}

func restartShovelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "restart NAME",
		Short:             "Reconnect a shovel",
		Example:           `  warren shovel restart pull`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("shovels")),
	}
	return Command(InVHost(cmd), func(c *Call) error {
		shovel := object{client.Path("shovels", "vhost", c.VHost, c.Args[0], "restart"), fmt.Sprintf("shovel %q in vhost %q", c.Args[0], c.VHost)}
		return c.change("restarted", http.MethodDelete, shovel, nil)
	})
}
