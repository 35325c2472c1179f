// Package node wires one node together: the cluster, the listeners and the
// alarms. Nothing else does.
//
// It may import every other package.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/federation"
	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/manage/metrics"
	"github.com/warren-broker/warren/internal/manage/rates"
	"github.com/warren-broker/warren/internal/node/alarm"
	"github.com/warren-broker/warren/internal/node/config"
	"github.com/warren-broker/warren/internal/node/version"
	"github.com/warren-broker/warren/transport"
	"github.com/warren-broker/warren/transport/amqp091"
	"github.com/warren-broker/warren/transport/amqp10"
)

// node holds the parts of a running node.
type node struct {
	logins    rates.Logins
	settings  *config.Config
	logger    *slog.Logger
	name      string
	listeners *listeners
	probes    probes
	latencies *metrics.Latencies

	cluster *cluster.Node
	sources loginSources
	auth    *auth.Authenticator
	alarms  *alarm.Monitor
	amqp    *transport.Server
	api     *http.Server
	links   *federation.Service

	tasks  sync.WaitGroup
	failed chan error // the first failure of a listener
}

// Run serves until ctx ends, and then stops in good order. It returns an error
// if the node cannot start or cannot go on.
func Run(ctx context.Context, settings *config.Config, logger *slog.Logger) error {
	listeners, err := listen(settings, logger)
	if err != nil {
		return err
	}
	defer listeners.close()
	n := &node{settings: settings, logger: logger, listeners: listeners, latencies: metrics.NewLatencies(), failed: make(chan error, 1)}
	defer n.tasks.Wait()

	// Opening a large log takes a while, and the node is live meanwhile.
	probes := n.newHTTPServer(n.probes.handler(settings.Pprof))
	defer probes.Close()
	n.serve(probes.Serve, listeners.metrics)

	background, stopBackground := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBackground()
	if err := n.start(background); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		logger.Info("stopping")
	case err = <-n.cluster.Failed():
	case err = <-n.failed:
	}
	stopErr := n.stop(stopBackground)
	if err != nil {
		return err // what goes wrong while stopping follows from it
	}
	return stopErr
}

// start leaves nothing running if it fails. Its background work ends with ctx.
func (n *node) start(ctx context.Context) (err error) {
	document, err := readDefinitions(n.settings.DefinitionsFile)
	if err != nil {
		return err
	}
	n.sources, err = newLoginSources(n.settings, n.logger)
	if err != nil {
		return err
	}
	room, err := measureRoom(n.settings)
	if err != nil {
		return err
	}
	alarm.PaceCollector(room.memoryLimitBytes)
	relaxTimers()
	n.name, err = chooseName(n.settings)
	if err != nil {
		return err
	}
	n.cluster, err = cluster.Start(n.clusterConfig(room))
	if err != nil {
		return err
	}
	if err := recordName(n.settings.DataDir, n.name); err != nil {
		return errors.Join(err, n.cluster.Stop(ctx))
	}
	n.announce()

	n.alarms = alarm.New(alarm.Config{
		DataDir:            n.settings.DataDir,
		DiskFreeLimitBytes: room.diskFreeLimitBytes,
		MemoryLimitBytes:   room.memoryLimitBytes,
		Set:                n.cluster.SetAlarm,
		Logger:             n.logger,
	})
	n.auth = auth.New(n.cluster, n.sources.addTo(authOptions(n.settings)))
	n.amqp = transport.NewServer(n.transportConfig(room))
	n.api = n.newHTTPServer(n.managementHandler(ctx))
	n.links = federation.Start(federation.Config{Broker: n.cluster, Logger: n.logger, CheckPassword: n.auth.Password})

	n.tasks.Go(func() { n.alarms.Run(ctx) })
	n.tasks.Go(func() { n.sources.run(ctx) })
	n.tasks.Go(func() { n.adviseOnLogins(ctx) })
	n.afterImport(ctx, document, func() {
		n.probes.started.Store(&started{ready: n.cluster.Ready, metrics: n.metricsHandler()})
		n.serve(n.speak(amqp091.Protocol, amqp10.Protocol), n.listeners.amqp, n.listeners.amqps)
		n.serveProtocols()
		n.serve(n.api.Serve, n.listeners.http, n.listeners.https)
	})
	return nil
}

func (n *node) announce() {
	attributes := []any{"node", n.name, "version", version.Current().Version, "data_dir", n.settings.DataDir}
	for _, l := range n.listeners.bound {
		attributes = append(attributes, l.name, l.Addr().String())
	}
	n.logger.Info("started", attributes...)
	if unknown := n.settings.UnknownVariables; len(unknown) > 0 {
		n.logger.Warn("ignoring variables that name no setting", "variables", unknown)
	}
}

// speak returns the server for a port that the protocols share.
func (n *node) speak(protocols ...transport.Protocol) func(net.Listener) error {
	return func(l net.Listener) error { return n.amqp.Serve(l, protocols...) }
}

// serve runs a server on each listener that is not off.
func (n *node) serve(serve func(net.Listener) error, listeners ...net.Listener) {
	for _, l := range listeners {
		if l == nil {
			continue
		}
		n.tasks.Go(func() {
			if err := serve(l); err != nil && !errors.Is(err, http.ErrServerClosed) {
				select {
				case n.failed <- fmt.Errorf("serve on %s: %w", l.Addr(), err):
				default:
				}
			}
		})
	}
}

// stop closes the clients first, because releasing what they hold needs the
// cluster. They get half the time, so that a stuck one cannot cost the handover.
func (n *node) stop(stopBackground func()) error {
	n.probes.stopping.Store(true)
	all, cancel := context.WithTimeout(context.Background(), n.settings.ShutdownTimeout)
	defer cancel()
	half, cancel := context.WithTimeout(all, n.settings.ShutdownTimeout/2)
	defer cancel()

	var closing sync.WaitGroup
	for _, shutdown := range []func(context.Context) error{n.amqp.Shutdown, n.api.Shutdown, n.links.Shutdown} {
		closing.Go(func() {
			if err := shutdown(half); err != nil {
				n.logger.Warn("dropped clients that did not close in time", "error", err)
			}
		})
	}
	closing.Wait()
	n.api.Close()
	stopBackground()
	return n.cluster.Stop(all)
}
