package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
)

func bindCommand() *cobra.Command {
	return bindingCommand(&cobra.Command{
		Use:   "bind SOURCE DESTINATION [KEY]",
		Short: "Bind a queue, or an exchange, to an exchange",
		Example: `  warren bind events orders 'order.#'
  warren bind documents reports --arg x-match=all --arg format=pdf
  warren bind events audit '#' --to-exchange`,
	}, func(c *Call, between object, arguments table) error {
		if err := c.change("made the", http.MethodPost, between, map[string]any{"routing_key": c.optional(2), "arguments": arguments}); err != nil {
			return err
		}
		c.warnOfIdleWildcards(c.Args[0], c.optional(2))
		return nil
	})
}

func unbindCommand() *cobra.Command {
	return bindingCommand(&cobra.Command{
		Use:     "unbind SOURCE DESTINATION [KEY]",
		Short:   "Remove the binding with this key and these arguments",
		Example: `  warren unbind events orders 'order.#'`,
	}, unbind)
}

func bindingCommand(cmd *cobra.Command, run func(c *Call, between object, arguments table) error) *cobra.Command {
	toExchange := cmd.Flags().Bool("to-exchange", false, "the destination is an exchange")
	arguments := tableFlag(cmd, "arg", "", "an argument of the binding")
	kind := func() string {
		if *toExchange {
			return "exchange"
		}
		return "queue"
	}
	cmd.Args = asInUse
	cmd.ValidArgsFunction = Positions(NamesInVHost("exchanges"), names(func(c *Call) string { return client.Path(kind()+"s", c.VHost) }))
	return Command(InVHost(cmd), func(c *Call) error {
		return run(c, object{
			client.Path("bindings", c.VHost, "e", c.Args[0], kind()[:1], c.Args[1]),
			fmt.Sprintf("binding from exchange %q to %s %q with the key %q in vhost %q", c.Args[0], kind(), c.Args[1], c.optional(2), c.VHost),
		}, arguments)
	})
}

// unbind looks the binding up, because its path holds a hash of its arguments.
func unbind(c *Call, between object, arguments table) error {
	var bindings []struct {
		RoutingKey    string `json:"routing_key"`
		PropertiesKey string `json:"properties_key"`
		Arguments     table
	}
	if err := c.request(http.MethodGet, between, nil, &bindings); err != nil {
		return err
	}
	var others string
	for _, b := range bindings {
		if b.RoutingKey != c.optional(2) {
			continue
		}
		if sameTable(b.Arguments, arguments) {
			return c.change("removed the", http.MethodDelete, between.at("/"+client.Path(b.PropertiesKey)), nil)
		}
		others = " has these arguments; one has " + cell(b.Arguments)
	}
	return codedError{fmt.Errorf("no %s%s", between.name, others), exitNotFound}
}

// sameTable ignores the order and spacing of nested JSON.
func sameTable(a, b table) bool {
	tree := func(t table) (tree any) {
		encoded, _ := json.Marshal(t) // it came from JSON
		decoder := json.NewDecoder(bytes.NewReader(encoded))
		decoder.UseNumber()
		_ = decoder.Decode(&tree)
		return tree
	}
	return reflect.DeepEqual(tree(a), tree(b))
}
