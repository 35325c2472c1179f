package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

type forecast struct {
	QueueCount   int `json:"queue_count"`
	Dropped      int
	DeadLettered int `json:"dead_lettered"`
	Queues       []queueForecast
}

type queueForecast struct {
	Name              string
	Messages, Dropped int
	DeadLettered      int    `json:"dead_lettered"`
	Before            string `json:"policy_before"`
	After             string `json:"policy_after"`
	Refuses           bool   `json:"refuses_publishes"`
	ExpiresAfter      int64  `json:"expires_after"`
}

func dryRunFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("dry-run", false, "only say which queues it takes, and how many messages it would drop")
}

// printForecast asks a route that ends in /dry-run.
func (c *Call) printForecast(route object, change any) error {
	var answer json.RawMessage
	var f forecast
	if err := c.request(http.MethodPost, route, change, &answer); err != nil {
		return err
	}
	if err := json.Unmarshal(answer, &f); err != nil {
		return err
	}
	var rows [][]string
	for _, q := range f.Queues {
		rows = append(rows, []string{
			q.Name, orDash(q.Before), orDash(q.After), strconv.Itoa(q.Messages), strconv.Itoa(q.Dropped), strconv.Itoa(q.DeadLettered), q.consequences(),
		})
	}
	if c.JSON || len(rows) > 0 {
		if err := c.Print(answer, []string{"QUEUE", "POLICY", "NEW POLICY", "MESSAGES", "DROPS", "DEAD-LETTERS", "ALSO"}, rows); err != nil || c.JSON {
			return err
		}
	}
	return c.Report("Dry run: it would change %s, drop %s and dead-letter %d. Nothing was changed.",
		english.Plural(f.QueueCount, "queue", ""), english.Plural(f.Dropped, "message", ""), f.DeadLettered)
}

func (q *queueForecast) consequences() string {
	var all []string
	if q.Refuses {
		all = append(all, "full, so it refuses publishes")
	}
	if q.ExpiresAfter > 0 {
		all = append(all, fmt.Sprintf("deleted with its messages once unused for %s", time.Duration(q.ExpiresAfter)*time.Millisecond))
	}
	return orDash(strings.Join(all, "; "))
}
