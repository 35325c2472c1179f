package cli

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
)

var (
	mqttSessionListing = listing{"mqtt/sessions", "mqtt/sessions/%s",
		"vhost client=client_id user connected node subscriptions ready=messages_ready in-flight=messages_in_flight expiry=expiry_seconds will=has_will"}
	retainedListing = listing{"mqtt/retained", "mqtt/retained/%s", "vhost topic qos bytes=payload_bytes"}
)

func mqttCommand() *cobra.Command {
	sessions, retained := mqttSessionListing.command("mqtt", "sessions"), retainedListing.command("mqtt", "retained")
	sessions.Short, retained.Short = "List MQTT sessions, connected or not", "List retained messages"
	group := Group("mqtt", "List and clear MQTT sessions and retained messages",
		sessions, subscriptionsCommand(), clearSessionCommand(), retained, clearRetainedCommand())
	group.Example = `  warren mqtt sessions
  warren mqtt clear-retained 'sensors/#'`
	return group
}

func (c *Call) mqttSession() object {
	return object{client.Path("mqtt", "sessions", c.VHost, c.Args[0]), fmt.Sprintf("MQTT session %q in vhost %q", c.Args[0], c.VHost)}
}

func subscriptionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "subscriptions CLIENT-ID",
		Short:             "List a session's subscriptions",
		Example:           "  warren mqtt subscriptions pump-7",
		Args:              asInUse,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	return Command(InVHost(cmd), func(c *Call) error {
		var session struct{ Filters []map[string]any }
		if err := c.request(http.MethodGet, c.mqttSession(), nil, &session); err != nil {
			return err
		}
		var rows [][]string
		for _, f := range session.Filters {
			rows = append(rows, []string{cell(f["filter"]), cell(f["qos"]), cell(f["no_local"]), cell(f["retain_as_published"])})
		}
		return c.Print(session.Filters, []string{"FILTER", "QOS", "NO_LOCAL", "RETAIN_AS_PUBLISHED"}, rows)
	})
}

func clearSessionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "clear-session CLIENT-ID",
		Short:             "Disconnect a client, and drop its subscriptions and messages",
		Example:           "  warren mqtt clear-session pump-7",
		Args:              asInUse,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		return c.remove(c.mqttSession(), ", with its subscriptions and messages")
	})
}

func clearRetainedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clear-retained FILTER",
		Short: "Drop the retained messages that a topic filter matches",
		Example: `  warren mqtt clear-retained sensors/7/state
  warren mqtt clear-retained 'sensors/#'`,
		Args:              asInUse,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	return Command(Destructive(InVHost(cmd)), func(c *Call) error {
		vhost := object{client.Path("mqtt", "retained", c.VHost), fmt.Sprintf("vhost %q", c.VHost)}
		if err := c.Confirm("Drop the retained messages that match %q in %s?", c.Args[0], vhost.name); err != nil {
			return err
		}
		var answer struct{ Cleared int }
		if err := c.request(http.MethodDelete, vhost.at("?filter="+url.QueryEscape(c.Args[0])), nil, &answer); err != nil {
			return err
		}
		return c.Report("cleared %s from %s", english.Plural(answer.Cleared, "retained message", ""), vhost.name)
	})
}
