package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/migrate"
)

const watchMigrationEvery = 2 * time.Second

func migrateCommand() *cobra.Command {
	return Group("migrate", "Move from RabbitMQ while both brokers run",
		planMigrationCommand(), startMigrationCommand(), migrationStatusCommand(), finishMigrationCommand(), undoMigrationCommand())
}

// migrationStep gives a subcommand the flags that name RabbitMQ. Its arguments are vhosts.
func migrationStep(name, short string, run func(*Call, *migrate.Migration) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " [VHOST...]", Short: short, Args: cobra.ArbitraryArgs,
		Example: "  warren migrate " + name + " --from http://admin:secret@rabbit:15672",
	}
	flags := cmd.Flags()
	from := flags.String("from", "", "`URL` of RabbitMQ's management plugin, with an administrator's login (WARREN_FROM)")
	amqp := flags.String("from-amqp", "", "RabbitMQ's AMQP `URI` as Warren's nodes reach it (WARREN_FROM_AMQP, or the host of --from)")
	authority := flags.String("from-ca-file", "", "PEM `file` with the authorities to trust for --from")
	keepLogin := flags.Bool("keep-login", false, "link with the login of --from-amqp, and make no user at RabbitMQ")
	named := flags.StringArrayP("vhost", "V", nil, "a virtual `host` to move, like those in the arguments; by default all")
	return Command(cmd, func(c *Call) error {
		m := &migrate.Migration{Warren: c.API, Named: append(*named, c.Args...), AMQP: cmp.Or(*amqp, os.Getenv("WARREN_FROM_AMQP")), KeepLogin: *keepLogin}
		if err := migrate.CheckAMQP(m.AMQP); m.AMQP != "" && err != nil {
			return Usage(fmt.Errorf("--from-amqp %w", err))
		}
		var err error
		m.Rabbit, err = rabbitClient(cmp.Or(*from, os.Getenv("WARREN_FROM")), *authority)
		if err != nil {
			return Usage(fmt.Errorf("--from: %w", err))
		}
		if err := m.Open(c); err != nil {
			return err
		}
		err = run(c, m)
		if _, refused := errors.AsType[*migrate.Refusal](err); refused {
			return codedError{err, exitRefused}
		}
		return err
	})
}

// rabbitClient takes the login from the URL alone, so that Warren's password never goes to RabbitMQ.
func rabbitClient(address, authority string) (*client.Client, error) {
	address = strings.TrimSpace(address)
	if address == "" {
		return nil, errors.New("give the URL of RabbitMQ's management plugin, such as http://admin:secret@rabbit:15672")
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	if u, err := url.Parse(address); err == nil {
		if u.User == nil {
			u.User = url.UserPassword("guest", "guest")
		}
		if _, given := u.User.Password(); !given || u.User.Username() == "" {
			return nil, errors.New("the login needs a name and a password, as in http://admin:secret@rabbit:15672")
		}
		address = u.String()
	}
	return client.New(client.Options{URL: address, TLSFiles: client.TLSFiles{CAFile: authority}})
}

func planMigrationCommand() *cobra.Command {
	return migrationStep("plan", "List what would move, and what would differ", func(c *Call, m *migrate.Migration) error {
		plan, err := m.Plan(c)
		if err != nil {
			return err
		}
		if err := c.printPlan(plan); err != nil || len(plan.Blockers) == 0 {
			return err
		}
		return &migrate.Refusal{Reason: "the migration cannot start until its blockers are mended"}
	})
}

func startMigrationCommand() *cobra.Command {
	cmd := migrationStep("start", "Import the definitions, and link the brokers", func(c *Call, m *migrate.Migration) error {
		plan, err := m.Plan(c)
		if err != nil {
			return err
		}
		if err := m.Start(c, plan); err != nil {
			return err
		}
		if err := c.printPlan(plan); err != nil || c.JSON {
			return err
		}
		return c.Report("The brokers are linked. Move the clients, and then run \"warren migrate finish\".")
	})
	return withImportTimeout(cmd)
}

func withImportTimeout(cmd *cobra.Command) *cobra.Command {
	timeout := cmd.Flags().Lookup("timeout")
	timeout.DefValue = importTimeout.String()
	_ = timeout.Value.Set(timeout.DefValue) // a duration's own text parses
	return cmd
}

func migrationStatusCommand() *cobra.Command {
	var watch bool
	cmd := migrationStep("status", "Show what is left at RabbitMQ, and who is still connected there", func(c *Call, m *migrate.Migration) error {
		for {
			status, err := m.Status(c)
			if err != nil {
				return err
			}
			if watch && !c.JSON && isTerminal(c.Stdout) {
				fmt.Fprint(c.Stdout, "\x1b[H\x1b[2J") // clears the screen
			}
			if err := c.printMigration(status); err != nil || !watch {
				return err
			}
			select {
			case <-time.After(watchMigrationEvery):
			case <-c.Done():
				return nil
			}
		}
	})
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "show it again every two seconds")
	return cmd
}

// lastStep makes finish or undo, which differ in the direction.
func lastStep(name, short, from, to string, step func(*migrate.Migration, context.Context, migrate.Options) ([]*migrate.QueueStatus, error)) *cobra.Command {
	var force bool
	cmd := migrationStep(name, short, func(c *Call, m *migrate.Migration) error {
		progress := &migrationProgress{call: c}
		account, err := step(m, c, migrate.Options{Force: force, Progress: progress.show, Confirm: func(messages int64) error {
			return c.Confirm("Move about %d messages from %s to %s, and unlink the brokers?", messages, from, to)
		}})
		progress.end()
		if errors.Is(err, migrate.ErrNotStarted) && name == "undo" {
			return c.Report("No migration is under way, so there is nothing to undo.")
		}
		result := fmt.Sprintf("The brokers are unlinked, and %s has the messages.", to)
		if force {
			result = fmt.Sprintf("The brokers are unlinked. Whatever clients still hold or publish at %s stays there.", from)
		}
		if err != nil {
			result = ""
		}
		return cmp.Or(c.printAccount(account, result), err)
	})
	cmd.Flags().BoolVar(&force, "force", false, "go on although clients are still connected to "+from)
	return withImportTimeout(Destructive(cmd))
}

func finishMigrationCommand() *cobra.Command {
	return lastStep("finish", "Move what is left at RabbitMQ, and unlink", "RabbitMQ", "Warren", (*migrate.Migration).Finish)
}

func undoMigrationCommand() *cobra.Command {
	return lastStep("undo", "Send back what Warren holds, and unlink", "Warren", "RabbitMQ", (*migrate.Migration).Undo)
}
