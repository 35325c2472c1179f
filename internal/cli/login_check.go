package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
)

// loginReport is the answer of /api/auth/check.
type loginReport struct {
	Accepted bool   `json:"accepted"`
	Reason   string `json:"reason,omitempty"`
	Sources  []struct {
		Source string `json:"source"`
		Answer string `json:"answer"`
	} `json:"sources"`

	Name        string   `json:"name,omitempty"`
	Source      string   `json:"source,omitempty"`
	ExpiresAt   string   `json:"expires_at,omitempty"`
	Tags        []string `json:"tags"`
	Scopes      []string `json:"scopes"`
	Permissions []struct {
		VHost      string `json:"vhost"`
		Access     string `json:"access"`
		Name       string `json:"name"`
		RoutingKey string `json:"routing_key,omitempty"`
	} `json:"permissions"`
}

func loginCheckCommand() *cobra.Command {
	return Command(&cobra.Command{
		Use:   "login-check [USER]",
		Short: "Say why a token or a login is refused, or what it grants",
		Long: "Say why a token or a login is refused, or what it grants.\n" +
			"The password, or without a user the token, is read from standard input. You must be an administrator.",
		Example: "  warren login-check ann\n  warren login-check < token.jwt",
		Args:    cobra.MaximumNArgs(1),
	}, checkLogin)
}

func checkLogin(c *Call) error {
	user := strings.Join(c.Args, "")
	secret, err := c.readSecret()
	if err != nil {
		return Usage(err)
	}
	var report loginReport
	if err := c.API.Do(c, http.MethodPost, "auth/check", map[string]string{"username": user, "password": secret}, &report); err != nil {
		return err
	}
	if c.JSON {
		err = output.JSON(c.Stdout, report)
	} else {
		err = c.printLogin(report)
	}
	if err == nil && !report.Accepted {
		return codedError{errors.New("the login is refused: " + report.Reason), exitRefused}
	}
	return err
}

func (c *Call) readSecret() (string, error) {
	if !isTerminal(c.Stdin) {
		return interruptible(c, func() (string, error) { return client.ReadPassword(c.Stdin) })
	}
	typed, err := c.askUnseen("Password or token to check: ")
	return string(typed), err
}

func (c *Call) printLogin(report loginReport) error {
	line := func(label, text string) { fmt.Fprintf(c.Stdout, "%-9s %s\n", label+":", output.Line(text)) }
	for _, source := range report.Sources {
		line(source.Source, source.Answer)
	}
	if !report.Accepted {
		return nil
	}
	line("user", report.Name)
	line("expires", cmp.Or(report.ExpiresAt, "never"))
	line("tags", cmp.Or(strings.Join(report.Tags, " "), "none, so the HTTP API and the web UI are closed to it"))
	if report.Source != "internal" {
		line("scopes", cmp.Or(strings.Join(report.Scopes, " "), "none that is for this cluster"))
	}
	if len(report.Permissions) == 0 {
		line("vhosts", "none")
		return nil
	}
	var rows [][]string
	for _, p := range report.Permissions {
		rows = append(rows, []string{p.VHost, p.Access, p.Name, p.RoutingKey})
	}
	fmt.Fprintln(c.Stdout)
	return output.Table(c.Stdout, []string{"VHOST", "ACCESS", "NAMES", "ROUTING KEYS"}, rows)
}
