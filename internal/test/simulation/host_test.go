package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/cluster"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store/waitlock"
)

const (
	maxHosts             = 5
	raftPort, gossipPort = 25672, 25673
)

// host is a computer with a supervisor, which starts the node whenever it is wanted and not running.
type host struct {
	world  *world
	number int
	name   string
	disk   *disk

	wanted    atomic.Bool
	removable atomic.Bool   // the operator may have removed it from the cluster
	build     atomic.Uint32 // the machine version of its next process
	process   atomic.Pointer[process]
}

// process is one run of a node.
type process struct {
	*host
	build  uint32
	access *networkAccess
	node   atomic.Pointer[cluster.Node] // set once it has started

	ctx      context.Context // ends when it dies
	cancel   context.CancelFunc
	dying    sync.Once
	downtime time.Duration // set before ctx ends

	serving      context.Context // of its clients
	closeClients context.CancelFunc
	stopping     waitlock.Mutex // a second Node.Stop would wait for a sync.Mutex
}

func (p *process) dead() bool { return p.ctx.Err() != nil }

// running returns the host's process, if that takes clients.
func (h *host) running() *process {
	p := h.process.Load()
	if p == nil || p.serving.Err() != nil || p.node.Load() == nil {
		return nil
	}
	return p
}

func (h *host) supervise(ctx context.Context) {
	for ctx.Err() == nil {
		if !h.wanted.Load() {
			pause(ctx, 500*time.Millisecond)
			continue
		}
		p := &process{host: h, build: h.build.Load()}
		p.ctx, p.cancel = context.WithCancel(context.Background())
		p.serving, p.closeClients = context.WithCancel(p.ctx)
		p.access = &networkAccess{network: h.world.network, host: h.number, dead: p.dead}
		p.access.change(func() { p.access.unpowered[h.number] = false })
		h.process.Store(p)
		h.world.processes.Go(p.run)
		select {
		case <-p.ctx.Done():
		case <-ctx.Done():
			p.kill(0)
		}
		pause(ctx, max(p.downtime, time.Millisecond))
	}
}

func (p *process) run() {
	w := p.world
	w.note("%s starts, with machine version %d", p.name, p.build)
	node, err := cluster.Start(p.config())
	if err != nil {
		p.exit(err)
		return
	}
	p.node.Store(node)
	select {
	case err := <-node.Failed():
		p.exit(err)
	case <-p.ctx.Done():
	}
	stats := node.Stats()
	w.count("snapshots", int(stats.Snapshots))
	w.count("snapshots installed", int(stats.Installs))
	p.stop() // it only ends the goroutines, which reach nothing any more
}

func (p *process) stop() {
	p.stopping.Lock()
	defer p.stopping.Unlock()
	if node := p.node.Load(); node != nil {
		_ = node.Stop(p.ctx) // a slow or dead disk makes it fail
	}
}

// exit ends a process that has given up. Only a removal is a good reason for that.
func (p *process) exit(err error) {
	switch {
	case p.dead():
	case p.removable.Load() && strings.Contains(err.Error(), "removed"):
		p.world.note("%s exits: %v", p.name, err)
	default:
		p.world.found("%s has stopped by itself: %v", p.name, err)
	}
	p.kill(2 * time.Second)
}

// kill leaves the page cache whole, and has the kernel close the sockets.
func (p *process) kill(downtime time.Duration) { p.die(downtime, false) }

func (p *process) die(downtime time.Duration, powerLost bool) {
	p.dying.Do(func() {
		p.downtime = downtime
		p.access.change(func() { p.access.unpowered[p.number] = powerLost })
		p.cancel()
		p.access.release(powerLost)
	})
	if powerLost { // even if the process was gone already
		p.disk.losePower()
	}
}

// terminate stops the node as SIGTERM does.
func (p *process) terminate(downtime time.Duration) {
	p.closeClients()
	time.Sleep(time.Millisecond) // for them to leave
	p.stop()
	p.kill(downtime)
}

func (p *process) config() cluster.Config {
	w, address := p.world, hostAddress(p.number)
	config := cluster.Config{
		NodeName: p.name, DataDir: "/data", Secret: []byte("secret"), Version: fmt.Sprint(p.build),
		RaftAddr: netip.AddrPortFrom(address, raftPort).String(), GossipAddr: netip.AddrPortFrom(address, gossipPort).String(),
		Founding: func() (command.Found, error) { return command.Found{User: command.User{Name: "guest"}}, nil },
		Logger:   slog.New(nodeLog{p}),
		Host:     cluster.Host{Disk: diskAccess{p.disk, p.dead}, Network: p.access, MachineVersion: p.build},

		SegmentBytes: w.plan.SegmentBytes, SnapshotEveryBytes: w.plan.SnapshotEveryBytes, TrailingLogBytes: w.plan.TrailingLogBytes,
	}
	peers := maxHosts
	if !w.founded.Load() {
		peers, config.Expect = w.plan.Nodes, w.plan.Nodes
	}
	for peer := range peers {
		config.Join = append(config.Join, hostAddress(peer).String())
	}
	return config
}
