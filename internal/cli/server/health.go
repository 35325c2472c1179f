package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/node/config"
)

const (
	healthTimeout  = 4 * time.Second
	maxReasonBytes = 1024
)

func newHealthCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Exit with 0 if the node on this host can serve clients",
		Long: `Ask the node on this host whether it can serve clients, and exit with 0 if so. It needs no login.
The node's metrics-addr is found as 'warren serve' finds it: by flag, variable or --config file.`,
		Example: "  warren health\n  warren health --config /etc/warren/warren.toml",
		Args:    cobra.NoArgs,
	}
	flags := config.AddFlagsOf(cmd.Flags(), "metrics-addr")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := flags.Load(os.Environ())
		if err != nil {
			return err
		}
		if err := askReadiness(settings.MetricsAddr); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "ready")
		return nil
	}
	return cmd
}

func askReadiness(listener string) error {
	host, port, err := net.SplitHostPort(listener)
	if err != nil {
		return errors.New("readiness is served on metrics-addr, which is off")
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	direct := http.Client{Timeout: healthTimeout, Transport: &http.Transport{}} // never through a proxy
	response, err := direct.Get("http://" + net.JoinHostPort(host, port) + "/readyz")
	if err != nil {
		return fmt.Errorf("no answer from the node: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes)) // the status stands in
	return fmt.Errorf("not ready: %s", cmp.Or(strings.TrimSpace(string(reason)), response.Status))
}
