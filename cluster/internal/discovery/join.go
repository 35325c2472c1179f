package discovery

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// DefaultPort is the gossip port of an address that names none.
const DefaultPort = 25673

const resolveTimeout = 2 * time.Second

// Round is the outcome of one try at a list of addresses.
type Round struct {
	Unresolved  int      // names that gave no address
	Others      int      // addresses that are not this node's own
	Reached     int      // of those, the ones that now gossip with this node
	WrongSecret []string // those that answered under another secret
	Foreign     []string // those that belong to another cluster
}

// Join resolves the addresses afresh and contacts them all at once. When ctx
// ends it returns what it has so far.
func (g *Gossip) Join(ctx context.Context, addresses []string) Round {
	targets, unresolved := resolveAll(ctx, addresses)
	targets = slices.DeleteFunc(targets, g.isOwn)
	round := Round{Unresolved: unresolved, Others: len(targets)}
	type outcome struct {
		address string
		err     error
	}
	outcomes := make(chan outcome, len(targets))
	for _, target := range targets {
		go func() { // ends by memberlist's TCP timeout
			_, err := g.list.Join([]string{target.String()})
			outcomes <- outcome{target.String(), err}
		}()
	}
	for range targets {
		select {
		case <-ctx.Done():
			return round
		case o := <-outcomes:
			// memberlist passes causes on as text only.
			switch {
			case o.err == nil:
				round.Reached++
			case strings.Contains(o.err.Error(), errForeign.Error()):
				round.Foreign = append(round.Foreign, o.address)
			case strings.Contains(o.err.Error(), "keys could decrypt"):
				round.WrongSecret = append(round.WrongSecret, o.address)
			}
		}
	}
	return round
}

func (g *Gossip) isOwn(target netip.AddrPort) bool {
	own, host := g.Address(), target.Addr()
	// "localhost" also gives the loopback address of the other family.
	otherLoopback := host.IsLoopback() && g.bind.IsLoopback() && host.Is4() != g.bind.Is4()
	return target.Port() == own.Port() &&
		(host == own.Addr() || host == g.bind || otherLoopback || host.IsLoopback() && g.bind.IsUnspecified())
}

// SplitAddress reads HOST or HOST:PORT.
func SplitAddress(address string) (host string, port uint16, err error) {
	if _, err := netip.ParseAddr(address); err == nil || !strings.Contains(address, ":") {
		return address, DefaultPort, nil
	}
	host, digits, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	return host, uint16(number), err
}

func resolveAll(ctx context.Context, addresses []string) (targets []netip.AddrPort, unresolved int) {
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	found := make([][]netip.AddrPort, len(addresses))
	var lookups sync.WaitGroup
	for i, address := range addresses {
		lookups.Go(func() { found[i] = resolve(ctx, address) })
	}
	lookups.Wait()
	for _, some := range found {
		if len(some) == 0 {
			unresolved++
		}
		targets = append(targets, some...)
	}
	slices.SortFunc(targets, netip.AddrPort.Compare)
	return slices.Compact(targets), unresolved
}

// resolve gives nothing for a name that does not resolve: it may on the next try.
func resolve(ctx context.Context, address string) (targets []netip.AddrPort) {
	host, port, err := SplitAddress(address)
	if err != nil {
		return nil
	}
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		targets = append(targets, netip.AddrPortFrom(ip.Unmap(), port))
	}
	return targets
}
