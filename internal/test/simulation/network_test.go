package simulation

import (
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// retransmitTime is what a lost segment costs a connection, as on Linux.
const retransmitTime = 200 * time.Millisecond

// network joins the hosts. One lock guards it, with all its connections.
type network struct {
	mu        sync.Mutex
	dice      dice
	links     [maxHosts][maxHosts]link // from, to
	unpowered [maxHosts]bool
	listeners map[netip.AddrPort]*listener
	conns     map[*conn]struct{} // the ends that are open, or still have something to send
}

// link is the way from one host to another, and not back.
type link struct {
	latency time.Duration
	cut     bool
	delay   time.Duration // the most that is added to the latency
	loss    float64
}

func hostAddress(host int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, 0, byte(host + 1)}) }

func hostOf(address netip.AddrPort) int { return int(address.Addr().As4()[3]) - 1 }

func newNetwork(d dice, leastLatency, mostLatency time.Duration) *network {
	n := &network{dice: d, listeners: map[netip.AddrPort]*listener{}, conns: map[*conn]struct{}{}}
	for from := range maxHosts {
		for to := range maxHosts {
			n.links[from][to].latency = d.between(leastLatency, mostLatency)
		}
	}
	return n
}

// change runs under the lock, and then sends on what no cut holds up any more.
func (n *network) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	for c := range n.conns {
		if len(c.unsent) > 0 {
			c.transmit(n.dice.between(0, retransmitTime))
		}
	}
}

func (n *network) passes(from, to int) bool {
	return !n.links[from][to].cut && !n.unpowered[from] && !n.unpowered[to]
}

// travel draws the fate of one packet.
func (n *network) travel(from, to int) (takes time.Duration, lost bool) {
	l := n.links[from][to]
	return l.latency + n.dice.between(0, l.delay), n.dice.Float64() < l.loss
}

// travelReliably sends again what is lost, waiting twice as long each time.
func (n *network) travelReliably(from, to int) time.Duration {
	for waited := time.Duration(0); ; waited = 2*waited + retransmitTime {
		takes, lost := n.travel(from, to)
		if !lost || waited > 10*time.Second {
			return waited + takes
		}
	}
}

// reset breaks a host's connections, as a firewall that forgets them would.
func (n *network) reset(host int) {
	n.change(func() {
		for c := range n.conns {
			if c.host == host || c.peer.host == host {
				c.unsent, c.arriving = nil, []segment{{err: syscall.ECONNRESET}}
				c.broken = true
				c.wake()
			}
		}
	})
}

// segment is some bytes of a connection, or its end.
type segment struct {
	data []byte
	err  error
	due  time.Time
}

// conn is one end of a TCP connection. Its buffers have no limit, so a write never waits.
type conn struct {
	*network
	host          int
	owner         *networkAccess
	peer          *conn
	local, remote netip.AddrPort
	changed       chan struct{}

	unsent, arriving []segment
	deadline         time.Time // of reads
	closed, broken   bool
}

func (c *conn) wake() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *conn) transmit(after time.Duration) {
	if !c.passes(c.host, c.peer.host) {
		return
	}
	for _, s := range c.unsent {
		s.due = time.Now().Add(after + c.travelReliably(c.host, c.peer.host))
		c.peer.arriving = append(c.peer.arriving, s)
	}
	c.unsent = c.unsent[:0]
	c.peer.wake()
	if c.closed {
		delete(c.conns, c)
	}
}

func (c *conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed || c.owner.dead():
		return 0, net.ErrClosed
	case c.broken:
		return 0, syscall.EPIPE
	}
	c.unsent = append(c.unsent, segment{data: append([]byte(nil), p...)})
	c.transmit(0)
	return len(p), nil
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		n, retryAt, err := c.take(p)
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		if retryAt.IsZero() {
			<-c.changed
			continue
		}
		timer := time.NewTimer(time.Until(retryAt))
		select {
		case <-c.changed:
		case <-timer.C:
		}
		timer.Stop()
	}
}

// take returns what has arrived, or else when to look again.
func (c *conn) take(p []byte) (n int, retryAt time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	switch {
	case c.closed:
		return 0, now, net.ErrClosed
	case !c.deadline.IsZero() && !now.Before(c.deadline):
		return 0, now, os.ErrDeadlineExceeded
	case len(c.arriving) == 0:
		return 0, c.deadline, nil
	}
	next := &c.arriving[0]
	if next.due.After(now) {
		if !c.deadline.IsZero() && c.deadline.Before(next.due) {
			return 0, c.deadline, nil
		}
		return 0, next.due, nil
	}
	n = copy(p, next.data)
	next.data, err = next.data[n:], next.err
	if len(next.data) == 0 && err == nil {
		c.arriving = c.arriving[1:]
	}
	return n, now, err
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.close()
	return nil
}

func (c *conn) close() {
	if c.closed {
		return
	}
	c.closed = true
	c.wake()
	c.unsent = append(c.unsent, segment{err: io.EOF})
	c.transmit(0)
}

func (c *conn) SetDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = t
	c.wake()
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error { return c.SetDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error  { return nil }
func (c *conn) LocalAddr() net.Addr               { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr              { return net.TCPAddrFromAddrPort(c.remote) }
