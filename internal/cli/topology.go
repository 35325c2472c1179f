package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

var exchangeTypes = []string{"direct", "fanout", "topic", "headers", "x-consistent-hash", "x-delayed-message", "x-local-random", "x-message-deduplication"}

func declareCommand() *cobra.Command {
	return Group("declare", "Declare a queue or an exchange", declareQueueCommand(), declareExchangeCommand())
}

func declareQueueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue QUEUE",
		Short: "Declare a queue, or check that an equal one exists",
		Example: `  warren declare queue orders
  warren declare queue jobs --type quorum --arg x-max-length=10000 --arg x-dead-letter-exchange=failed
  warren declare queue history --type stream --arg x-max-age=7D`,
		Args: asInUse,
	}
	kind := cmd.Flags().String("type", "", "x-queue-type, which applications must then declare too (default: the vhost's)")
	completeFlag(cmd, "type", choices("classic", "quorum", "stream"))
	arguments, declaration := declarationFlags(cmd)
	return Command(InVHost(cmd), func(c *Call) error {
		if *kind != "" {
			if err := arguments.Set("x-queue-type=" + *kind); err != nil {
				return Usage(err)
			}
		}
		queue := c.object("queues", "queue", c.Args[0])
		if err := c.put("declared", queue, declaration); err != nil {
			return err
		}
		c.warnOfIdleSettings(queue)
		c.warnOfMissingExchanges(arguments, "x-dead-letter-exchange")
		return nil
	})
}

func declareExchangeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exchange NAME",
		Short: "Declare an exchange, or check that an equal one exists",
		Example: `  warren declare exchange events --type topic
  warren declare exchange orders --arg alternate-exchange=unrouted
  warren declare exchange later --type x-delayed-message --arg x-delayed-type=topic`,
		Args: asInUse,
	}
	kind := cmd.Flags().String("type", "direct", "how it routes: "+strings.Join(exchangeTypes, ", "))
	internal := cmd.Flags().Bool("internal", false, "take messages only from other exchanges")
	completeFlag(cmd, "type", choices(exchangeTypes...))
	arguments, declaration := declarationFlags(cmd)
	return Command(InVHost(cmd), func(c *Call) error {
		declaration["type"], declaration["internal"] = kind, internal
		exchange := c.object("exchanges", "exchange", c.Args[0])
		if err := c.put("declared", exchange, declaration); err != nil {
			return err
		}
		c.warnOfIdleSettings(exchange)
		c.warnOfMissingExchanges(arguments, "alternate-exchange")
		return nil
	})
}

// declarationFlags gives a request's body, which points to the flags' values.
func declarationFlags(cmd *cobra.Command) (arguments table, declaration map[string]any) {
	arguments = tableFlag(cmd, "arg", "", "an argument")
	return arguments, map[string]any{
		"arguments":   arguments,
		"durable":     cmd.Flags().Bool("durable", true, "outlive a restart of the whole cluster"),
		"auto_delete": cmd.Flags().Bool("auto-delete", false, "delete it when it falls out of use"),
	}
}

func deleteCommand() *cobra.Command {
	return Group("delete", "Delete a queue or an exchange", deleteQueueCommand(), deleteExchangeCommand())
}

func deleteQueueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queue QUEUE",
		Short: "Delete a queue with its messages",
		Example: `  warren delete queue orders
  warren delete queue orders --if-empty --yes`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}
	ifEmpty := cmd.Flags().Bool("if-empty", false, "refuse if it has messages")
	ifUnused := cmd.Flags().Bool("if-unused", false, "refuse if it has consumers")
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		guards := fmt.Sprintf("?if-empty=%t&if-unused=%t", *ifEmpty, *ifUnused)
		return c.remove(c.object("queues", "queue", c.Args[0]).at(guards), ", with its messages")
	})
}

func deleteExchangeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "exchange NAME",
		Short:             "Delete an exchange with its bindings",
		Example:           `  warren delete exchange events --if-unused`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("exchanges")),
	}
	ifUnused := cmd.Flags().Bool("if-unused", false, "refuse if it has bindings")
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		return c.remove(c.object("exchanges", "exchange", c.Args[0]).at(fmt.Sprint("?if-unused=", *ifUnused)), ", with its bindings and any delayed messages")
	})
}
