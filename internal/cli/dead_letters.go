package cli

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// waitingDeadLetters are those of one queue.
type waitingDeadLetters struct {
	VHost  string `json:"vhost"`
	Queue  string `json:"name"`
	Count  int64  `json:"messages_dlx"`
	Bytes  int64  `json:"message_bytes_dlx"`
	Reason string `json:"dead_letters_waiting_for"`
}

func listDeadLettersCommand() *cobra.Command {
	cmd := InVHost(&cobra.Command{
		Use:     "dead-letters",
		Short:   "List the queues in which dead letters wait, and what for",
		Example: "  warren list dead-letters --all-vhosts",
		Args:    asInUse,
	})
	everywhere := cmd.Flags().BoolP("all-vhosts", "A", false, "list those of every vhost")
	cmd.MarkFlagsMutuallyExclusive("vhost", "all-vhosts")
	return Command(cmd, func(c *Call) error {
		list := global("queues", "vhost", c.VHost)
		if *everywhere {
			list = object{"queues", "list of queues"}
		}
		var queues []waitingDeadLetters
		if err := c.request(http.MethodGet, list.at("?columns=vhost,name,messages_dlx,message_bytes_dlx,dead_letters_waiting_for"), nil, &queues); err != nil {
			return err
		}
		queues = slices.DeleteFunc(queues, func(q waitingDeadLetters) bool { return q.Count == 0 })
		var rows [][]string
		for _, q := range queues {
			rows = append(rows, []string{q.VHost, q.Queue, cell(q.Count), cell(q.Bytes), q.Reason})
		}
		return c.Print(queues, []string{"VHOST", "QUEUE", "WAITING", "BYTES", "REASON"}, rows)
	})
}

// deadLettersFlag turns a command from a queue's ready messages to the dead letters that wait in it.
func deadLettersFlag(cmd *cobra.Command, verb string) *bool {
	return cmd.Flags().Bool("dead-letters", false, verb+" the dead letters that wait in the queue, in place of its ready messages")
}

// dropsCell names the reasons for which something was dropped, as in expired:3,maxlen:1.
func dropsCell(value any) string {
	counts, _ := value.(map[string]any)
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		if count := cell(counts[reason]); count != "0" {
			parts = append(parts, reason+":"+count)
		}
	}
	if parts == nil {
		return "-"
	}
	return strings.Join(parts, ",")
}
