package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
)

// A shell waits for completions, so a silent node must not hold it up.
const completionTimeout = 5 * time.Second

// Names completes with the names in one of the API's lists.
func Names(list string) cobra.CompletionFunc {
	return names(func(*Call) string { return list })
}

// NamesInVHost is Names for a list that each vhost has.
func NamesInVHost(list string) cobra.CompletionFunc {
	return names(func(c *Call) string { return client.Path(list, c.VHost) })
}

func names(path func(*Call) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (found []string, _ cobra.ShellCompDirective) {
		call, err := newCall(cmd, args)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(call, completionTimeout)
		defer cancel()
		var objects []struct{ Name string }
		_ = call.API.Get(ctx, path(call)+"?columns=name&disable_stats=true", &objects) // a prompt is no place for errors
		for _, o := range objects {
			// Bash expands the words that it is offered, so a name could run a command.
			inert := o.Name == output.Line(o.Name) && !strings.ContainsAny(o.Name, "$`<>")
			if inert && o.Name != "" && strings.HasPrefix(o.Name, prefix) {
				found = append(found, o.Name)
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp
	}
}

// Positions completes each argument in its own way.
func Positions(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(args)](cmd, args, prefix)
	}
}

func choices(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // the command lacks the flag
	}
}
