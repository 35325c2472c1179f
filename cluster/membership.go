package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/cluster/internal/discovery"
	"github.com/warren-broker/warren/cluster/internal/peer"
)

// membership finds the other nodes, and founds or joins a cluster with them.
type membership struct {
	*process
	consensus *consensus
	proposer  *proposer

	gossip     *discovery.Gossip // nil for a node without peer ports
	found      wakeup            // gossip or a founder has news
	founder    founder
	waitReason atomic.Pointer[string] // why the node has no cluster yet
}

// listen opens the peer ports, if the node has any, and answers the given calls.
func (m *membership) listen(calls peer.Methods) error {
	if m.config.wantsPeers() {
		return m.openPorts(calls)
	}
	if len(m.folder.identity().Peers) > 0 {
		return fmt.Errorf("data folder %s belongs to a cluster of several nodes: start the node with its cluster secret and peer addresses", m.config.DataDir)
	}
	network, err := peer.New(m.id, nil, nil, "")
	if err != nil {
		return err
	}
	m.network = network
	network.HandleCalls(m.ctx, calls)
	return nil
}

func (m *membership) openPorts(calls peer.Methods) error {
	a, err := m.config.addresses()
	if err != nil {
		return err
	}
	listener, err := m.config.Host.Network.Listen(a.raft)
	if err != nil {
		return fmt.Errorf("--raft-addr: %w", err)
	}
	advertised := a.advertisedRaft(listener.Addr().(*net.TCPAddr).Port)
	m.network, err = peer.New(m.id, m.config.Secret, listener, advertised)
	if err != nil {
		_ = listener.Close()
		return err
	}
	m.network.DialWith(m.config.Host.Network.Dial)
	context.AfterFunc(m.ctx, m.network.Close)
	cluster := m.folder.identity().Cluster
	m.network.SetCluster(cluster)
	m.network.HandleCalls(m.ctx, calls)
	m.network.Serve()
	m.gossip, err = discovery.Start(discovery.Options{
		Self: discovery.Card{ID: m.id, Name: m.config.NodeName, Cluster: cluster, PeerAddress: advertised},
		Bind: a.gossip, Advertise: a.advertise, Secret: m.config.Secret, Logger: m.log,
		Transport: m.config.Host.Network.ListenForGossip(a.gossip),
		Found: func(card discovery.Card) {
			m.network.Learn(card.ID, card.PeerAddress)
			m.found.wake()
		},
	})
	return err
}

// enterCluster announces the cluster that is on disk, and begins a founder's log.
func (m *membership) enterCluster() error {
	self := m.folder.identity()
	if last, _ := m.store.LastIndex(); self.Plan != nil && last == 0 && m.snapshotIndex() == 0 {
		first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(self.Plan.configuration())}
		if err := m.store.StoreLog(first); err != nil {
			return err
		}
	}
	m.network.SetCluster(self.Cluster)
	if m.gossip != nil {
		m.gossip.SetCluster(self.Cluster)
	}
	m.waitReason.Store(nil)
	return nil
}

// waitFor records, and logs once, what keeps the node from serving.
func (m *membership) waitFor(level slog.Level, format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	old := m.waitReason.Swap(&reason)
	if old == nil || *old != reason {
		m.log.Log(m.ctx, level, "not serving yet", "reason", reason)
	}
}
