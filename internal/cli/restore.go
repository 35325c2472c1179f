package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

const restoreHelp = `It only adds. What exists keeps its settings, and the messages join those that a queue has now.
Those that have never left the queue are passed over; those that were acked since the backup come again.
The file goes to the node, which verifies all of it first. For - as FILE, standard input is read.`

type restoreReport struct {
	DryRun         bool `json:"dry_run"`
	Cluster, VHost string
	TakenAt        int64 `json:"taken_at"`
	Restored       int
	Created        map[string]int
	Notes          []string
	Queues         []struct {
		Name                              string
		Exists                            bool
		Holds, Present, Restored, Refused int
		InBackup                          int `json:"in_backup"`
	}
}

func restoreQueueCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore-queue FILE QUEUE",
		Short:   "Put one queue of a backup into the running cluster",
		Long:    "Put one queue of a backup, with its messages, into the running cluster. Under another name it gets no bindings.\n" + restoreHelp,
		Example: "  warren restore-queue monday.backup orders --dry-run\n  warren restore-queue monday.backup orders --as orders-monday",
	}
	as := cmd.Flags().String("as", "", "restore it under this `name`")
	into := cmd.Flags().String("into-vhost", "", "restore it into this virtual `host`")
	return restoreCommand(InVHost(cmd), func(c *Call) url.Values {
		return url.Values{"vhost": {c.VHost}, "queue": {c.Args[1]}, "to_vhost": {*into}, "to_queue": {*as}}
	})
}

func restoreVHostCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore-vhost FILE VHOST",
		Short:   "Put one virtual host of a backup into the running cluster",
		Long:    "Put one virtual host of a backup, with its messages, into the running cluster. Its shovels and upstreams are left out.\n" + restoreHelp,
		Example: "  warren restore-vhost monday.backup shop --dry-run\n  warren restore-vhost monday.backup shop --as shop-monday",
	}
	as := cmd.Flags().String("as", "", "restore it under this `name`")
	return restoreCommand(cmd, func(c *Call) url.Values { return url.Values{"vhost": {c.Args[1]}, "to_vhost": {*as}} })
}

func restoreCommand(cmd *cobra.Command, options func(*Call) url.Values) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = asInUse, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	dryRun := cmd.Flags().Bool("dry-run", false, "only say what it would restore")
	Command(cmd, func(c *Call) error {
		for _, name := range []string{"as", "into-vhost"} { // an unset shell variable must not select the original
			if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
				return Usage(fmt.Errorf("--%s is empty", name))
			}
		}
		query := options(c)
		query.Set("dry_run", strconv.FormatBool(*dryRun))
		return c.restore(query)
	})
	timeout := cmd.Flags().Lookup("timeout")
	timeout.DefValue = (6 * time.Hour).String()
	_ = timeout.Value.Set(timeout.DefValue) // it is a duration
	return cmd
}

func (c *Call) restore(query url.Values) error {
	backup := c.Stdin
	if c.Args[0] != "-" {
		file, err := os.Open(c.Args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		backup = file
	}
	response, err := c.API.Open(c, http.MethodPost, "cluster/restore?"+query.Encode(), io.NopCloser(backup))
	if err != nil {
		return err
	}
	var answer json.RawMessage
	var report restoreReport
	if err := c.API.Decode(response, &answer); err != nil {
		return err
	}
	if err := json.Unmarshal(answer, &report); err != nil {
		return err
	}
	rows, refused := [][]string{}, 0
	for _, q := range report.Queues {
		holds := "(new)"
		if q.Exists {
			holds = strconv.Itoa(q.Holds)
		}
		refused += q.Refused
		rows = append(rows, []string{q.Name, holds, strconv.Itoa(q.InBackup), strconv.Itoa(q.Present), strconv.Itoa(q.Restored), strconv.Itoa(q.Refused)})
	}
	err = c.Print(answer, []string{"QUEUE", "HELD BEFORE", "IN BACKUP", "STILL THERE", "RESTORED", "NO ROOM"}, rows)
	if err == nil && !c.JSON {
		err = c.printLines(nil, report.summary())
	}
	if err == nil && refused > 0 {
		return codedError{fmt.Errorf("a length limit leaves no room for %s: raise it, or declare a queue without one and restore into that with --as", english.Plural(refused, "message", "")), exitRefused}
	}
	return err
}

func (r *restoreReport) summary() []string {
	things := []string{english.Plural(r.Restored, "message", "")}
	for _, kind := range slices.Sorted(maps.Keys(r.Created)) {
		things = append(things, english.Plural(r.Created[kind], kind, ""))
	}
	sentence := fmt.Sprintf("%s into vhost %q, from the backup of %s at %s.",
		strings.Join(things, ", "), r.VHost, r.Cluster, time.UnixMilli(r.TakenAt).UTC().Format(time.RFC3339))
	if r.DryRun {
		return append(r.Notes, "Dry run: it would restore "+sentence+" Nothing was changed.")
	}
	return append(r.Notes, "Restored "+sentence)
}
