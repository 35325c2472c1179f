package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/output"
)

// exitProblems is the status of a doctor who has found more than notices.
const exitProblems = 9

type diagnosis struct {
	Problems []struct{ Severity, Summary, Cause, Next string }
	Omitted  int
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "List the cluster's present problems, worst first",
		Long: `List the cluster's present problems, worst first, each with its cause and the next command to run.
It works on a node that has lost its majority too. The exit status is 9 if there is more than a notice.`,
		Example: "  warren doctor\n  warren doctor --patience 5m --json",
		Args:    cobra.NoArgs,
	}
	patience := cmd.Flags().Duration("patience", 30*time.Second, "how long a message may wait, or a delivery go unacked")
	return Command(cmd, func(c *Call) error {
		var answer json.RawMessage
		err := c.API.Get(c, fmt.Sprint("doctor?patience=", patience.Milliseconds()), &answer)
		if isNotFound(err) {
			return fmt.Errorf("the node's build is older than the doctor: ask an upgraded node, or run \"warren cluster status\": %w", err)
		}
		if err != nil {
			return err
		}
		var d diagnosis
		if err := json.Unmarshal(answer, &d); err != nil {
			return err
		}
		if err := c.printLines(answer, d.lines()); err != nil {
			return err
		}
		return d.verdict()
	})
}

// printLines shows value with --json, and otherwise the lines.
func (c *Call) printLines(value any, lines []string) error {
	if c.JSON {
		return output.JSON(c.Stdout, value)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(c.Stdout, output.Line(line)); err != nil {
			return err
		}
	}
	return nil
}

func (d *diagnosis) lines() (lines []string) {
	if len(d.Problems) == 0 {
		return []string{"No problems found."}
	}
	const indent = "          "
	for i, p := range d.Problems {
		if i > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, fmt.Sprintf("%-*s%s", len(indent), strings.ToUpper(p.Severity), p.Summary), indent+p.Cause, indent+"Next: "+p.Next)
	}
	if d.Omitted > 0 {
		lines = append(lines, "", fmt.Sprintf("%d lesser ones of the same kinds are left out.", d.Omitted))
	}
	return lines
}

func (d *diagnosis) verdict() error {
	serious := 0
	for _, p := range d.Problems {
		if p.Severity != "notice" {
			serious++
		}
	}
	if serious == 0 {
		return nil
	}
	return codedError{fmt.Errorf("found %s", english.Plural(serious, "problem", "")), exitProblems}
}
