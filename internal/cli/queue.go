package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/output"
)

const consumerColumns = "tag=consumer_tag prefetch=prefetch_count active unacked=messages_unacknowledged oldest=oldest_unacked_age acks/s=ack_rate"

func queueCommand() *cobra.Command {
	return Command(InVHost(&cobra.Command{
		Use:               "queue QUEUE",
		Short:             "Show why a queue grows: its rates, its publishers and its consumers",
		Example:           "  warren queue orders",
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}), func(c *Call) error {
		queue := c.object("queues", "queue", c.Args[0])
		if c.JSON {
			return c.printAnswer(queue)
		}
		var q map[string]any
		if err := c.request(http.MethodGet, queue, nil, &q); err != nil {
			return err
		}
		if err := output.Table(c.Stdout, nil, queueFacts(q)); err != nil {
			return err
		}
		if err := c.printSection(publisherHeader, publisherRows(q), "No message has come in the last five minutes."); err != nil {
			return err
		}
		header, fields := splitColumns(append(strings.Fields(consumerColumns), "connection=channel_details.connection_name"))
		return c.printSection(header, rowsOf(objectsIn(q, "consumer_details"), fields), "It has no consumer.")
	})
}

func (c *Call) printSection(header []string, rows [][]string, empty string) error {
	fmt.Fprintln(c.Stdout)
	if len(rows) == 0 {
		header, rows = nil, [][]string{{empty}}
	}
	return output.Table(c.Stdout, header, rows)
}

func queueFacts(q map[string]any) [][]string {
	show := func(field string) string { return fieldCell(field, lookUp(q, field)) }
	rate := func(counter string) string { return show("message_stats."+counter+"_details.rate") + "/s" }
	capacity, _ := json.Number(show("consumer_capacity")).Float64() // 0 where a broker has none
	return [][]string{
		{"Ready", show("messages_ready")},
		{"Oldest", show("oldest_message_age")},
		{"Unacked", show("messages_unacknowledged")},
		{"In", rate("publish")},
		{"Out", rate("deliver_get") + " delivered, " + rate("ack") + " acked, " + rate("redeliver") + " redelivered"},
		{"Consumers", fmt.Sprintf("%s, of which %.0f%% can take a message now", show("consumers"), 100*capacity)},
		{"Dropped", show("dropped")},
		{"Policy", show("policy")},
		{"Operator policy", show("operator_policy")},
		{"From policies", show("effective_policy_definition")},
		{"Arguments", show("arguments")},
	}
}

var publisherHeader = []string{"PUBLISHER", "FROM", "CLIENT", "EXCHANGE", "IN/S", "MESSAGES", "CONNECTION"}

func publisherRows(q map[string]any) (rows [][]string) {
	for _, p := range objectsIn(q, "publishers") {
		text := func(field string) string {
			value, _ := p[field].(string)
			return value
		}
		who := cmp.Or(text("user"), "(others)")
		if queue := text("dead_letters_of"); queue != "" {
			who = "(dead letters of " + queue + ")"
		}
		rows = append(rows, []string{
			who, orDash(text("peer_host")), orDash(text("client")), cmp.Or(text("exchange"), defaultExchange), cell(p["rate"]), cell(p["messages"]), orDash(text("connection")),
		})
	}
	return rows
}

func objectsIn(parent map[string]any, field string) (objects []map[string]any) {
	list, _ := parent[field].([]any)
	for _, element := range list {
		if object, isObject := element.(map[string]any); isObject {
			objects = append(objects, object)
		}
	}
	return objects
}

// ageCell shows milliseconds as a span.
func ageCell(value any) string {
	millis, err := strconv.ParseInt(cell(value), 10, 64)
	if err != nil {
		return "-"
	}
	return (time.Duration(millis) * time.Millisecond).Truncate(time.Second).String()
}
