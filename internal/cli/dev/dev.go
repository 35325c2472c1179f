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
	"path"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

const readyTimeout = time.Minute

// Options describe the cluster, or each of two.
type Options struct {
	Binary     string // of warren
	Nodes      int
	Sites      int
	DataDir    string
	PortOffset int
	Protocols  bool // serve MQTT, STOMP and WebSocket too
	Output     io.Writer

	site string // the name of one of two clusters
}

// Run returns once ctx has ended and all nodes have stopped, or if a cluster
// cannot start.
func Run(ctx context.Context, o Options) error {
	if err := o.check(); err != nil {
		return err
	}
	sites := o.sites()
	for _, site := range sites {
		if err := site.prepareFolder(); err != nil {
			return err
		}
	}
	console := &console{out: o.Output}
	running, stop := context.WithCancelCause(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop(nil)

	ready := make(chan struct{})
	var nodes []*process
	for _, site := range sites {
		for i := range o.Nodes {
			node := &process{name: path.Join(site.site, nodeName(i)), binary: o.Binary, args: site.serveArgs(i), console: console}
			nodes = append(nodes, node)
			group.Go(func() { stop(node.supervise(running, ready)) })
		}
	}
	if err := bringUp(running, sites); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	close(ready)
	console.print(o.banner(sites, nodes))
	<-running.Done()
	return nil
}

func bringUp(ctx context.Context, sites []Options) error {
	for _, site := range sites {
		if err := site.awaitReady(ctx); err != nil {
			return err
		}
	}
	if len(sites) == 1 {
		return nil
	}
	return linkSites(ctx, sites[0], sites[1])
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

func (o Options) banner(sites []Options, nodes []*process) string {
	var text strings.Builder
	text.WriteString("\nWarren is ready.\n\n")
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tPID\tAMQP\tHTTP\tMETRICS")
	for n, node := range nodes {
		site, i := sites[n/o.Nodes], n%o.Nodes
		fmt.Fprintf(table, "%s\t%d\tamqp://guest:guest@%s/\thttp://%s/\thttp://%s/metrics\n",
			node.name, node.pid.Load(), site.addr(amqpPort+i), site.addr(httpPort+i), site.addr(metricsPort+i))
	}
	o.listProtocols(table, sites, nodes)
	table.Flush()
	fmt.Fprintf(&text, "\nData stays in %s. A node that you kill starts again after %v. Ctrl-C stops all.\n\n", o.DataDir, restartDelay)
	if len(sites) > 1 {
		text.WriteString(crossingAdvice(sites[0], sites[1]))
	}
	return text.String()
}
