package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
)

var linkBufferListing = listing{"link-buffers", "link-buffers/%s", "vhost id kind name queue uri messages last_error"}

func linkBufferCommand() *cobra.Command {
	list := linkBufferListing.command("link buffer", "list")
	list.Short = "List the buffers that removed links and shovels have left"
	return Group("buffer", "List and discard the backlogs of removed links and shovels", list, discardBufferCommand())
}

func discardBufferCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "discard ID MESSAGES",
		Short:   "Delete such a buffer, if it holds at most that many messages",
		Example: `  warren link buffer discard 5f0c21aa 1200`,
		Args:    asInUse,
	}
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		messages, err := strconv.ParseUint(c.Args[1], 10, 64)
		if err != nil {
			return Usage(errors.New(`MESSAGES must be the count that "warren link buffer list" shows`))
		}
		buffer := object{client.Path("link-buffers", c.VHost, c.Args[0]), fmt.Sprintf("buffer %q in vhost %q", c.Args[0], c.VHost)}
		if err := c.Confirm("Delete %s, with %d messages?", buffer.name, messages); err != nil {
			return err
		}
		return c.change("ordered the deletion of", http.MethodDelete, buffer.at(fmt.Sprint("?messages=", messages)), nil)
	})
}
