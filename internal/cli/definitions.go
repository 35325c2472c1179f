package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/output"
)

const (
	maxDefinitionsBytes = 128 << 20
	importTimeout       = 30 * time.Minute // the node answers when all is applied
)

// definitionsFlag ignores WARREN_VHOST, so that a variable cannot make a whole export a partial one.
func definitionsFlag(cmd *cobra.Command) func(*Call) object {
	InVHost(cmd).Flags().Lookup("vhost").Usage = "only the queues, exchanges, bindings and policies of this virtual `host`"
	return func(c *Call) object {
		if cmd.Flags().Changed("vhost") {
			return global("definitions", "vhost", c.VHost)
		}
		return object{"definitions", "definitions at this URL"}
	}
}

func completeFile(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the definitions: topology, users and policies",
		Long:  "Write the definitions, as RabbitMQ's JSON, to a file or standard output. They hold password hashes, and no messages.",
		Example: `  warren export definitions.json
  warren export --vhost shop`,
		Args:              asInUse,
		ValidArgsFunction: Positions(completeFile),
	}
	definitions := definitionsFlag(cmd)
	return Command(cmd, func(c *Call) error {
		file := cmp.Or(c.optional(0), "-")
		if file == "-" {
			return c.printAnswer(definitions(c))
		}
		var answer json.RawMessage
		if err := c.request(http.MethodGet, definitions(c), nil, &answer); err != nil {
			return err
		}
		if err := saveExport(file, answer); err != nil {
			return err
		}
		return c.Report("exported to %s", file)
	})
}

// saveExport follows a link, and writes straight to a pipe or a device such as /dev/stdout.
func saveExport(path string, document json.RawMessage) error {
	write := func(w io.Writer) error { return output.JSON(w, document) }
	old, err := os.Stat(path)
	if err != nil {
		return writePrivateFile(path, write)
	}
	if !old.Mode().IsRegular() {
		stream, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return cmp.Or(write(stream), stream.Close())
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return writePrivateFile(target, write)
}

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Load definitions that Warren or RabbitMQ exported",
		Long:  "Load definitions from a file or standard input. All are checked before anything changes, and nothing is deleted.",
		Example: `  warren import definitions.json --dry-run
  warren export --url http://rabbit:15672 | warren import`,
		Args:              asInUse,
		ValidArgsFunction: Positions(completeFile),
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "check and report, but change nothing")
	definitions := definitionsFlag(cmd)
	Command(cmd, func(c *Call) error {
		document, err := c.readInput(cmp.Or(c.optional(0), "-"), maxDefinitionsBytes)
		if err == nil && *dryRun {
			err = checkIsWarren(c)
		}
		if err != nil {
			return err
		}
		response, err := c.API.Open(c, http.MethodPost, fmt.Sprint(definitions(c).path, "?report=true&dry_run=", *dryRun), bytes.NewReader(document))
		if err != nil {
			return err
		}
		var report importReport
		if err := c.API.Decode(response, &report); err != nil {
			return err
		}
		return report.print(c)
	})
	return withImportTimeout(cmd)
}

// checkIsWarren guards a dry run: RabbitMQ ignores the parameter, and would import.
func checkIsWarren(c *Call) error {
	var overview struct {
		Product string `json:"product_name"`
	}
	if err := c.API.Get(c, "overview", &overview); err != nil || overview.Product == "Warren" {
		return err
	}
	return codedError{fmt.Errorf("%s is not Warren but %q, which has no dry run", c.API.URL, overview.Product), exitRefused}
}

type importNote struct {
	Entry  string `json:"entry"`
	Reason string `json:"reason"`
}

type importReport struct {
	DryRun  bool                      `json:"dry_run"`
	Counts  map[string]map[string]int `json:"counts"`
	Skipped []importNote              `json:"skipped"`
	Ignored []importNote              `json:"ignored"`
}

func (r *importReport) print(c *Call) error {
	var rows [][]string
	for _, list := range slices.Sorted(maps.Keys(r.Counts)) {
		n := r.Counts[list]
		rows = append(rows, []string{list, cell(n["created"]), cell(n["updated"]), cell(n["unchanged"]), cell(n["skipped"])})
	}
	if err := c.Print(r, []string{"KIND", "CREATED", "UPDATED", "UNCHANGED", "SKIPPED"}, rows); err != nil || c.JSON {
		return err
	}
	var lines [][]string
	for _, note := range r.Skipped {
		lines = append(lines, []string{"skipped " + note.Entry + ": " + note.Reason})
	}
	for _, note := range r.Ignored {
		lines = append(lines, []string{"ignored " + note.Entry + ": " + note.Reason})
	}
	if r.DryRun {
		lines = append(lines, []string{"dry run: nothing was changed"})
	}
	return output.Table(c.Stdout, nil, lines)
}
