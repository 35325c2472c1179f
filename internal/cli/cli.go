// Package cli holds the subcommands that talk to a running broker, and what they
// share: flags, questions, printing and exit codes.
package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
)

// Call is one run of a command that uses the HTTP API.
type Call struct {
	context.Context
	API   *client.Client
	Args  []string
	VHost string // of a command made with InVHost
	JSON  bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	cmd *cobra.Command
}

// Command gives cmd the flags that choose a node and a login, and --json, and makes it call run.
func Command(cmd *cobra.Command, run func(*Call) error) *cobra.Command {
	new(client.Options).AddFlags(cmd.Flags())
	cmd.Flags().Bool("json", false, "print JSON")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		call, err := newCall(cmd, args)
		if err != nil {
			return err
		}
		return run(call)
	}
	return cmd
}

// InVHost adds --vhost.
func InVHost(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringP("vhost", "V", "", "virtual `host` (WARREN_VHOST, or /)")
	completeFlag(cmd, "vhost", Names("vhosts"))
	return cmd
}

// Destructive adds --yes, for a command that calls Confirm.
func Destructive(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "do not ask first")
	return cmd
}

// Group makes a command that only holds others.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: name, Short: short, Args: needSubcommand, RunE: needSubcommand}
	allowEarlyJSON(group)
	group.AddCommand(commands...)
	for _, cmd := range commands {
		example, _, _ := strings.Cut(cmd.Example, "\n")
		group.Example = strings.Trim(group.Example+"\n"+example, "\n")
	}
	return group
}

// needSubcommand is reached only when the command line names none that exists.
func needSubcommand(group *cobra.Command, args []string) error {
	var names []string
	for _, cmd := range group.Commands() {
		names = append(names, cmd.Name())
	}
	known := english.WordSeries(names, "or")
	if len(args) == 0 {
		return fmt.Errorf("a subcommand is needed: %s", known)
	}
	return fmt.Errorf("unknown subcommand %q: use %s", args[0], known)
}

// allowEarlyJSON keeps cobra from taking the subcommand in "list --json queues" for the flag's value.
func allowEarlyJSON(parent *cobra.Command) {
	parent.Flags().Bool("json", false, "")
	parent.Flags().Lookup("json").Hidden = true
}

func newCall(cmd *cobra.Command, args []string) (*Call, error) {
	text := func(name string) string {
		value, _ := cmd.Flags().GetString(name) // empty where the command lacks the flag
		return value
	}
	options := client.Options{
		URL: text("url"), User: text("user"), PasswordFile: text("password-file"), TokenFile: text("token-file"),
		TLSFiles: client.TLSFiles{CAFile: text("ca-file"), CertFile: text("cert-file"), KeyFile: text("key-file")},
	}
	options.Timeout, _ = cmd.Flags().GetDuration("timeout")
	// An unset shell variable must not quietly select the default node or vhost.
	for _, name := range []string{"url", "vhost"} {
		if cmd.Flags().Changed(name) && text(name) == "" {
			return nil, Usage(fmt.Errorf("--%s is empty", name))
		}
	}
	api, err := client.New(options)
	if err != nil {
		return nil, Usage(err)
	}
	call := &Call{
		Context: cmd.Context(), API: api, Args: args, VHost: cmp.Or(text("vhost"), os.Getenv("WARREN_VHOST"), "/"),
		Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(), cmd: cmd,
	}
	call.JSON, _ = cmd.Flags().GetBool("json")
	return call, nil
}

// Print shows value with --json, and otherwise the table.
func (c *Call) Print(value any, header []string, rows [][]string) error {
	if c.JSON {
		return output.JSON(c.Stdout, value)
	}
	return output.Table(c.Stdout, header, rows)
}

// Report tells of a change: as a line, or with --json as {"result": line}.
func (c *Call) Report(format string, args ...any) error {
	line := fmt.Sprintf(format, args...)
	return c.Print(map[string]string{"result": line}, nil, [][]string{{line}})
}

// Confirm asks first, if a person is at the keyboard and --yes was not given.
func (c *Call) Confirm(format string, args ...any) error {
	if yes, _ := c.cmd.Flags().GetBool("yes"); yes || !isTerminal(c.Stdin) {
		return nil
	}
	fmt.Fprint(c.Stderr, output.Line(fmt.Sprintf(format, args...)), " [y/N] ")
	answer, err := interruptible(c, func() (string, error) { return bufio.NewReader(c.Stdin).ReadString('\n') })
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer == "y" || answer == "yes" {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	return errors.New("nothing was changed")
}

// interruptible gives up on a read of standard input, which nothing can cancel,
// when ctx ends. The read ends with the process.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, err error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
