package node

import (
	"cmp"
	"context"
	"math"
	"net"
	"net/http"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/auth/certs"
	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/manage/api"
	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/manage/rates"
	"github.com/warren-broker/warren/internal/manage/ui"
	"github.com/warren-broker/warren/internal/node/version"
	"github.com/warren-broker/warren/queue"
)

var machineRules = definitions.Rules{
	CheckQueue: fsm.CheckQueue, CheckExchange: fsm.CheckExchange, CheckBinding: fsm.CheckBinding,
	CheckPolicy: fsm.CheckPolicy, CheckPattern: fsm.CheckPattern, CheckSetting: queue.CheckPolicyKey,
	IsArgument: queue.IsArgument, IsExchangeArgument: fsm.IsExchangeArgument,
}

// managementHandler serves the HTTP and HTTPS ports. Its background work ends with the context.
func (n *node) managementHandler(ctx context.Context) http.Handler {
	sampler := rates.NewSampler(n.cluster)
	n.tasks.Go(func() { sampler.Run(ctx) })
	n.tasks.Go(func() { n.shareResources(ctx) })
	n.tasks.Go(func() { n.logAudit(ctx) })
	config := api.Config{
		Operator: n.newOperator(), Broker: n.cluster, Rates: sampler, Logger: n.logger,
		Auth: countedAuth{n.auth, &n.logins}, Logins: &n.logins, SingleSignOn: n.singleSignOn(),
		MaxConnections: n.settings.MaxConnections, Sockets: func() int { return n.amqp.Stats().Sockets },
		Rules: machineRules, Grants: fsm.Grants, Limits: n.settings.Limits(),
		MaxMessageBytes: n.settings.MaxMessageBytes, FrameMaxBytes: n.settings.FrameMaxBytes,
		NodeName: n.name, Version: version.Current().Number(), Listeners: n.describeListeners(),
		ReceiveBackup: n.receiveBackup, Ready: n.probes.ready, Pages: ui.Handler(),
	}
	if n.settings.TLSCertFile != "" {
		config.CertificateExpiry = n.certificateExpiry
	}
	return api.New(config)
}

func (n *node) describeListeners() (listeners []api.Listener) {
	protocols := map[string]string{"amqps": "amqp/ssl", "metrics": "http/prometheus"}
	for _, l := range n.listeners.bound {
		address := l.Addr().(*net.TCPAddr)
		listeners = append(listeners, api.Listener{Node: n.name, Protocol: cmp.Or(protocols[l.name], l.name), IPAddress: address.IP.String(), Port: address.Port})
	}
	return listeners
}

// shareResources lets every node report on this one.
func (n *node) shareResources(ctx context.Context) {
	n.cluster.SetResources(n.resources())
	for beat.Wait(ctx, 2*time.Second) {
		n.cluster.SetResources(n.resources())
	}
}

// resources has no count of files on a system without /proc.
func (n *node) resources() cluster.Resources {
	status := n.alarms.Status()
	used := cluster.Resources{
		Processors: runtime.GOMAXPROCS(0), ProcessID: os.Getpid(),
		MemoryUsedBytes: status.MemoryUsedBytes, MemoryLimitBytes: status.MemoryLimitBytes,
		DiskFreeBytes: status.DiskFreeBytes, DiskFreeLimitBytes: status.DiskFreeLimitBytes,
	}
	if process, err := procfs.Self(); err == nil {
		open, _ := process.FileDescriptorsLen()
		used.OpenFiles = int64(open)
	}
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		used.OpenFilesLimit = int64(min(files.Cur, math.MaxInt64))
	}
	return used
}

// certificateExpiry reads the files that the listeners follow.
func (n *node) certificateExpiry() (time.Time, error) {
	files, err := certs.Load(certs.Files{Cert: n.settings.TLSCertFile, Key: n.settings.TLSKeyFile}, n.logger)
	if err != nil {
		return time.Time{}, err
	}
	served, err := files.ServerConfig(false).GetConfigForClient(nil)
	if err != nil {
		return time.Time{}, err
	}
	return served.Certificates[0].Leaf.NotAfter, nil
}
