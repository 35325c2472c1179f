package simulation

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"
)

const (
	backlog       = 128
	synRetryTime  = time.Second
	ephemeralPort = 40000
)

// networkAccess is one process's cluster.Network. Once that is dead, it sends nothing.
type networkAccess struct {
	*network
	host int
	dead func() bool
}

// release closes what a dead process had open. The peers of a host without
// power hear of that only when it is back.
func (a *networkAccess) release(powerLost bool) {
	a.change(func() {
		a.unpowered[a.host] = powerLost
		for _, l := range a.listeners {
			if l.owner == a {
				l.close()
			}
		}
		for c := range a.conns {
			if c.owner != a {
				continue
			}
			if powerLost && !c.closed {
				c.unsent = nil
			}
			c.close()
		}
	})
}

func (a *networkAccess) Dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	for {
		roundTrip, passes := a.roundTrip(hostOf(to))
		if !pause(ctx, roundTrip) {
			return nil, ctx.Err()
		}
		if passes {
			return a.connect(to)
		}
	}
}

// roundTrip tells how long one try at connecting takes.
func (a *networkAccess) roundTrip(to int) (takes time.Duration, passes bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	there, lostThere := a.travel(a.host, to)
	back, lostBack := a.travel(to, a.host)
	if lostThere || lostBack || !a.passes(a.host, to) || !a.passes(to, a.host) {
		return synRetryTime, false
	}
	return there + back, true
}

func (a *networkAccess) connect(to netip.AddrPort) (net.Conn, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	l := a.listeners[to]
	switch {
	case a.dead():
		return nil, net.ErrClosed
	case a.unpowered[hostOf(to)] || l != nil && len(l.accepted) == backlog:
		return nil, syscall.ETIMEDOUT
	case l == nil:
		return nil, syscall.ECONNREFUSED
	}
	from := netip.AddrPortFrom(hostAddress(a.host), ephemeralPort)
	near, far := a.newConn(from, to), l.owner.newConn(to, from)
	near.peer, far.peer = far, near
	l.accepted <- far
	return near, nil
}

func (a *networkAccess) newConn(local, remote netip.AddrPort) *conn {
	c := &conn{network: a.network, host: a.host, owner: a, local: local, remote: remote, changed: make(chan struct{}, 1)}
	a.conns[c] = struct{}{}
	return c
}

func (a *networkAccess) Listen(address netip.AddrPort) (net.Listener, error) {
	return a.listen(address), nil
}

func (a *networkAccess) ListenForGossip(address netip.AddrPort) memberlist.Transport {
	return a.listen(address)
}

func (a *networkAccess) listen(address netip.AddrPort) *listener {
	l := &listener{
		owner: a, address: address, closed: make(chan struct{}),
		accepted: make(chan net.Conn, backlog), packets: make(chan *memberlist.Packet, backlog),
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.dead() {
		a.listeners[address] = l
	}
	return l
}

// listener is a port, for connections and for packets. It is a net.Listener and a memberlist.Transport.
type listener struct {
	owner    *networkAccess
	address  netip.AddrPort
	accepted chan net.Conn
	packets  chan *memberlist.Packet
	closed   chan struct{}
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.owner.change(l.close)
	return nil
}

func (l *listener) close() {
	if l.owner.listeners[l.address] == l {
		delete(l.owner.listeners, l.address)
	}
	select {
	case <-l.closed:
	default:
		close(l.closed)
	}
}

func (l *listener) Shutdown() error                     { return l.Close() }
func (l *listener) PacketCh() <-chan *memberlist.Packet { return l.packets }
func (l *listener) StreamCh() <-chan net.Conn           { return l.accepted }

func (l *listener) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return l.address.Addr().AsSlice(), int(l.address.Port()), nil
}

func (l *listener) DialTimeout(address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return l.owner.Dial(ctx, address)
}

func (l *listener) WriteTo(p []byte, address string) (time.Time, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return time.Time{}, err
	}
	a := l.owner
	a.mu.Lock()
	defer a.mu.Unlock()
	takes, lost := a.travel(a.host, hostOf(to))
	if !lost && !a.dead() && a.passes(a.host, hostOf(to)) {
		packet := &memberlist.Packet{Buf: bytes.Clone(p), From: net.UDPAddrFromAddrPort(l.address), Timestamp: time.Now().Add(takes)}
		time.AfterFunc(takes, func() { a.receive(to, packet) })
	}
	return time.Now(), nil
}

func (n *network) receive(at netip.AddrPort, packet *memberlist.Packet) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l := n.listeners[at]; l != nil && len(l.packets) < backlog {
		l.packets <- packet
	}
}
