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
	Death           string     `json:"death,omitempty"`
	WaitingFor      string     `json:"waiting_for,omitempty"`
}

func browseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "browse QUEUE",
		Short: "Show a queue's ready messages, and leave them as they are",
		Long: `Show a queue's ready messages, and leave them as they are.
DIED is the queue that a dead letter last died in, and why. Its whole history is in --json.`,
		Example: `  warren browse orders
  warren browse orders --dead-letters
  warren browse orders --offset 100 --count 5 --json`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}
	offset := cmd.Flags().Uint("offset", 0, "how many messages to pass over; in a stream, the offset to start at")
	count := cmd.Flags().UintP("count", "n", 20, "how many to show, up to 1000")
	truncate := cmd.Flags().Uint("truncate", 0, fmt.Sprintf("`bytes` to show of each body (default: %d, or all with --json)", tableBodyBytes))
	deadLetters := deadLettersFlag(cmd, "show")
	return Command(InVHost(cmd), func(c *Call) error {
		if !cmd.Flags().Changed("truncate") {
			*truncate = tableBodyBytes
			if c.JSON {
				*truncate = math.MaxInt32
			}
		}
		list := "messages"
		if *deadLetters {
			list = "dead-letters"
		}
		page := c.object("queues", "queue", c.Args[0]).at(fmt.Sprintf("/%s?offset=%d&count=%d&truncate=%d", list, *offset, *count, *truncate))
		if c.JSON {
			return c.printAnswer(page)
		}
		return printPage(c, page, *deadLetters)
	})
}

func printPage(c *Call, o object, deadLetters bool) error {
	var page struct {
		Items   []message[map[string]any]
		Type    string
		Delayed int `json:"messages_delayed"`
		Dead    int `json:"messages_dlx"`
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
		if deadLetters {
			death = m.Death
		}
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
	if deadLetters {
		fmt.Fprintf(c.Stderr, "%d shown of %d waiting dead letters\n", len(rows), page.Dead)
		if len(page.Items) > 0 {
			fmt.Fprintln(c.Stderr, output.Line(page.Items[0].WaitingFor))
		}
		return nil
	}
	fmt.Fprintf(c.Stderr, "%d shown of %d ready; %d unacked; %d waiting for a retry\n", len(rows), page.Ready, page.Unacked, page.Delayed)
	if page.Dead > 0 {
		fmt.Fprintf(c.Stderr, "dead letters wait too: --dead-letters shows all %d\n", page.Dead)
	}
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
