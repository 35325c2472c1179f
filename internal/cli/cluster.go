package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
)

func clusterCommand() *cobra.Command {
	return Group("cluster", "Inspect and change the cluster's members",
		clusterStatusCommand(), clusterRemoveCommand(), clusterResizeCommand(),
		clusterTransferCommand(), clusterDrainCommand(), clusterResumeCommand())
}

type clusterStatus struct {
	ID, Name          string
	MachineVersion    int `json:"machine_version"`
	Size              int
	Quorum            bool
	FailuresTolerated int `json:"failures_tolerated"`
	Members           []memberStatus
	Upgrade           upgradeStatus
}

type upgradeStatus struct {
	UnderWay   bool     `json:"under_way"`
	InForce    int      `json:"machine_version_in_force"`
	Offered    int      `json:"machine_version_offered"`
	HeldBackBy []string `json:"held_back_by"`
	CanGoBack  bool     `json:"can_go_back"`
}

type memberStatus struct {
	Name, Role, Version     string
	Running, Voter, Drained bool
	CaughtUp                bool   `json:"caught_up"`
	MachineVersion          int    `json:"machine_version"`
	LagEntries              uint64 `json:"lag_entries"`
	DiskUsedBytes           uint64 `json:"disk_used_bytes"`
	DiskFreeBytes           uint64 `json:"disk_free_bytes"`
	Alarms                  []string
}

func clusterStatusCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:     "status",
		Short:   "Show each member, and how many more may fail",
		Example: "  warren cluster status",
		Args:    cobra.NoArgs,
	}, func(c *Call) error {
		var answer json.RawMessage
		if err := c.API.Get(c, "cluster", &answer); err != nil {
			return err
		}
		var status clusterStatus
		if err := json.Unmarshal(answer, &status); err != nil {
			return err
		}
		header, rows := status.table()
		if err := c.Print(answer, header, rows); err != nil || c.JSON {
			return err
		}
		for _, line := range append([]string{"", status.summary(), status.verdict()}, status.describeUpgrade()...) {
			if _, err := fmt.Fprintln(c.Stdout, output.Line(line)); err != nil {
				return err
			}
		}
		return nil
	})
}

// table has a column for the newest machine version of each build only during an upgrade.
func (s *clusterStatus) table() (header []string, rows [][]string) {
	const afterVersion = 3
	header = []string{"NAME", "ROLE", "VERSION", "LAG", "DISK USED", "DISK FREE", "ALARMS"}
	if s.Upgrade.UnderWay {
		header = slices.Insert(header, afterVersion, "MACHINE")
	}
	for _, m := range s.Members {
		row := m.row(s.Quorum)
		switch {
		case s.Upgrade.UnderWay && m.Running:
			row = slices.Insert(row, afterVersion, strconv.Itoa(m.MachineVersion))
		case s.Upgrade.UnderWay:
			row = slices.Insert(row, afterVersion, "-")
		}
		rows = append(rows, row)
	}
	return header, rows
}

func (s *clusterStatus) describeUpgrade() []string {
	u := s.Upgrade
	if !u.UnderWay {
		return nil
	}
	var holders []string
	for _, m := range s.Members {
		switch {
		case !slices.Contains(u.HeldBackBy, m.Name):
		case m.Running:
			holders = append(holders, m.Name+" (older build)")
		default:
			holders = append(holders, m.Name+" (down)")
		}
	}
	progress := fmt.Sprintf("An upgrade is under way: machine version %d is in force", u.InForce)
	switch {
	case u.Offered == u.InForce:
		progress += ", and no build has a newer one."
	case len(holders) == 0:
		progress += fmt.Sprintf(", and all members support %d.", u.Offered)
	default:
		progress += fmt.Sprintf(", and %d is held back by %s.", u.Offered, english.WordSeries(holders, "and"))
	}
	if u.CanGoBack {
		return []string{progress, "Any node can still go back to the older build."}
	}
	return []string{progress, "The version may rise at any moment, so do not go back to the older build."}
}

func (m *memberStatus) row(quorum bool) []string {
	role := m.Role
	switch {
	case !m.Running:
		return []string{m.Name, role, "-", "-", "-", "-", "-"}
	case m.Drained:
		role += ", drained"
	case !m.CaughtUp && quorum:
		role += ", catching up"
	}
	return []string{
		m.Name, role, m.Version, strconv.FormatUint(m.LagEntries, 10),
		humanize.IBytes(m.DiskUsedBytes), humanize.IBytes(m.DiskFreeBytes), cmp.Or(strings.Join(m.Alarms, ", "), "none"),
	}
}

