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
)

const (
	vetTimeout   = 1500 * time.Millisecond
	findInterval = 2 * time.Second
)

// vetPeers looks, before anything is written, for a reason why this node must not start.
func (n *Node) vetPeers() error {
	ctx, cancel := context.WithTimeout(n.ctx, vetTimeout)
	defer cancel()
	if err := n.oddOneOut(n.contactPeers(ctx)); err != nil {
		return err
	}
	for _, card := range n.gossip.Others() {
		if card.ID == n.id && n.hasTwinAt(ctx, card) {
			return fmt.Errorf("data folder %s is a copy of that of node %q, which is running: give this node an empty folder", n.config.DataDir, card.Name)
		}
	}
	if n.folder.identity().Cluster != "" {
		return nil
	}
	return n.objection(n.survey(ctx, n.gossipIDs(), surveyTimeout))
}

// hasTwinAt tells a second process with this node's id from the memory of its own last one.
func (n *Node) hasTwinAt(ctx context.Context, card discovery.Card) bool {
	s, err := statusCall.CallAddress(ctx, n.network, card.PeerAddress, n.id, struct{}{})
	return err == nil && s.Started != n.started.UnixNano()
}

func (n *Node) gossipIDs() (ids []string) {
	if n.gossip == nil {
		return nil
	}
	for _, card := range n.gossip.Others() {
		if card.ID != n.id && !slices.Contains(ids, card.ID) {
			ids = append(ids, card.ID)
		}
	}
	return ids
}

// contactPeers tries the configured addresses, and those at which the members were last seen.
func (n *Node) contactPeers(ctx context.Context) (configured, remembered discovery.Round) {
	var both sync.WaitGroup
	both.Go(func() { remembered = n.gossip.Join(ctx, n.folder.identity().Peers) })
	configured = n.gossip.Join(ctx, n.config.Join)
	both.Wait()
	n.founder.joinsOnlyItself.Store(configured.Others == 0 && configured.Unresolved == 0)
	return configured, remembered
}

// oddOneOut decides whether a mismatch is this node's own fault: it is, if the
// node has found none of its kind and most of its addresses answer as strangers.
func (n *Node) oddOneOut(configured, remembered discovery.Round) error {
	if len(n.gossipIDs()) > 0 {
		return nil
	}
	most := func(some []string, r discovery.Round) bool { return 2*len(some) > r.Others }
	if n.folder.identity().Secret != n.secretFingerprint() {
		for _, r := range []discovery.Round{configured, remembered} {
			if most(r.WrongSecret, r) {
				return fmt.Errorf("wrong cluster secret: it differs from the one at %s", strings.Join(r.WrongSecret, ", "))
			}
		}
	}
	if most(configured.Foreign, configured) {
		return fmt.Errorf("data folder %s is from another cluster than the one at %s", n.config.DataDir, strings.Join(configured.Foreign, ", "))
	}
	return nil
}

func (n *Node) secretFingerprint() string {
	return hex.EncodeToString(peer.DeriveKey(n.config.Secret, "fingerprint of "+n.id)[:8])
}

// keepFindingPeers contacts the known addresses whenever the leader or a member is missing.
func (n *Node) keepFindingPeers() {
	warned := map[string]bool{}
	warn := func(message string, addresses []string) {
		for _, address := range addresses {
			if !warned[address] {
				warned[address] = true
				n.log.Warn(message, "address", address)
			}
		}
	}
	for pause(n.ctx, 20*time.Millisecond+backoff(n.started, findInterval), nil) {
		if n.heldEpoch.Load() {
			n.rememberPeers()
		}
		if n.inTouch() && len(n.missingFromGossip()) == 0 {
			continue
		}
		configured, remembered := n.contactPeers(n.ctx)
		// A node that has served is never the odd one.
		if err := n.oddOneOut(configured, remembered); err != nil && !n.heldEpoch.Load() {
			n.fail(err)
			return
		}
		warn("ignoring a node with a different cluster secret", configured.WrongSecret)
		warn("ignoring a node of another cluster", configured.Foreign)
	}
}

func (n *Node) missingFromGossip() []string {
	seen := n.gossipIDs()
	return slices.DeleteFunc(n.otherMembers(), func(id string) bool { return slices.Contains(seen, id) })
}

// rememberPeers stores the members' addresses, and that the secret has proved right.
func (n *Node) rememberPeers() {
	if n.gossip == nil {
		return
	}
	old, members := n.folder.identity(), n.otherMembers()
	var addresses []string
	for _, card := range n.gossip.Others() {
		if slices.Contains(members, card.ID) {
			addresses = append(addresses, card.GossipAddress)
		}
	}
	if len(n.missingFromGossip()) > 0 {
		addresses = append(addresses, old.Peers...)
	}
	slices.Sort(addresses)
	addresses = slices.Compact(addresses)
	addresses = addresses[:min(len(addresses), 2*maxMembers)]
	if fingerprint := n.secretFingerprint(); old.Secret != fingerprint || !slices.Equal(old.Peers, addresses) {
		if err := n.folder.update(func(i *identity) { i.Secret, i.Peers = fingerprint, addresses }); err != nil {
			n.fail(err)
		}
	}
}
