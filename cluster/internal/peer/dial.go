package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	connectTimeout = time.Second
	maxAddresses   = 3
	maxIdleConns   = 3
)

// ErrGone means that the node's process is not at any of its addresses: the
// port is closed, or another node has it. A silent host is not gone.
var ErrGone = errors.New("the node's process is gone")

type route struct {
	node    string
	service Service
}

// DialTCP is the Dialer that a Network begins with.
func DialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// DialWith replaces the way to connect. It must come before any call.
func (n *Network) DialWith(connect Dialer) { n.connect = connect }

// Learn notes an address at which a node may be found.
func (n *Network) Learn(node, address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if known := n.addresses[node]; address != "" && !slices.Contains(known, address) {
		n.addresses[node] = append([]string{address}, known[:min(len(known), maxAddresses-1)]...)
	}
}

// rank keeps only an address that has worked, and moves one that has not to the back.
func (n *Network) rank(node, address string, worked bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	var others []string
	if !worked {
		others = slices.DeleteFunc(slices.Clone(n.addresses[node]), func(a string) bool { return a == address })
	}
	n.addresses[node] = append(others, address)
}

// Dial opens a connection that the caller owns.
func (n *Network) Dial(ctx context.Context, node string, service Service) (*Conn, error) {
	n.mu.Lock()
	addresses := n.addresses[node]
	n.mu.Unlock()
	failure := fmt.Errorf("no address is known for node %s", node)
	for i, address := range addresses {
		c, err := n.dialAddress(ctx, address, node, service)
		if len(addresses) > 1 {
			n.rank(node, address, err == nil)
		}
		if err == nil {
			return c, nil
		}
		if i == 0 || errors.Is(failure, ErrGone) {
			failure = err
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return nil, failure
}

func (n *Network) dialAddress(ctx context.Context, address, node string, service Service) (*Conn, error) {
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	raw, err := n.connect(connecting, address)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w: %w", ErrGone, err)
	}
	if err != nil {
		return nil, err
	}
	c := n.track(newConn(raw, n.tls, tls.Client))
	c.Remote = node
	if err := use(ctx, c, handshakeTimeout, func(c *Conn) error { return n.greet(c, service) }); err != nil {
		return nil, fmt.Errorf("node %s at %s: %w", node, address, err)
	}
	c.Allow(0)
	return c, nil
}

func (n *Network) greet(c *Conn, service Service) error {
	n.mu.Lock()
	h := hello{Version: protocolVersion, Service: service, From: n.self, Address: n.address, Cluster: n.cluster, Node: c.Remote}
	n.mu.Unlock()
	if err := c.SendJSON(h); err != nil {
		return err
	}
	var answer welcome
	switch err := c.ReadJSON(&answer); {
	case err != nil:
		return err
	case answer.WrongNode:
		return fmt.Errorf("%w: %s", ErrGone, answer.Refusal)
	case answer.Refusal != "":
		return errors.New(answer.Refusal)
	}
	return nil
}

// Exchange runs one request and its answer on a pooled connection. If that
// turns out to be stale it runs them again on a new one, so a request must be
// harmless when repeated.
func (n *Network) Exchange(ctx context.Context, node string, service Service, timeout time.Duration, exchange func(*Conn) error) error {
	to := route{node, service}
	for {
		c := n.takeIdle(to)
		reused := c != nil
		if !reused {
			var err error
			c, err = n.Dial(ctx, node, service)
			if err != nil {
				return err
			}
		}
		err := use(ctx, c, timeout, exchange)
		if err == nil {
			n.putIdle(to, c)
			return nil
		}
		for stale := n.takeIdle(to); stale != nil; stale = n.takeIdle(to) {
			stale.Close()
		}
		if !reused || ctx.Err() != nil || errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
	}
}

// use closes the connection unless the exchange succeeds.
func use(ctx context.Context, c *Conn, timeout time.Duration, exchange func(*Conn) error) error {
	stop := context.AfterFunc(ctx, c.Close)
	c.Allow(timeout)
	err := exchange(c)
	if !stop() {
		return ctx.Err()
	}
	if err != nil {
		c.Close()
	}
	return err
}

func (n *Network) takeIdle(to route) *Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	idle := n.idle[to]
	if len(idle) == 0 {
		return nil
	}
	c := idle[len(idle)-1]
	n.idle[to] = slices.Delete(idle, len(idle)-1, len(idle))
	return c
}

func (n *Network) putIdle(to route, c *Conn) {
	n.mu.Lock()
	full := len(n.idle[to]) >= maxIdleConns
	if !full {
		n.idle[to] = append(n.idle[to], c)
	}
	n.mu.Unlock()
	if full {
		c.Close()
	}
}
