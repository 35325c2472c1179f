package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren-broker/warren/internal/cli"
	"github.com/warren-broker/warren/internal/cli/client"
)

// resizePatience outlasts an election, and the exit of a node that removes itself.
const resizePatience = 30 * time.Second

// newPrepareReplicasCommand is the chart's hook, which has no shell to decide in.
func newPrepareReplicasCommand() *cobra.Command {
	return cli.Command(&cobra.Command{
		Use:    "prepare-replicas SIZE HEADLESS-SERVICE",
		Short:  "Resize the cluster before its StatefulSet is scaled",
		Args:   cobra.ExactArgs(2),
		Hidden: true,
	}, func(c *cli.Call) error {
		size, err := strconv.Atoi(c.Args[0])
		if err != nil {
			return cli.Usage(fmt.Errorf("SIZE must be a number, not %q", c.Args[0]))
		}
		pods, err := countAddresses(c, c.Args[1])
		if err != nil {
			return err
		}
		resize := func() error { return c.API.Do(c, http.MethodPut, "cluster/size", map[string]int{"size": size}, nil) }
		err = resize()
		for deadline := time.Now().Add(resizePatience); isOutage(err) && pods != size && pods != 0 && time.Now().Before(deadline); err = resize() {
			time.Sleep(time.Second)
		}
		switch {
		case err == nil:
			return c.Report("the cluster's size is %d", size)
		case mayScaleWithoutResize(pods, size, err):
			return c.Report("going on, since none of the %d pods is to go, but the size was not set: %v", pods, err)
		default:
			return fmt.Errorf("cannot go from %d to %d members, so the pods stay as they are: %w", pods, size, err)
		}
	})
}

// mayScaleWithoutResize lets through an upgrade that takes no pod away, for it may be
// the one that mends the cluster. Growth that a running cluster refuses would only hang.
func mayScaleWithoutResize(pods, size int, failure error) bool {
	return pods == size || pods < size && isOutage(failure)
}

func isOutage(err error) bool {
	if answer, ok := errors.AsType[*client.Error](err); ok {
		return answer.Status >= http.StatusInternalServerError
	}
	_, unanswered := errors.AsType[*client.NetworkError](err)
	return unanswered
}

func countAddresses(ctx context.Context, name string) (int, error) {
	addresses, err := net.DefaultResolver.LookupHost(ctx, name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return 0, nil
	}
	return len(addresses), err
}
