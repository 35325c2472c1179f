package cli

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/output"
)

const tableBodyBytes = 80

// message is a message as the API shows it.
type message[Properties any] struct {
	Number          *uint64    `json:"number,omitempty"`
	Exchange        string     `json:"exchange"`
	RoutingKey      string     `json:"routing_key"`
	Redelivered     bool       `json:"redelivered"`
	Properties      Properties `json:"properties"`
	PayloadBytes    int        `json:"payload_bytes"`
	Payload         string     `json:"payload"`
	PayloadEncoding string     `json:"payload_encoding"`
}

func browseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "Show a queue's ready messages, and leave them as they are",
		Long: `Show a queue's ready messages, and leave them as they are.
DIED is the queue that a dead letter last died in, and why. Its whole history is in --json.`,
		Example: `  warren browse orders
  warren browse orders --offset 100 --count 5 --json`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}
	offset := cmd.Flags().Uint("offset", 0, "how many messages to pass over; in a stream, the offset to start at")
	count := cmd.Flags().UintP("count", "n", 20, "how many to show, up to 1000")
	truncate := cmd.Flags().Uint("truncate", 0, fmt.Sprintf("`bytes` to show of each body (default: %d, or all with --json)", tableBodyBytes))
	return Command(InVHost(cmd), func(c *Call) error {
		if !cmd.Flags().Changed("truncate") {
			*truncate = tableBodyBytes
			if c.JSON {
				*truncate = math.MaxInt32
			}
		}
		page := c.object("queues", "queue", c.Args[0]).at(fmt.Sprintf("/messages?offset=%d&count=%d&truncate=%d", *offset, *count, *truncate))
		if c.JSON {
			return c.printAnswer(page)
		}
		return printPage(c, page)
	})
}

func printPage(c *Call, o object) error {
	var page struct {
		Items   []message[map[string]any]
		Type    string
		Delayed int `json:"messages_delayed"`
		Ready   int `json:"messages_ready"`
		Unacked int `json:"messages_unacknowledged"`
	}
	if err := c.request(http.MethodGet, o, nil, &page); err != nil {
		return err
	}
	var rows [][]string
	for _, m := range page.Items {
		headers, _ := m.Properties["headers"].(map[string]any)
		death := takeDeath(headers)
		rows = append(rows, []string{
			cell(m.Number), cell(m.Exchange), cell(m.RoutingKey), cell(m.Redelivered),
			death, cell(headers), cell(m.PayloadBytes), m.preview(),
		})
	}
	header := []string{"NUMBER", "EXCHANGE", "KEY", "REDELIVERED", "DIED", "HEADERS", "BYTES", "BODY"}
	if page.Type == "stream" {
		header[0] = "OFFSET"
	}
	if err := output.Table(c.Stdout, header, rows); err != nil {
		return err
	}
	fmt.Fprintf(c.Stderr, "%d shown of %d ready; %d unacked; %d waiting for a retry\n", len(rows), page.Ready, page.Unacked, page.Delayed)
	return nil
}

// takeDeath sums up a dead letter's last death, and removes the headers of its history, which would fill several lines.
func takeDeath(headers map[string]any) string {
	queue, hasQueue := headers["x-last-death-queue"].(string)
	reason, hasReason := headers["x-last-death-reason"].(string)
	if !hasQueue || !hasReason {
		return "-"
	}
	maps.DeleteFunc(headers, func(name string, _ any) bool {
		return name == "x-death" || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
	})
	return queue + ":" + reason
}

// preview marks a body that was cut short.
func (m *message[_]) preview() string {
	body := m.Payload
	if m.PayloadEncoding == "base64" {
		decoded, _ := base64.StdEncoding.DecodeString(body) // the API encoded it
		body = string(decoded)
	}
	if len(body) < m.PayloadBytes {
		return body + "…"
	}
	return body
}
