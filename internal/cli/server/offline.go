package server

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warren-broker/warren/internal/cli/output"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/node"
	"github.com/warren-broker/warren/internal/node/config"
)

const nextSteps = "Start this node as usual. Start the others with empty data folders, and they join it."

// onDataFolder gives a command the settings of serve, so that it finds the same folder. Its help lists only some.
func onDataFolder(cmd *cobra.Command, run func(settings *config.Config, args []string) error, listed ...string) *cobra.Command {
	flags := config.AddFlags(cmd.Flags())
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		f.Hidden = f.Name != "config" && f.Name != "data-dir" && !slices.Contains(listed, f.Name)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := flags.Load(os.Environ())
		if err != nil {
			return err
		}
		return run(settings, args)
	}
	return cmd
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Found a new cluster from a backup",
		Long: `Verify a backup, and make an empty data folder the first member of a new cluster that holds its contents.
As after a restart of all nodes, what was not durable is dropped.
For - as FILE, standard input is first copied to a temporary file, in TMPDIR.

` + nextSteps,
		Example: "  warren restore monday.backup --data-dir /var/lib/warren\n  gunzip < monday.backup.gz | warren restore -",
		Args:    cobra.ExactArgs(1),
	}
	return onDataFolder(cmd, func(settings *config.Config, args []string) error {
		if err := checkOwner(settings.DataDir); err != nil {
			return err
		}
		backup, err := openBackup(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		info, err := node.Restore(cmd.Context(), settings.DataDir, backup)
		if err != nil {
			return fmt.Errorf("cannot restore %s: %w", args[0], err)
		}
		return say(cmd.OutOrStdout(), fmt.Sprintf("Restored into %s: %s.", settings.DataDir, describeBackup(info)), nextSteps)
	})
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check [FILE]",
		Short:   "Look for damage in a stopped node's data folder, or in a backup",
		Long:    "Read all of a stopped node's data folder, or of a backup file, and name any damage. Nothing is changed.",
		Example: "  warren check --data-dir /var/lib/warren\n  warren check monday.backup",
		Args:    cobra.MaximumNArgs(1),
	}
	return onDataFolder(cmd, func(settings *config.Config, args []string) error {
		path := append(args, settings.DataDir)[0]
		if info, err := os.Stat(path); len(args) == 0 || err == nil && info.IsDir() {
			if err := node.CheckFolder(path); err != nil {
				return err
			}
			return say(cmd.OutOrStdout(), "No damage in "+path+".")
		}
		backup, err := openBackup(cmd.Context(), path)
		if err != nil {
			return err
		}
		defer backup.Close()
		info, err := node.CheckBackup(backup)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return say(cmd.OutOrStdout(), fmt.Sprintf("No damage in %s: %s.", path, describeBackup(info)))
	})
}

// checkOwner keeps root from leaving files that the node's own user cannot read.
func checkOwner(dir string) error {
	if info, err := os.Stat(dir); err == nil && os.Geteuid() == 0 {
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 {
			return fmt.Errorf("data folder %s belongs to user %d, who could not read what root writes: run this as that user", dir, owner)
		}
	}
	return nil
}

func describeBackup(info command.ClusterInfo) string {
	return fmt.Sprintf("cluster %s as last changed at %s (queues: %d)", info.Name, utc(time.UnixMilli(int64(info.Wall))), info.Queues)
}

func newRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make a cluster from a survivor, when the majority is gone for good",
		Long: `Make a stopped node the only member of a new cluster. Whatever had not reached it is lost,
so choose the survivor with the least lag. It says what may be lost, and asks first.

It takes all the flags, variables and the --config file of 'warren serve'. Give it the node's own:
it looks for the other members, and refuses if they could still make a majority.`,
		Example: "  warren recover --data-dir /var/lib/warren --cluster-secret-file secret",
		Args:    cobra.NoArgs,
	}
	var yes bool
	onDataFolder(cmd, func(settings *config.Config, _ []string) error {
		if err := checkOwner(settings.DataDir); err != nil {
			return err
		}
		err := node.Recover(settings, func(s node.Survivor) error {
			if err := say(cmd.ErrOrStderr(), describeLoss(s)...); err != nil || yes {
				return err
			}
			return askToRecover(cmd)
		})
		if err != nil {
			return err
		}
		return say(cmd.OutOrStdout(), "Recovered. "+nextSteps)
	}, "cluster-secret-file", "join", "raft-addr", "gossip-addr")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func describeLoss(s node.Survivor) []string {
	lines := []string{
		fmt.Sprintf("The log of %s ends at entry %d, written at %s.", s.Name, s.LastIndex, utc(s.LastWrite)),
		"Whatever the cluster did after that is lost: confirmed messages and declarations may be missing, and acked messages may return.",
		"Queues and exchanges that are not durable are dropped.",
	}
	if len(s.Gone) > 0 {
		lines = append(lines, "Not found: "+strings.Join(s.Gone, ", ")+". Never start them with their old data folders: a majority of them would serve as a second cluster.")
	}
	if len(s.Running) > 0 {
		lines = append(lines, "Running, with no newer log: "+strings.Join(s.Running, ", ")+". Stop them, and empty their data folders.")
	}
	if s.Diverged {
		lines = append(lines, "This node's state was found to differ from the majority's. Prefer any other survivor, or a backup.")
	}
	return lines
}

// askToRecover asks even with no terminal, so that a script loses data only by --yes.
func askToRecover(cmd *cobra.Command) error {
	fmt.Fprint(cmd.ErrOrStderr(), "Make this node the only member of a new cluster? [y/N] ")
	answers := make(chan string, 1)
	go func() { // nothing can cancel the read, which ends with the process
		answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-cmd.Context().Done():
	}
	return errors.New("nothing was changed: answer y, or add --yes")
}

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func say(w io.Writer, lines ...string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, output.Line(line)); err != nil {
			return err
		}
	}
	return nil
}
