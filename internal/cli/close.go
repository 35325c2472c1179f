package cli

import (
	"errors"
	"net/http"
	"net/url"
	"regexp"

	"github.com/spf13/cobra"
)

// channelNumber ends the name of a channel, which is what a list of consumers shows.
var channelNumber = regexp.MustCompile(` \(\d+\)$`)

func closeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "close CONNECTION",
		Short: "Close a client's connection, which requeues its unacked messages",
		Long: `Close a connection, on whichever node it is. Its unacked messages are requeued, and its exclusive queues are deleted.
'warren list connections' and 'warren queue' show the names. The name of one of its channels does too.`,
		Example:           `  warren close '10.0.0.7:51234 -> 10.0.0.2:5672' --reason 'stuck since 03:00'`,
		Args:              asInUse,
		ValidArgsFunction: Positions(Names("connections")),
	}
	reason := cmd.Flags().String("reason", "Closed by an operator", "the `text` that the client is told")
	return Command(Destructive(cmd), func(c *Call) error {
		if *reason == "" {
			return Usage(errors.New("--reason is empty"))
		}
		connection := global("connections", "connection", channelNumber.ReplaceAllString(c.Args[0], ""))
		if err := c.Confirm("Close %s, and delete its exclusive queues?", connection.name); err != nil {
			return err
		}
		return c.change("closed", http.MethodDelete, connection.at("?reason="+url.QueryEscape(*reason)), nil)
	})
}
