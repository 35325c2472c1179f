package cli

import (
	"net/http"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

func purgeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge QUEUE",
		Short: "Drop a queue's ready messages, and those that wait for a retry",
		Example: `  warren purge orders
  warren purge orders --dead-letters`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}
	deadLetters := deadLettersFlag(cmd, "drop")
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		queue := c.object("queues", "queue", c.Args[0])
		if *deadLetters {
			return purgeDeadLetters(c, queue)
		}
		if err := c.Confirm("Drop the waiting messages of %s?", queue.name); err != nil {
			return err
		}
		return c.change("purged", http.MethodDelete, queue.at("/contents"), nil)
	})
}

func purgeDeadLetters(c *Call, queue object) error {
	if err := c.Confirm("Drop the dead letters that wait in %s?", queue.name); err != nil {
		return err
	}
	var answer struct{ Purged int }
	if err := c.request(http.MethodDelete, queue.at("/dead-letters"), nil, &answer); err != nil {
		return err
	}
	return c.Report("purged %s from %s", english.Plural(answer.Purged, "dead letter", ""), queue.name)
}
