package cli

import (
	"errors"
	"net/http"

	"github.com/spf13/cobra"
)

func setArgumentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set-arguments QUEUE [NAME=VALUE]...",
		Short: "Change some of a live queue's arguments",
		Long: `Change some of a queue's arguments. It keeps the others, its messages and its consumers.
Applications that declare it the old way keep working. A lower limit may drop messages at once; a TTL is for later ones.

` + valuesHelp,
		Example: `  warren set-arguments orders x-dead-letter-exchange=failed x-delivery-limit=5
  warren set-arguments orders --remove x-message-ttl`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}
	remove := cmd.Flags().StringArray("remove", nil, "the `name` of an argument to take away; may be repeated")
	dryRun := dryRunFlag(cmd)
	return Command(InVHost(cmd), func(c *Call) error {
		set := table{}
		for _, pair := range c.Args[1:] {
			if err := set.Set(pair); err != nil {
				return Usage(err)
			}
		}
		if len(set)+len(*remove) == 0 {
			return Usage(errors.New("give NAME=VALUE or --remove NAME"))
		}
		queue := c.object("queues", "queue", c.Args[0])
		change := map[string]any{"set": set, "remove": *remove}
		if *dryRun {
			return c.printForecast(queue.at("/arguments/dry-run"), change)
		}
		if err := c.change("changed the arguments of", http.MethodPut, queue.at("/arguments"), change); err != nil {
			return err
		}
		c.warnOfIdleSettings(queue)
		c.warnOfMissingExchanges(set, "x-dead-letter-exchange")
		return nil
	})
}
