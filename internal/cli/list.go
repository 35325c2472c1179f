package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
)

// listing is one of the API's lists.
type listing struct {
	name    string
	inVHost string // its path in one vhost, which %s stands for; empty if it has none
	columns string // each is a field, or HEADING=field; a dot leads into an object
}

var (
	userListing            = listing{"users", "", "name tags"}
	vhostListing           = listing{"vhosts", "", "name messages default_queue_type tags description"}
	permissionListing      = listing{"permissions", "vhosts/%s/permissions", "vhost user configure write read"}
	topicPermissionListing = listing{"topic-permissions", "vhosts/%s/topic-permissions", "vhost user exchange write read"}
	policyListing          = listing{"policies", "policies/%s", "vhost name pattern apply-to priority definition"}

	listings = []listing{
		{"queues", "queues/%s", "vhost name type durable ready=messages_ready unacked=messages_unacknowledged delayed=messages_delayed consumers dead=messages_dlx dropped " +
			"in/s=message_stats.publish_details.rate out/s=message_stats.deliver_get_details.rate oldest=oldest_message_age policy operator_policy arguments"},
		{"exchanges", "exchanges/%s", "vhost name type durable auto_delete internal delayed=messages_delayed dropped policy arguments"},
		{"bindings", "bindings/%s", "vhost source destination type=destination_type key=routing_key arguments"},
		{"consumers", "consumers/%s", "vhost=queue.vhost queue=queue.name " + consumerColumns + " channel=channel_details.name offset"},
		{"connections", "vhosts/%s/connections", "vhost name user node state channels client=user_provided_name"},
		{"channels", "vhosts/%s/channels", "vhost name user consumers=consumer_count prefetch=prefetch_count unacked=messages_unacknowledged confirm"},
		userListing, vhostListing, permissionListing, topicPermissionListing, policyListing,
		{"operator-policies", "operator-policies/%s", policyListing.columns},
	}
)

func listCommand() *cobra.Command {
	commands := []*cobra.Command{listDeadLettersCommand()}
	for _, l := range listings {
		commands = append(commands, l.command("list", l.name))
	}
	group := Group("list", "List queues, exchanges, bindings, connections and more", commands...)
	group.Example = `  warren list queues
  warren list bindings --vhost shop
  warren list connections --all-vhosts --json`
	return group
}

func (l listing) command(parent, name string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     name,
		Short:   "List " + strings.ReplaceAll(l.name, "-", " "),
		Example: fmt.Sprintf("  warren %s %s\n  warren %[1]s %[2]s --json", parent, name),
		Args:    asInUse,
	}
	everywhere := l.inVHost == ""
	if !everywhere {
		InVHost(cmd).Flags().BoolVarP(&everywhere, "all-vhosts", "A", false, "list those of every vhost")
		cmd.MarkFlagsMutuallyExclusive("vhost", "all-vhosts")
	}
	return Command(cmd, func(c *Call) error {
		list, columns := object{l.name, "list of " + l.name}, strings.Fields(l.columns)
		if !everywhere {
			list, columns = object{fmt.Sprintf(l.inVHost, client.Path(c.VHost)), fmt.Sprintf("vhost %q", c.VHost)}, columns[1:]
		}
		if l.name == userListing.name && c.JSON {
			list = list.at("?columns=name,tags,limits") // not the password hashes
		}
		if c.JSON {
			return c.printAnswer(list)
		}
		return c.printList(list, columns)
	})
}

// printAnswer prints the API's own JSON.
func (c *Call) printAnswer(o object) error {
	var answer json.RawMessage
	if err := c.request(http.MethodGet, o, nil, &answer); err != nil {
		return err
	}
	return output.JSON(c.Stdout, answer)
}

func (c *Call) printList(list object, columns []string) error {
	header, fields := splitColumns(columns)
	var items []map[string]any
	if err := c.request(http.MethodGet, list.at("?columns="+url.QueryEscape(strings.Join(fields, ","))), nil, &items); err != nil {
		return err
	}
	return output.Table(c.Stdout, header, rowsOf(items, fields))
}

func splitColumns(columns []string) (header, fields []string) {
	header, fields = slices.Clone(columns), slices.Clone(columns)
	for i, column := range columns {
		heading, field, renamed := strings.Cut(column, "=")
		header[i] = strings.ToUpper(heading)
		if renamed {
			fields[i] = field
		}
	}
	return header, fields
}

func rowsOf(items []map[string]any, fields []string) [][]string {
	rows := make([][]string, len(items))
	for i, item := range items {
		for _, field := range fields {
			rows[i] = append(rows[i], fieldCell(field, lookUp(item, field)))
		}
	}
	return rows
}

func fieldCell(field string, value any) string {
	switch {
	case field == "dropped":
		return dropsCell(value)
	case strings.HasSuffix(field, "_age"):
		return ageCell(value)
	default:
		return cell(value)
	}
}

func lookUp(value any, field string) any {
	for name := range strings.SplitSeq(field, ".") {
		fields, _ := value.(map[string]any)
		value = fields[name]
	}
	return value
}

// cell is never blank, so that columns can be counted.
func cell(value any) string {
	if text, isText := value.(string); isText && text != "" {
		return text
	}
	var encoded strings.Builder
	_ = output.JSONLine(&encoded, value) // it came from JSON
	switch text := strings.TrimSpace(encoded.String()); text {
	case "null", "{}", "[]":
		return "-"
	default:
		return text
	}
}
