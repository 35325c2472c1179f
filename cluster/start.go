package cluster

import (
	"context"
	"errors"

	"github.com/warren-broker/warren/internal/store"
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

func newNode(config Config) (*Node, error) {
	config, err := config.settled()
	if err != nil {
		return nil, err
	}
	p := newProcess(config)
	c := &consensus{process: p}
	n := &Node{process: p, consensus: c, replica: newReplica(c)}
	n.guard = newRollbackGuard(n.replica)
	n.leader = &leader{process: p, consensus: c, replica: n.replica}
	n.proposer = newProposer(n.leader, func() {
		n.guard.caughtUp()
		n.membership.rememberPeers()
	})
	n.membership = &membership{process: p, consensus: c, proposer: n.proposer, found: newWakeup()}
	n.elector = &elector{process: p, consensus: c, membership: n.membership}
	return n, nil
}

func (n *Node) start() error {
	f, err := inspectFolder(n.config.Host.Disk, n.config.DataDir)
	if err != nil {
		return err
	}
	self := f.identity()
	n.folder, n.id = f, self.Node
	if self.DivergedAt != 0 {
		return f.diverged(self.DivergedAt)
	}
	m := n.membership
	if err := m.listen(n.methods()); err != nil {
		return err
	}
	if m.gossip != nil {
		if err := m.checkPeers(); err != nil {
			return err
		}
		if err := m.checkMembershipAtStart(); err != nil {
			return err
		}
	}
	if err := n.openStorage(); err != nil {
		return err
	}
	if m.gossip != nil {
		n.parts.Go(m.keepFindingPeers)
	}
	if self.Cluster != "" {
		return n.startParts()
	}
	n.admission.Go(func() {
		err := m.seekAdmission()
		if err == nil {
			err = n.startParts()
		}
		if err != nil {
			n.fail(err)
		}
	})
	return nil
}

func (n *Node) openStorage() (err error) {
	if err := n.folder.create(); err != nil {
		return err
	}
	if err := n.folder.refuseOrphanedLog(); err != nil {
		return err
	}
	n.store, err = store.Open(n.folder.logDir(), store.Options{
		FS: n.config.Host.Disk, SegmentBytes: n.config.SegmentBytes, OnFailure: n.fail, ObserveSync: n.config.Timers.Sync, Logger: n.log,
	})
	if err != nil {
		return err
	}
	n.store.HoldLog(1) // until keepStorage knows better
	return n.folder.open()
}

// startParts runs once the node's cluster is on disk.
func (n *Node) startParts() error {
	if err := n.membership.enterCluster(); err != nil {
		return err
	}
	n.guard.examineFolder()
	if err := n.consensus.start(n.replica, n.guard); err != nil {
		return err
	}
	n.network.Handle(leaderService, n.leader.serveMember)
	for _, run := range []func(){n.replica.run, n.guard.run, n.leader.leadWhenElected, n.proposer.run, n.elector.hastenElections} {
		n.parts.Go(run)
	}
	return nil
}
