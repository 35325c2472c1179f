package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/discovery"
	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/cluster/internal/raftnet"
	"github.com/warren-broker/warren/internal/store"
)

const (
	// electionTimeout applies to a silent leader. A dead process is replaced much sooner.
	electionTimeout = time.Second

	// maxAppendEntries keeps a request to a lagging follower near 16 MiB.
	maxAppendEntries = 32
)

// Start opens the data folder and the peer ports. It does not wait for a quorum.
// It writes nothing until the ports are bound and the reachable peers raise no objection.
func Start(config Config) (*Node, error) {
	n, err := startNode(config)
	if errors.Is(err, errInvitedBack) {
		return startNode(config)
	}
	return n, err
}

func newNode(config Config) (*Node, error) {
	config, err := config.settled()
	if err != nil {
		return nil, err
	}
	n := &Node{config: config, started: time.Now(), log: config.Logger, failed: make(chan error, 1), found: newBell()}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.reads.turn = make(chan struct{}, 1)
	n.replica = newReplica(n)
	n.watchdog = time.AfterFunc(math.MaxInt64, n.giveUpEpoch)
	return n, nil
}

func startNode(config Config) (*Node, error) {
	n, err := newNode(config)
	if err != nil {
		return nil, err
	}
	if err := n.start(); err != nil {
		n.cancel(err)
		_ = n.close(context.Background()) // the first error says more
		return nil, err
	}
	return n, nil
}

func (n *Node) start() (err error) {
	if n.folder, err = inspectFolder(n.config.DataDir); err != nil {
		return err
	}
	identity := n.folder.identity()
	if identity.DivergedAt != 0 {
		return n.folder.diverged(identity.DivergedAt)
	}
	n.id = identity.Node
	if err := n.listen(identity); err != nil {
		return err
	}
	if n.gossip != nil {
		if err := n.vetPeers(); err != nil {
			return err
		}
		if err := n.vetMembership(); err != nil {
			return err
		}
	}
	if err := n.openStorage(); err != nil {
		return err
	}
	if n.gossip != nil {
		n.workers.Go(n.keepFindingPeers)
	}
	if identity.Cluster != "" {
		return n.startRaft()
	}
	n.admission.Go(n.seekAdmission)
	return nil
}

func (n *Node) listen(identity identity) (err error) {
	if !n.config.wantsPeers() {
		if len(identity.Peers) > 0 {
			return fmt.Errorf("data folder %s belongs to a cluster of several nodes: start the node with its cluster secret and peer addresses", n.config.DataDir)
		}
		n.network, err = peer.New(n.id, nil, nil, "")
		return err
	}
	a, err := n.config.addresses()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", a.raft.String())
	if err != nil {
		return fmt.Errorf("--raft-addr: %w", err)
	}
	advertised := listener.Addr().String()
	if bound, ok := listener.Addr().(*net.TCPAddr); ok && (a.advertise.IsValid() || bound.IP.IsUnspecified()) {
		host := ""
		if a.advertise.IsValid() {
			host = a.advertise.String()
		}
		advertised = net.JoinHostPort(host, strconv.Itoa(bound.Port))
	}
	if n.network, err = peer.New(n.id, n.config.Secret, listener, advertised); err != nil {
		_ = listener.Close()
		return err
	}
	context.AfterFunc(n.ctx, n.network.Close)
	n.network.SetCluster(identity.Cluster)
	n.network.HandleCalls(n.ctx, n.methods())
	n.network.Serve()
	n.gossip, err = discovery.Start(discovery.Options{
		Self: discovery.Card{ID: n.id, Name: n.config.NodeName, Cluster: identity.Cluster, PeerAddress: advertised},
		Bind: a.gossip, Advertise: a.advertise, Secret: n.config.Secret, Logger: n.log,
		Found: func(card discovery.Card) {
			n.network.Learn(card.ID, card.PeerAddress)
			n.found.ring()
		},
	})
	return err
}

func (n *Node) openStorage() (err error) {
	if err := n.folder.create(); err != nil {
		return err
	}
	if err := n.refuseOrphanedLog(); err != nil {
		return err
	}
	n.store, err = store.Open(n.folder.logDir(), store.Options{
		SegmentBytes: n.config.SegmentBytes, OnFailure: n.fail, ObserveSync: n.config.Timers.Sync, Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.store.HoldLog(1) // until keepStorage knows better
	if err := n.folder.open(); err != nil {
		return err
	}
	n.founder.mu.Lock()
	defer n.founder.mu.Unlock()
	n.founder.mayFound = true
	return nil
}

// refuseOrphanedLog comes before the store is opened, because that repairs it.
func (n *Node) refuseOrphanedLog() error {
	f := n.folder
	if !f.fresh {
		return nil
	}
	orphaned, err := store.HasData(f.logDir())
	if orphaned {
		return f.damaged(votesName, "the file is missing")
	}
	return err
}

func (n *Node) storeIsEmpty() bool {
	last, _ := n.store.LastIndex()
	return last == 0 && n.store.Usage().SnapshotBytes == 0
}

// startRaft runs once the node's cluster is on disk. Until then it answers no Raft call.
func (n *Node) startRaft() error {
	identity := n.folder.identity()
	if identity.Plan != nil && n.storeIsEmpty() {
		first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(identity.Plan.configuration())}
		if err := n.store.StoreLog(first); err != nil {
			return err
		}
	}
	n.network.SetCluster(identity.Cluster)
	if n.gossip != nil {
		n.gossip.SetCluster(identity.Cluster)
	}
	n.transport = raftnet.New(n.ctx, n.id, n.network, n.store)
	r, err := n.newRaft()
	if err != nil {
		return err
	}
	n.raft = r
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			n.changed.notify()
		}
		return false
	}))
	n.admitted.Store(true)
	n.obstacle.Store(nil)
	n.network.Handle(linkService, n.serveLink)
	n.transport.Attach(r)
	for _, work := range []func(){n.hastenElections, n.leadWhenElected, n.keepUplink, n.keepEpoch, n.keepStorage, n.keepHashing, n.recordVersion} {
		n.workers.Go(work)
	}
	return nil
}

func (n *Node) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(n.id)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	c.CommitTimeout = time.Second // the transport pushes commits
	c.MaxAppendEntries, c.BatchApplyCh = maxAppendEntries, true
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true

	// Raft counts entries. keepStorage snapshots and holds the log by bytes instead.
	c.SnapshotInterval, c.SnapshotThreshold, c.TrailingLogs = time.Hour, math.MaxUint64, 0

	// What matters in raft's log is reported here in Warren's own terms.
	level := hclog.Off
	if n.log.Enabled(n.ctx, slog.LevelDebug) {
		level = hclog.Info
	}
	bridge := slog.NewLogLogger(n.log.With("from", "raft").Handler(), slog.LevelDebug)
	c.Logger = hclog.New(&hclog.LoggerOptions{Level: level, Output: bridge.Writer(), DisableTime: true})
	return c
}
