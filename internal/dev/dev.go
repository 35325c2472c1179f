// Package dev runs a cluster on loopback, as child processes of one terminal.
//
// It imports none of the project's packages: it runs the binary.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

const readyTimeout = time.Minute

// Options describe the cluster.
type Options struct {
	Binary     string // of warren
	Nodes      int
	DataDir    string
	PortOffset int
	Output     io.Writer
}

// Run returns once ctx has ended and all nodes have stopped, or if the cluster
// cannot start.
func Run(ctx context.Context, o Options) error {
	if err := o.check(); err != nil {
		return err
	}
	if err := o.prepareFolder(); err != nil {
		return err
	}
	console := &console{out: o.Output}
	running, stop := context.WithCancelCause(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop(nil)

	ready := make(chan struct{})
	nodes := make([]*process, o.Nodes)
	for i := range nodes {
		nodes[i] = &process{name: nodeName(i), binary: o.Binary, args: o.serveArgs(i), console: console}
		group.Go(func() { stop(nodes[i].supervise(running, ready)) })
	}
	if err := o.awaitReady(running); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	close(ready)
	console.print(o.banner(nodes))
	<-running.Done()
	return nil
}

func (o Options) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, errors.New("the cluster did not get ready in a minute"))
	defer cancel()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: time.Second}
	for i := 0; i < o.Nodes; {
		// The pause comes first, so that a node whose port is taken fails before the port's owner answers for it.
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(100 * time.Millisecond):
		}
		if response, err := client.Get("http://" + o.addr(metricsPort+i) + "/readyz"); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				i++
			}
		}
	}
	return nil
}

func (o Options) banner(nodes []*process) string {
	var text strings.Builder
	text.WriteString("\nWarren is ready.\n\n")
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tPID\tAMQP\tHTTP\tMETRICS")
	for i, node := range nodes {
		fmt.Fprintf(table, "%s\t%d\tamqp://guest:guest@%s/\thttp://%s/\thttp://%s/metrics\n",
			node.name, node.pid.Load(), o.addr(amqpPort+i), o.addr(httpPort+i), o.addr(metricsPort+i))
	}
	table.Flush()
	fmt.Fprintf(&text, "\nData stays in %s. A node that you kill starts again after %v. Ctrl-C stops all.\n\n", o.DataDir, restartDelay)
	return text.String()
}
