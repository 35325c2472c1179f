package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
)

type traceEvent struct {
	Step, Message, Exchange, Queue, Note, User, Connection string
	Timestamp                                              int64
	To                                                     []string
	Count                                                  int
	RoutingKey                                             string `json:"routing_key"`
	MessageID                                              string `json:"message_id"`
	Consumer                                               string `json:"consumer_tag"`
}

func traceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace",
		Short: "Follow messages live, from publish to ack or drop",
		Long: `Print each step of the vhost's messages that match all the filters, on whichever node it happens, until interrupted.
A message has the same number in all its steps. Nothing is taken from a queue, and no body is shown.
It needs read access to the exchange amq.rabbitmq.trace.`,
		Example: "  warren trace --exchange shop --routing-key 'order.#'\n  warren trace --queue orders --header tenant=acme --json",
		Args:    cobra.NoArgs,
	}
	filters := pflag.NewFlagSet("", pflag.ContinueOnError)
	filters.String("exchange", "", "only messages published to this `exchange`")
	filters.String("routing-key", "", "only those published with a matching key; the `pattern` may have * and #")
	filters.String("queue", "", "only steps into, in and out of this `queue`")
	filters.String("message-id", "", "only messages with this `id`")
	filters.String("correlation-id", "", "only messages with this correlation `id`")
	cmd.Flags().AddFlagSet(filters)
	headers := cmd.Flags().StringArray("header", nil, "only messages with this header, as `NAME=VALUE`; may be repeated")
	count := cmd.Flags().Int("count", 0, "stop after so many steps")
	return Command(InVHost(cmd), func(c *Call) error {
		query := url.Values{"header": *headers}
		filters.VisitAll(func(f *pflag.Flag) {
			if f.Changed {
				query.Set(strings.ReplaceAll(f.Name, "-", "_"), f.Value.String())
			}
		})
		response, err := c.API.Open(c, http.MethodGet, client.Path("trace", c.VHost)+"?"+query.Encode(), nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		fmt.Fprintln(c.Stderr, output.Line(fmt.Sprintf("Tracing vhost %q. End it with Ctrl-C.", c.VHost)))
		err = c.printTrace(json.NewDecoder(response.Body), *count)
		if c.Err() != nil { // it is how a trace is meant to end
			return nil
		}
		return err
	})
}

func (c *Call) printTrace(lines *json.Decoder, count int) error {
	for printed := 0; count <= 0 || printed < count; printed++ {
		var line json.RawMessage
		var e traceEvent
		if err := lines.Decode(&line); err != nil {
			return &client.NetworkError{URL: c.API.URL.String(), Err: err}
		}
		err := json.Unmarshal(line, &e)
		switch {
		case err != nil:
		case e.Step == "end":
			err = codedError{errors.New("the node ended the trace: " + e.Note), exitUnavailable}
		case c.JSON:
			err = output.JSONLine(c.Stdout, line)
		default:
			at := time.UnixMilli(e.Timestamp).UTC().Format("15:04:05.000")
			_, err = fmt.Fprintln(c.Stdout, output.Line(fmt.Sprintf("%s  %-10s %-11s %s", at, orDash(e.Message), e.Step, e.describe())))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *traceEvent) describe() string {
	if e.Step == "missed" {
		return fmt.Sprintf("%d steps, which came faster than they could be read", e.Count)
	}
	var parts []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	routes := e.Step == "publish" || e.Step == "dead-letter" || e.Step == "release" || e.Step == "redrive"
	add(e.Message == "", "%d messages", e.Count)
	add(e.Step == "publish", "exchange=%s key=%s", cmp.Or(e.Exchange, defaultExchange), e.RoutingKey)
	add(e.Step == "publish" && e.MessageID != "", "id=%s", e.MessageID)
	add(e.Queue != "", "queue=%s", e.Queue)
	add(routes, "-> %s", cmp.Or(strings.Join(e.To, ", "), "no queue"))
	add(routes && e.Count > len(e.To), "and %d more", e.Count-len(e.To))
	add(e.Note != "", "(%s)", e.Note)
	add(e.Consumer != "", "consumer=%s", e.Consumer)
	add(e.User != "", "user=%s", e.User)
	add(e.Connection != "", "connection=%q", e.Connection)
	return strings.Join(parts, " ")
}
