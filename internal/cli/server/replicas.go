package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli"
	"github.com/warren-broker/warren/internal/cli/client"
)

// resizePatience outlasts an election, and the exit of a node that removes itself.
const resizePatience = 30 * time.Second

// installedSettings names the variable in which the chart passes the warren.toml of the
// release as it stands before the change. It is unset while there is no release.
const installedSettings = "INSTALLED_SETTINGS"

// newPrepareReplicasCommand is the chart's hook, which has no shell to decide in.
func newPrepareReplicasCommand() *cobra.Command {
	return cli.Command(&cobra.Command{
		Use:    "prepare-replicas SIZE HEADLESS-SERVICE",
		Short:  "Resize the cluster before its StatefulSet is scaled",
		Args:   cobra.ExactArgs(2),
		Hidden: true,
	}, prepareReplicas)
}

func prepareReplicas(c *cli.Call) error {
	size, err := strconv.Atoi(c.Args[0])
	if err != nil {
		return cli.Usage(fmt.Errorf("SIZE must be a number, not %q", c.Args[0]))
	}
	pods, err := countPods(c, os.Getenv(installedSettings), c.Args[1])
	if err != nil {
		return err
	}
	deadline := time.Now().Add(resizePatience)
	for {
		err = c.API.Do(c, http.MethodPut, "cluster/size", map[string]int{"size": size}, nil)
		switch {
		case err == nil:
			return c.Report("the cluster's size is %d", size)
		case isOutage(err) && pods != 0 && pods != size && time.Now().Before(deadline):
			time.Sleep(time.Second)
		case mayScaleWithoutResize(pods, size, err):
			return c.Report("going on, since no pod is to go, but the size was not set: %v", err)
		default:
			return fmt.Errorf("cannot resize the cluster to %d members, so the pods stay as they are: %w", size, err)
		}
	}
}

// countPods returns 0 if it cannot tell. Addresses alone would leave out the pods that are
// pending, and the installed settings alone those that 'kubectl scale' has added.
func countPods(ctx context.Context, installed, service string) (int, error) {
	if installed == "" {
		return 0, nil
	}
	settings := struct{ Expect int }{Expect: 1}
	if err := toml.Unmarshal([]byte(installed), &settings); err != nil {
		return 0, fmt.Errorf("%s: %w", installedSettings, err)
	}
	addresses, err := net.DefaultResolver.LookupHost(ctx, service)
	if err != nil && !isUnknownHost(err) {
		return 0, err
	}
	return max(settings.Expect, len(addresses)), nil
}

// mayScaleWithoutResize lets through an upgrade that takes no pod away, for it may be
// the one that mends the cluster. Growth that a running cluster refuses would only hang.
func mayScaleWithoutResize(pods, size int, failure error) bool {
	if pods == 0 {
		return isUnknownHost(failure) // no Service yet: Argo CD runs the hook before a first install too
	}
	return pods == size || pods < size && isOutage(failure)
}

func isUnknownHost(err error) bool {
	failure, ok := errors.AsType[*net.DNSError](err)
	return ok && failure.IsNotFound
}

func isOutage(err error) bool {
	if answer, ok := errors.AsType[*client.Error](err); ok {
		return answer.Status >= http.StatusInternalServerError
	}
	_, unanswered := errors.AsType[*client.NetworkError](err)
	return unanswered
}
