package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/amqpclient"
	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/cli/output"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitDenied      = 4
	exitNotFound    = 5
	exitRefused     = 6
	exitUnroutable  = 7
	exitLoss        = 8
	exitInterrupted = 130
)

// A URL in the wrong place is quoted by whatever refuses it.
var passwordInURL = regexp.MustCompile(`(://[^\s:/@]*:)\S*@`)

type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

// Usage marks a mistake in the command line.
func Usage(err error) error { return codedError{err, exitUsage} }

// Execute runs the command line, prints any error as one line, and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	parsed := false
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		parsed = err == nil
		return err
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		// pflag would quote all of -pPASSWORD.
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
			return fmt.Errorf("unknown flag: -%s", unknown.GetSpecifiedName())
		}
		return err
	})
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !parsed {
		err = Usage(fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath()))
	}
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = codedError{err, exitInterrupted}
	}
	line := passwordInURL.ReplaceAllString(strings.Join(strings.Fields(err.Error()), " "), "$1***@")
	fmt.Fprintln(root.ErrOrStderr(), "warren:", output.Line(line))
	return exitCode(err)
}

func exitCode(err error) int {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	if answer, ok := errors.AsType[*client.Error](err); ok {
		return exitCodeOfStatus(answer.Status)
	}
	if refusal, ok := errors.AsType[*amqpclient.Refusal](err); ok {
		return exitCodeOfReply(refusal.Code)
	}
	_, noHTTP := errors.AsType[*client.NetworkError](err)
	_, noAMQP := errors.AsType[*amqpclient.NetworkError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case noHTTP || noAMQP:
		return exitUnavailable
	default:
		return exitFailed
	}
}

func exitCodeOfStatus(status int) int {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return exitDenied
	case status == http.StatusNotFound:
		return exitNotFound
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return exitUnavailable
	case status/100 == 4:
		return exitRefused
	default:
		return exitFailed
	}
}

func exitCodeOfReply(code amqp.ReplyCode) int {
	switch code {
	case amqp.AccessRefused, amqp.NotAllowed:
		return exitDenied
	case amqp.NotFound:
		return exitNotFound
	case amqp.ConnectionForced:
		return exitUnavailable
	case amqp.InternalError:
		return exitFailed
	default:
		return exitRefused
	}
}
