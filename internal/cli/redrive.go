package cli

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
)

const progressInterval = 500 * time.Millisecond

// progress is a redrive as the API shows it.
type progress struct {
	State      string `json:"state"`
	To         string `json:"to,omitempty"`
	Total      int    `json:"total"`
	Moved      int    `json:"moved"`
	Skipped    int    `json:"skipped"`
	WaitingFor string `json:"waiting_for,omitempty"`
	SkipReason string `json:"skip_reason,omitempty"`
}

func redriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive QUEUE",
		Short: "Move dead letters back to the queues that they died in, or to another",
		Long: `Move a queue's ready messages back to the queues that they died in, or to another, and wait for the end.
Each moves atomically. The cluster does the work, so it goes on after Ctrl-C.
A message with no queue to go back to stays where it is, and the exit code is then 7.`,
		Example: `  warren redrive failed
  warren redrive failed --to orders --message 17 --message 20
  warren redrive orders --dead-letters
  warren redrive failed --cancel`,
		Args:              asInUse,
		ValidArgsFunction: Positions(NamesInVHost("queues")),
	}
	to := cmd.Flags().String("to", "", "the `queue` to move them to (default: where each died)")
	numbers := cmd.Flags().UintSliceP("message", "m", nil, "move only the message with this `number` in 'warren browse'; may be repeated")
	noWait := cmd.Flags().Bool("no-wait", false, "return once it has begun")
	status := cmd.Flags().Bool("status", false, "show the latest redrive, and start none")
	cancel := cmd.Flags().Bool("cancel", false, "stop the running redrive")
	deadLetters := deadLettersFlag(cmd, "move")
	cmd.MarkFlagsMutuallyExclusive("dead-letters", "message")
	completeFlag(cmd, "to", NamesInVHost("queues"))
	for _, ofStart := range []string{"to", "message", "no-wait"} {
		cmd.MarkFlagsMutuallyExclusive(ofStart, "status", "cancel")
	}
	return Command(InVHost(cmd), func(c *Call) error {
		redrive := c.object("queues", "queue", c.Args[0])
		if *deadLetters {
			redrive = redrive.at("/dead-letters")
		}
		redrive = redrive.at("/redrive")
		if cmd.Flags().Changed("to") && *to == "" {
			return Usage(errors.New("--to is empty"))
		}
		if *cancel {
			if err := c.request(http.MethodDelete, redrive, nil, nil); err != nil {
				return err
			}
		}
		var p progress
		if *status || *cancel {
			if err := c.request(http.MethodGet, redrive, nil, &p); err != nil {
				return err
			}
			return p.print(c)
		}
		if err := c.request(http.MethodPost, redrive, map[string]any{"to": *to, "messages": *numbers}, &p); err != nil {
			return err
		}
		if *noWait {
			return p.print(c)
		}
		return p.follow(c, redrive, len(*numbers) > 0)
	})
}

// follow reports each change until the redrive ends.
func (p progress) follow(c *Call, redrive object, chosen bool) error {
	for shown := (progress{}); p.State == "running"; {
		if p != shown {
			fmt.Fprintln(c.Stderr, p)
		}
		shown, p = p, progress{}
		select {
		case <-c.Done():
		case <-time.After(progressInterval):
		}
		if err := c.request(http.MethodGet, redrive, nil, &p); err != nil {
			return fmt.Errorf("the redrive goes on (see --status and --cancel): %w", err)
		}
	}
	switch err := p.print(c); {
	case err != nil:
		return err
	case p.State != "done":
		return errors.New("the redrive was " + p.State)
	case p.Skipped > 0:
		advice := fmt.Sprintf("%s had no queue to go back to: name one with --to. %s", english.Plural(p.Skipped, "message", ""), p.SkipReason)
		return codedError{errors.New(strings.TrimSpace(advice)), exitUnroutable}
	case chosen && p.Moved < p.Total:
		return codedError{fmt.Errorf("%s could not be found among the ready ones", english.Plural(p.Total-p.Moved, "chosen message", "")), exitNotFound}
	default:
		return nil
	}
}

func (p progress) print(c *Call) error { return c.Print(p, nil, [][]string{{p.String()}}) }

func (p progress) String() string {
	text := fmt.Sprintf("%s: moved %d of %d", p.State, p.Moved, p.Total)
	if p.Skipped > 0 {
		text += fmt.Sprintf(", skipped %d", p.Skipped)
	}
	if p.WaitingFor != "" {
		text += fmt.Sprintf(", waiting for room in %q", p.WaitingFor)
	}
	return text
}