func (s *clusterStatus) summary() string {
	line := fmt.Sprintf("Cluster %s (%s), machine version %d", s.Name, s.ID, s.MachineVersion)
	if s.Size != 0 {
		line += fmt.Sprint(", size ", s.Size)
	}
	return line + "."
}

func (s *clusterStatus) verdict() string {
	switch {
	case !s.Quorum:
		return "This node is in touch with no majority, and serves no clients."
	case s.FailuresTolerated == 0:
		return "It cannot take another failure."
	case s.FailuresTolerated == 1:
		return "It can take 1 more failure."
	default:
		return fmt.Sprintf("It can take %d more failures.", s.FailuresTolerated)
	}
}

func clusterRemoveCommand() *cobra.Command {
	return Destructive(Command(&cobra.Command{
		Use:   "remove NODE",
		Short: "Take a member out for good, and stop it",
		Long: `Take a member out for good, and stop it if it runs. Its data folder is of no more use.
This is refused unless a majority of the members that stay are running and caught up.`,
		Example: "  warren cluster remove mq4",
		Args:    asInUse, ValidArgsFunction: Names("nodes"),
	}, func(c *Call) error {
		if err := c.Confirm("Remove %q from the cluster for good?", c.Args[0]); err != nil {
			return err
		}
		if err := c.API.Do(c, http.MethodDelete, client.Path("cluster", "members", c.Args[0]), nil, nil); err != nil {
			return err
		}
		return c.Report("removed %s", c.Args[0])
	}))
}

func clusterResizeCommand() *cobra.Command {
	return Destructive(Command(&cobra.Command{
		Use:   "resize SIZE",
		Short: "Set the number of members",
		Long: `Set the number of members, which must be odd. Those beyond it are removed and stopped,
the last by name first (mq-10 comes after mq-9). While there is room, new nodes join,
and a node that was removed empties its data folder at start and joins as a new one.`,
		Example: "  warren cluster resize 3",
		Args:    asInUse,
	}, func(c *Call) error {
		size, err := strconv.Atoi(c.Args[0])
		if err != nil || size < 1 || size%2 == 0 {
			return Usage(fmt.Errorf("SIZE must be an odd number, not %q", c.Args[0]))
		}
		if err := c.Confirm("Remove any members beyond the first %d for good?", size); err != nil {
			return err
		}
		var answer struct{ Removed []string }
		if err := c.API.Do(c, http.MethodPut, "cluster/size", map[string]int{"size": size}, &answer); err != nil {
			return err
		}
		return c.Report("the size is %d; removed %s", size, cmp.Or(strings.Join(answer.Removed, ", "), "no member"))
	}))
}

func clusterTransferCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:     "transfer [NODE]",
		Short:   "Move the leadership to a member, or to any other",
		Example: "  warren cluster transfer mq2",
		Args:    asInUse, ValidArgsFunction: Names("nodes"),
	}, func(c *Call) error {
		var answer struct{ Leader string }
		if err := c.API.Do(c, http.MethodPut, "cluster/leader", map[string]string{"name": c.optional(0)}, &answer); err != nil {
			return err
		}
		return c.Report("%s leads", answer.Leader)
	})
}

func clusterDrainCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:   "drain NODE",
		Short: "Take a member out of service for maintenance",
		Long: `Close a member's clients, and keep it from serving and leading. It goes on voting.
This is refused if stopping it, and those already drained, would leave no majority.
'warren cluster resume' or a restart puts it back in service.`,
		Example: "  warren cluster drain mq2",
		Args:    asInUse, ValidArgsFunction: Names("nodes"),
	}, setDrained(http.MethodPut, "%s is drained, and may be stopped"))
}

func clusterResumeCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:     "resume NODE",
		Short:   "Put a drained member back in service",
		Example: "  warren cluster resume mq2",
		Args:    asInUse, ValidArgsFunction: Names("nodes"),
	}, setDrained(http.MethodDelete, "%s is in service"))
}

func setDrained(method, report string) func(*Call) error {
	return func(c *Call) error {
		if err := c.API.Do(c, method, client.Path("cluster", "members", c.Args[0], "drained"), nil, nil); err != nil {
			return err
		}
		return c.Report(report, c.Args[0])
	}
}
