package cluster

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren-broker/warren/cluster/internal/discovery"
	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/beat"
)

const (
	checkPeersTimeout = 1500 * time.Millisecond
	findInterval      = 2 * time.Second
)

// checkPeers looks, before anything is written, for a reason why this node must not start.
func (m *membership) checkPeers() error {
	ctx, cancel := context.WithTimeout(m.ctx, checkPeersTimeout)
	defer cancel()
	if err := m.oddOneOut(m.contactPeers(ctx)); err != nil {
		return err
	}
	for _, card := range m.gossip.Others() {
		if card.ID == m.id && m.hasTwinAt(ctx, card) {
			return fmt.Errorf("data folder %s is a copy of that of node %q, which is running: give this node an empty folder", m.config.DataDir, card.Name)
		}
	}
	if m.folder.identity().Cluster != "" {
		return nil
	}
	return m.objection(m.survey(ctx, m.gossipIDs(), surveyTimeout))
}

// hasTwinAt tells a second process with this node's id from the memory of its own last one.
func (m *membership) hasTwinAt(ctx context.Context, card discovery.Card) bool {
	s, err := statusCall.CallAddress(ctx, m.network, card.PeerAddress, m.id, struct{}{})
	return err == nil && s.Started != m.started.UnixNano()
}

func (m *membership) gossipIDs() (ids []string) {
	if m.gossip == nil {
		return nil
	}
	for _, card := range m.gossip.Others() {
		if card.ID != m.id && !slices.Contains(ids, card.ID) {
			ids = append(ids, card.ID)
		}
	}
	return ids
}

// contactPeers tries the configured addresses, and those at which the members were last seen.
func (m *membership) contactPeers(ctx context.Context) (configured, remembered discovery.Round) {
	var both sync.WaitGroup
	both.Go(func() { remembered = m.gossip.Join(ctx, m.folder.identity().Peers) })
	configured = m.gossip.Join(ctx, m.config.Join)
	both.Wait()
	m.founder.joinsOnlyItself.Store(configured.Others == 0 && configured.Unresolved == 0)
	return configured, remembered
}

// oddOneOut decides whether a mismatch is this node's own fault: it is, if the
// node has found none of its kind and most of its addresses answer as strangers.
func (m *membership) oddOneOut(configured, remembered discovery.Round) error {
	if len(m.gossipIDs()) > 0 {
		return nil
	}
	most := func(some []string, r discovery.Round) bool { return 2*len(some) > r.Others }
	if m.folder.identity().Secret != m.secretFingerprint() {
		for _, r := range []discovery.Round{configured, remembered} {
			if most(r.WrongSecret, r) {
				return fmt.Errorf("wrong cluster secret: it differs from the one at %s", strings.Join(r.WrongSecret, ", "))
			}
		}
	}
	if most(configured.Foreign, configured) {
		return fmt.Errorf("data folder %s is from another cluster than the one at %s", m.config.DataDir, strings.Join(configured.Foreign, ", "))
	}
	return nil
}

func (m *membership) secretFingerprint() string {
	return hex.EncodeToString(peer.DeriveKey(m.config.Secret, "fingerprint of "+m.id)[:8])
}

// keepFindingPeers contacts the known addresses whenever the leader or a member is missing.
func (m *membership) keepFindingPeers() {
	warned := map[string]bool{}
	warn := func(message string, addresses []string) {
		for _, address := range addresses {
			if !warned[address] {
				warned[address] = true
				m.log.Warn(message, "address", address)
			}
		}
	}
	for beat.Wait(m.ctx, max(20*time.Millisecond, backoff(m.started, findInterval))) {
		if m.heldEpoch.Load() {
			m.rememberPeers()
		}
		if m.proposer.inTouch() && len(m.missingFromGossip()) == 0 {
			continue
		}
		configured, remembered := m.contactPeers(m.ctx)
		// A node that has served is never the odd one.
		if err := m.oddOneOut(configured, remembered); err != nil && !m.heldEpoch.Load() {
			m.fail(err)
			return
		}
		warn("ignoring a node with a different cluster secret", configured.WrongSecret)
		warn("ignoring a node of another cluster", configured.Foreign)
	}
}

func (m *membership) missingFromGossip() []string {
	seen := m.gossipIDs()
	return slices.DeleteFunc(m.consensus.otherMembers(), func(id string) bool { return slices.Contains(seen, id) })
}

// rememberPeers stores the members' addresses, and that the secret has proved right.
func (m *membership) rememberPeers() {
	if m.gossip == nil {
		return
	}
	old, members := m.folder.identity(), m.consensus.otherMembers()
	var addresses []string
	for _, card := range m.gossip.Others() {
		if slices.Contains(members, card.ID) {
			addresses = append(addresses, card.GossipAddress)
		}
	}
	if len(m.missingFromGossip()) > 0 {
		addresses = append(addresses, old.Peers...)
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	addresses = addresses[:min(len(addresses), 2*maxMembers)]
	if fingerprint := m.secretFingerprint(); old.Secret != fingerprint || !slices.Equal(old.Peers, addresses) {
		if err := m.folder.update(func(i *identity) { i.Secret, i.Peers = fingerprint, addresses }); err != nil {
			m.fail(err)
		}
	}
}
