package cluster

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/cluster/internal/discovery"
	"github.com/warren-broker/warren/internal/command"
)

const (
	defaultRaftPort           = 25672
	defaultTrailingLogBytes   = 64 << 20
	defaultSnapshotEveryBytes = 64 << 20

	maxMembers   = 15
	maxNameBytes = 128 // a node's card must fit in a gossip packet
)

// Config describes one node.
type Config struct {
	NodeName, DataDir string

	// RaftAddr and GossipAddr default to ports 25672 and 25673: on the other's
	// host if that is given, else on all interfaces with a secret and on loopback
	// without. A node with no address, Secret, Join or Expect opens neither port.
	RaftAddr, GossipAddr string

	// AdvertiseHost is how peers reach a node that binds a wildcard address.
	AdvertiseHost string

	// Expect is the number of empty nodes that found a cluster together.
	Expect int

	// Join has gossip addresses. Names are resolved again on each try.
	Join []string

	Secret  []byte
	Version string // of the build, shown to peers
	Limits  command.Limits

	// Founding is called by the first leader, which fills in ClusterID and
	// MachineVersion, and a unique ClusterName if it is empty.
	Founding func() (command.Found, error)

	// Zero selects the default of each.
	TrailingLogBytes, SnapshotEveryBytes, SegmentBytes int64

	Host   Host
	Timers Timers
	Logger *slog.Logger
}

// Timers are told how long the node's work takes. Any may be nil, and none may block.
type Timers struct {
	Commit   Timer // a batch, from when it is numbered until it applies here
	Sync     Timer // of the log
	Apply    Timer // an entry
	Snapshot Timer
}

// Timer takes one measurement.
type Timer func(time.Duration)

func (t Timer) since(start time.Time) {
	if t != nil {
		t(time.Since(start))
	}
}

// settled checks the configuration and fills in its defaults.
func (c Config) settled() (Config, error) {
	switch {
	case c.NodeName == "" || len(c.NodeName) > maxNameBytes:
		return c, fmt.Errorf("the node name must have 1 to %d bytes", maxNameBytes)
	case c.DataDir == "":
		return c, errors.New("a data folder is needed")
	case c.Expect < 0 || c.Expect > maxMembers:
		return c, fmt.Errorf("--expect must be from 1 to %d, not %d", maxMembers, c.Expect)
	case c.Founding == nil:
		return c, errors.New("the configuration has no Founding function")
	}
	var join []string
	for _, address := range c.Join {
		address = strings.TrimSpace(address)
		if address == "" {
			continue
		}
		if host, _, err := discovery.SplitAddress(address); err != nil || host == "" {
			return c, fmt.Errorf("--join address %q is not HOST or HOST:PORT", address)
		}
		join = append(join, address)
	}
	c.Join = join
	c.Secret = bytes.TrimSpace(c.Secret)
	c.Limits = cmp.Or(c.Limits, command.DefaultLimits())
	c.TrailingLogBytes = cmp.Or(c.TrailingLogBytes, defaultTrailingLogBytes)
	c.SnapshotEveryBytes = cmp.Or(c.SnapshotEveryBytes, defaultSnapshotEveryBytes)
	c.Host.Disk = cmp.Or[Disk](c.Host.Disk, systemDisk{})
	c.Host.Network = cmp.Or[Network](c.Host.Network, systemNetwork{})
	c.Host.MachineVersion = cmp.Or(c.Host.MachineVersion, command.MachineVersion)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c, nil
}

func (c Config) wantsPeers() bool {
	return len(c.Secret) > 0 || len(c.Join) > 0 || c.Expect > 1 || c.RaftAddr != "" || c.GossipAddr != ""
}

type addresses struct {
	raft, gossip netip.AddrPort
	advertise    netip.Addr // invalid unless given
}

func (c Config) addresses() (addresses, error) {
	peers, peersErr := resolve("--raft-addr", c.RaftAddr)
	gossip, gossipErr := resolve("--gossip-addr", c.GossipAddr)
	if err := cmp.Or(peersErr, gossipErr); err != nil {
		return addresses{}, err
	}
	host := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if len(c.Secret) > 0 {
		host = netip.IPv4Unspecified()
	}
	host = cmp.Or(peers.Addr(), gossip.Addr(), host)
	a := addresses{
		raft:   cmp.Or(peers, netip.AddrPortFrom(host, defaultRaftPort)),
		gossip: cmp.Or(gossip, netip.AddrPortFrom(host, discovery.DefaultPort)),
	}
	for _, address := range []netip.AddrPort{a.raft, a.gossip} {
		if len(c.Secret) == 0 && !address.Addr().IsLoopback() {
			return a, fmt.Errorf("listening for peers on %s needs a cluster secret: set WARREN_CLUSTER_SECRET", address)
		}
	}
	if c.AdvertiseHost == "" {
		return a, nil
	}
	advertised, err := resolve("the advertised host", net.JoinHostPort(c.AdvertiseHost, "0"))
	a.advertise = advertised.Addr()
	if a.advertise.IsUnspecified() {
		return a, fmt.Errorf("--advertise-host %s names no host: give an address at which the other nodes reach this one", c.AdvertiseHost)
	}
	return a, err
}

func resolve(what, address string) (netip.AddrPort, error) {
	if address == "" {
		return netip.AddrPort{}, nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s: %w", what, err)
	}
	host := resolved.AddrPort().Addr().Unmap()
	// Go listens on both families for either wildcard, but memberlist would advertise [::] itself.
	if !host.IsValid() || host.IsUnspecified() {
		host = netip.IPv4Unspecified()
	}
	return netip.AddrPortFrom(host, resolved.AddrPort().Port()), nil
}

// advertisedRaft leaves out the host of a wildcard address. Peers then take the one that gossip gives.
func (a addresses) advertisedRaft(port int) string {
	host := cmp.Or(a.advertise, a.raft.Addr())
	if host.IsUnspecified() {
		return ":" + strconv.Itoa(port)
	}
	return netip.AddrPortFrom(host, uint16(port)).String()
}
