package cli

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/warren-broker/warren/internal/cli/client"
)

const (
	passwordHelp = "The password is asked for, or read from standard input, so that it is in no list of processes."
	tagsHelp     = "The tags management, policymaker, monitoring and administrator open the HTTP API, the web UI and these commands."
)

var userTags = []string{"management", "policymaker", "monitoring", "administrator", "impersonator"}

func userCommand() *cobra.Command {
	return plural("users", Group("user", "List, add, change and delete users",
		userListing.command("user", "list"), addUserCommand(), setPasswordCommand(), setTagsCommand(), deleteUserCommand(),
		limitedUsers.listCommand(), limitedUsers.setCommand(), limitedUsers.clearCommand()))
}

func plural(alias string, cmd *cobra.Command) *cobra.Command {
	cmd.Aliases = []string{alias}
	return cmd
}

func (c *Call) user() object { return global("users", "user", c.Args[0]) }

func addUserCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add USER",
		Short: "Add a user",
		Long:  "Add a user, who then needs 'warren permission set'.\n" + passwordHelp + "\n" + tagsHelp,
		Example: `  warren user add ann --tags administrator
  warren user add shop < password.txt`,
		Args: asInUse,
	}
	tags := cmd.Flags().StringSlice("tags", []string{}, "`tags`, with commas between")
	noPassword := cmd.Flags().Bool("no-password", false, "log in only by certificate")
	return Command(cmd, func(c *Call) error {
		if err := c.request(http.MethodGet, c.user(), nil, nil); err == nil {
			return codedError{fmt.Errorf("%s exists: use set-password or set-tags", c.user().name), exitRefused}
		} else if !isNotFound(err) {
			return err
		}
		user := map[string]any{"tags": tags}
		if *noPassword {
			user["password_hash"] = ""
		} else {
			password, err := c.newPassword()
			if err != nil {
				return err
			}
			user["password"] = password
		}
		c.warnOfUnknownTags(*tags)
		return c.change("added", http.MethodPut, c.user(), user)
	})
}

func setPasswordCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:               "set-password USER",
		Short:             "Change a user's password",
		Long:              "Change a user's password.\n" + passwordHelp,
		Example:           `  warren user set-password ann`,
		Args:              asInUse,
		ValidArgsFunction: Positions(Names("users")),
	}, func(c *Call) error {
		var user struct{ Tags any }
		if err := c.request(http.MethodGet, c.user(), nil, &user); err != nil {
			return err
		}
		password, err := c.newPassword()
		if err != nil {
			return err
		}
		return c.change("changed the password of", http.MethodPut, c.user(), map[string]any{"tags": user.Tags, "password": password})
	})
}

func setTagsCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:               "set-tags USER [TAG]...",
		Short:             "Replace a user's tags",
		Long:              "Replace a user's tags.\n" + tagsHelp,
		Example:           `  warren user set-tags ann monitoring policymaker`,
		Args:              asInUse,
		ValidArgsFunction: Positions(Names("users"), choices(userTags...)),
	}, func(c *Call) error {
		if err := c.request(http.MethodGet, c.user(), nil, nil); err != nil { // a PUT would add the user
			return err
		}
		c.warnOfUnknownTags(c.Args[1:])
		return c.change("changed the tags of", http.MethodPut, c.user(), map[string]any{"tags": strings.Join(c.Args[1:], ",")})
	})
}

func deleteUserCommand() *cobra.Command {
	return Command(Destructive(&cobra.Command{
		Use:               "delete USER",
		Short:             "Delete a user",
		Example:           `  warren user delete ann`,
		Args:              asInUse,
		ValidArgsFunction: Positions(Names("users")),
	}), func(c *Call) error { return c.remove(c.user(), ", with its permissions") })
}

func (c *Call) newPassword() (string, error) {
	if !isTerminal(c.Stdin) {
		return interruptible(c, func() (string, error) { return client.ReadPassword(c.Stdin) })
	}
	first, err := c.askUnseen("New password: ")
	if err != nil {
		return "", err
	}
	second, err := c.askUnseen("Again: ")
	if err != nil {
		return "", err
	}
	if !bytes.Equal(first, second) {
		return "", errors.New("the passwords differ")
	}
	return client.ReadPassword(bytes.NewReader(first))
}

func (c *Call) askUnseen(prompt string) ([]byte, error) {
	terminal := int(c.Stdin.(*os.File).Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return nil, err
	}
	fmt.Fprint(c.Stderr, prompt)
	answer, err := interruptible(c, func() ([]byte, error) { return term.ReadPassword(terminal) })
	fmt.Fprintln(c.Stderr)
	return answer, errors.Join(err, term.Restore(terminal, state)) // an interrupted read leaves the echo off
}
