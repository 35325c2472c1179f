package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

func (c *Call) parameter(component, kind, name string) object {
	return object{client.Path("parameters", component, c.VHost, name), fmt.Sprintf("%s %q in vhost %q", kind, name, c.VHost)}
}

func (c *Call) putParameter(component, name string, value any) error {
	return c.request(http.MethodPut, object{c.parameter(component, "", name).path, fmt.Sprintf("vhost %q", c.VHost)}, map[string]any{"value": value}, nil)
}

func tableOf(pairs []string) (table, error) {
	values := table{}
	for _, pair := range pairs {
		if err := values.Set(pair); err != nil {
			return nil, Usage(errors.New(withoutLogins(err.Error())))
		}
	}
	listURIs(values)
	return values, nil
}

// splitURIs cuts only before a scheme, since a password may hold a comma.
func splitURIs(text string) []string {
	return strings.Split(regexp.MustCompile(`(?i)[,\s]+(amqps?://)`).ReplaceAllString(strings.TrimSpace(text), "\n$1"), "\n")
}

// listURIs turns URIs with commas between them into the lists that the API takes.
func listURIs(values table) {
	for _, key := range []string{"uri", "src-uri", "dest-uri"} {
		var text string
		if raw, _ := values[key].(json.RawMessage); json.Unmarshal(raw, &text) != nil {
			continue
		}
		if uris := splitURIs(text); len(uris) > 1 {
			values[key] = uris
		}
	}
}

func withoutLogins(text string) string {
	return regexp.MustCompile(`(?i)(amqps?://)[^"]*@`).ReplaceAllString(text, "$1")
}

func listParametersCommand(component, kinds, parent string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List " + kinds,
		Long:    "List " + kinds + ". The table leaves logins out of URIs; --json has them.",
		Example: "  warren " + parent + " list",
		Args:    asInUse,
	}
	return Command(InVHost(cmd), func(c *Call) error {
		var parameters []map[string]any
		if err := c.request(http.MethodGet, object{client.Path("parameters", component, c.VHost), fmt.Sprintf("vhost %q", c.VHost)}, nil, &parameters); err != nil {
			return err
		}
		var rows [][]string
		for _, p := range parameters {
			rows = append(rows, []string{cell(p["name"]), withoutLogins(cell(p["value"]))})
		}
		return c.Print(parameters, []string{"NAME", "VALUE"}, rows)
	})
}

func setParameterCommand(component, kind, example string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set NAME KEY=VALUE...",
		Short:   "Add or replace the " + kind + " of a name",
		Long:    "Add or replace the " + kind + " of a name. The keys are RabbitMQ's.\n\n" + valuesHelp,
		Example: example,
		Args:    asInUse,
	}
	return Command(InVHost(cmd), func(c *Call) error {
		value, err := tableOf(c.Args[1:])
		if err != nil {
			return err
		}
		return c.put("set", c.parameter(component, kind, c.Args[0]), map[string]any{"value": value})
	})
}

func setUpstreamSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set NAME UPSTREAM...",
		Short:   "Add or replace a set of upstreams",
		Example: `  warren link upstream-set set europe paris oslo`,
		Args:    asInUse,
	}
	return Command(InVHost(cmd), func(c *Call) error {
		var members []setMember
		for _, upstream := range c.Args[1:] {
			members = append(members, setMember{"upstream": upstream})
		}
		return c.put("set", c.parameter(links.SetComponent, "upstream set", c.Args[0]), map[string]any{"value": members})
	})
}

func deleteParameterCommand(component, kind, parent string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete the " + kind + " of a name",
		Example: "  warren " + parent + " delete old",
		Args:    asInUse,
	}
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		return c.remove(c.parameter(component, kind, c.Args[0]), "")
	})
}
