package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

type auditRecord struct {
	Timestamp, Messages                               int64
	User, Host, Protocol, Action, VHost, Name, Detail string
	Outside                                           bool
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit [NAME]",
		Short: "Show who changed or destroyed what",
		Long: `Show administrative and destructive acts over any protocol, the latest last, with the messages that each cost.
NAME picks those on one queue, exchange, policy, user or other object.`,
		Example: "  warren audit\n  warren audit orders --action queue.purge\n  warren audit --by alice --since 2h",
		Args:    asInUse,
	}
	vhost := cmd.Flags().StringP("vhost", "V", "", "only acts in this virtual `host`")
	by := cmd.Flags().String("by", "", "only acts of this `user`")
	action := cmd.Flags().String("action", "", "only this `action`, such as queue.delete")
	since := cmd.Flags().Duration("since", 0, "only acts of this last span, such as 2h")
	limit := cmd.Flags().Int("limit", 100, "show the latest so many, or all for 0")
	return Command(cmd, func(c *Call) error {
		if *limit < 0 || *since < 0 {
			return Usage(errors.New("--limit and --since cannot be negative"))
		}
		query := url.Values{"vhost": {*vhost}, "user": {*by}, "action": {*action}, "object": {c.optional(0)}}
		var answers []json.RawMessage
		if err := c.API.Get(c, "audit?"+query.Encode(), &answers); err != nil {
			return err
		}
		var rows [][]string
		for _, answer := range answers {
			var r auditRecord
			if err := json.Unmarshal(answer, &r); err != nil {
				return err
			}
			if *since > 0 && time.Since(time.UnixMilli(r.Timestamp)) > *since || *limit > 0 && len(rows) == *limit {
				break
			}
			rows = append(rows, r.row())
		}
		answers = answers[:len(rows)]
		slices.Reverse(answers)
		slices.Reverse(rows)
		return c.Print(answers, []string{"TIME", "USER", "FROM", "ACTION", "VHOST", "NAME", "MESSAGES", "DETAIL"}, rows)
	})
}

func (r *auditRecord) row() []string {
	user := cmp.Or(r.User, "(broker)")
	if r.Outside {
		user += " (outside)"
	}
	return []string{
		time.UnixMilli(r.Timestamp).UTC().Format(time.RFC3339), user, orDash(strings.TrimSpace(r.Host + " " + r.Protocol)),
		r.Action, orDash(r.VHost), orDash(r.Name), strconv.FormatInt(r.Messages, 10), orDash(r.Detail),
	}
}

func orDash(text string) string { return cmp.Or(text, "-") }
