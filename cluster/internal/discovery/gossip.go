// Package discovery finds other nodes and their addresses by gossip. It has no
// say in who is a member.
//
// It may import hashicorp/memberlist and internal/peer.
package discovery

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/warren-broker/warren/cluster/internal/peer"
)

// Card is what a node process tells others about itself.
type Card struct {
	ID, Name    string
	Cluster     string // empty until it has been admitted to one
	PeerAddress string // an empty host means that of the gossip address

	GossipAddress string `json:"-"`
}

// Options configures Start.
type Options struct {
	Self      Card
	Bind      netip.AddrPort
	Advertise netip.Addr // optional
	Secret    []byte
	Logger    *slog.Logger

	// Transport stands in for the sockets, if it is not nil.
	Transport memberlist.Transport

	// Found is told of each new or changed card. It must not block or call back.
	Found func(Card)
}

// Gossip is a node's view of the others.
type Gossip struct {
	list    *memberlist.Memberlist
	name    string
	address netip.AddrPort
	bind    netip.Addr
	found   func(Card)
	close   func() error

	mu    sync.Mutex
	self  Card
	cards map[string]Card // by gossip name
}

var errForeign = errors.New("the node belongs to another cluster")

// Start binds the gossip port, over TCP and UDP.
func Start(o Options) (*Gossip, error) {
	// A name for each process lets a node come back on another address at once.
	g := &Gossip{name: rand.Text(), self: o.Self, bind: o.Bind.Addr(), found: o.Found, cards: map[string]Card{}}
	config := memberlist.DefaultLANConfig()
	config.Name = g.name
	config.BindAddr, config.BindPort = o.Bind.Addr().String(), int(o.Bind.Port())
	if o.Advertise.IsValid() {
		config.AdvertiseAddr = o.Advertise.String()
	}
	config.SecretKey = peer.DeriveKey(o.Secret, "gossip")
	config.Logger = slog.NewLogLogger(o.Logger.With("from", "gossip").Handler(), slog.LevelDebug)
	config.EnableCompression = false
	config.TCPTimeout = 2 * time.Second
	config.ProbeInterval, config.ProbeTimeout = 5*time.Second, time.Second
	config.GossipInterval = 2 * time.Second
	hooks := delegate{g}
	config.Delegate, config.Events, config.Merge, config.Alive = hooks, hooks, hooks, hooks

	var err error
	config.Transport = o.Transport
	if config.Transport == nil {
		config.Transport, err = listen(config)
	}
	if err == nil {
		g.list, err = memberlist.Create(config)
	}
	if err != nil {
		if strings.Contains(err.Error(), "no private IP address") {
			return nil, errors.New("this host has no private address to tell the other nodes: set --advertise-host")
		}
		// memberlist flattens the system's error into text, behind a phrase of its own.
		if _, cause, found := strings.Cut(err.Error(), ": listen "); found {
			err = errors.New("listen " + cause)
		}
		return nil, fmt.Errorf("--gossip-addr: %w", err)
	}
	g.close = sync.OnceValue(g.list.Shutdown)
	return g, nil
}

// Address is where this node gossips.
func (g *Gossip) Address() netip.AddrPort {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.address
}

// Others lists the other processes that seem to be alive. It lags some seconds
// behind a death, so a node that has restarted may be there twice.
func (g *Gossip) Others() []Card {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.cards))
}

// SetCluster announces this node's cluster, and shuts out the nodes of others.
func (g *Gossip) SetCluster(id string) {
	g.mu.Lock()
	unchanged := g.self.Cluster == id
	g.self.Cluster = id
	g.mu.Unlock()
	if !unchanged {
		_ = g.list.UpdateNode(time.Nanosecond) // it only times out: the news spreads without our waiting
	}
}

// Close frees the port.
func (g *Gossip) Close() error { return g.close() }

// delegate keeps memberlist's callbacks out of Gossip's own methods.
type delegate struct{ g *Gossip }

func (d delegate) NodeMeta(int) []byte {
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	meta, _ := json.Marshal(d.g.self) // strings always encode
	return meta
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}

func (d delegate) NotifyJoin(node *memberlist.Node) { d.NotifyUpdate(node) }

func (d delegate) NotifyUpdate(node *memberlist.Node) {
	card, err := cardOf(node)
	if err != nil {
		return
	}
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	if node.Name == d.g.name {
		d.g.address, _ = netip.ParseAddrPort(card.GossipAddress)
		return
	}
	d.g.cards[node.Name] = card
	d.g.found(card)
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	delete(d.g.cards, node.Name)
}

func (d delegate) NotifyAlive(node *memberlist.Node) error {
	card, err := cardOf(node)
	if err != nil {
		return err
	}
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	if own := d.g.self.Cluster; own != "" && card.Cluster != "" && card.Cluster != own {
		return errForeign
	}
	return nil
}

func (d delegate) NotifyMerge(nodes []*memberlist.Node) error {
	for _, node := range nodes {
		if err := d.NotifyAlive(node); err != nil && node.State == memberlist.StateAlive {
			return err
		}
	}
	return nil
}

func cardOf(node *memberlist.Node) (Card, error) {
	var card Card
	err := json.Unmarshal(node.Meta, &card)
	card.GossipAddress = node.Address()
	card.PeerAddress = peer.WithHost(card.PeerAddress, node.Addr.String())
	return card, err
}
