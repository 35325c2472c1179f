package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

// Version is that of the protocol between nodes.
const Version = protocolVersion

const (
	protocolVersion  = 1
	handshakeTimeout = 5 * time.Second
	acceptRetry      = 50 * time.Millisecond

	// maxHandshakes bounds the connections that have not yet proved the secret. More are closed at once.
	maxHandshakes = 128
)

// Service names what a connection is for.
type Service string

// Dialer connects to an address.
type Dialer func(ctx context.Context, address string) (net.Conn, error)

// Handler serves one connection, which is closed when it returns.
type Handler func(*Conn)

type hello struct {
	Version       int
	Service       Service
	From, Address string
	Cluster, Node string // that the caller wants
}

type welcome struct {
	Refusal   string
	WrongNode bool
}

type service struct {
	handle Handler
	open   bool
}

// Network is one node's end of all its peer connections.
type Network struct {
	self       string
	address    string
	tls        *tls.Config
	listener   net.Listener
	connect    Dialer
	methods    Methods
	handshakes chan struct{}
	serving    sync.WaitGroup

	mu        sync.Mutex
	cluster   string
	services  map[Service]service
	addresses map[string][]string // by node id, the likeliest first
	idle      map[route][]*Conn
	conns     map[*Conn]struct{}
	closed    bool
}

// New takes over the listener, which may be nil for a node without peers. The
// advertised address may leave out the host.
func New(self string, secret []byte, listener net.Listener, advertised string) (*Network, error) {
	config, err := tlsConfig(secret)
	if err != nil {
		return nil, err
	}
	return &Network{
		self: self, address: advertised, tls: config, listener: listener, connect: DialTCP,
		handshakes: make(chan struct{}, maxHandshakes),
		services:   map[Service]service{},
		addresses:  map[string][]string{},
		idle:       map[route][]*Conn{},
		conns:      map[*Conn]struct{}{},
	}, nil
}

// SetCluster records the cluster that this node has been admitted to.
func (n *Network) SetCluster(id string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cluster = id
}

// Handle offers a service to the members of this node's cluster.
func (n *Network) Handle(name Service, handle Handler) { n.offer(name, service{handle: handle}) }

// HandleOpen offers a service that also works while either end has no cluster yet.
func (n *Network) HandleOpen(name Service, handle Handler) {
	n.offer(name, service{handle: handle, open: true})
}

func (n *Network) offer(name Service, s service) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services[name] = s
}

// Serve accepts connections in the background, until Close.
func (n *Network) Serve() {
	if n.listener != nil {
		n.serving.Go(n.accept)
	}
}

func (n *Network) accept() {
	for {
		raw, err := n.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetry) // out of file descriptors, most likely
			continue
		}
		select {
		case n.handshakes <- struct{}{}:
			n.serving.Go(func() { n.serve(raw) })
		default:
			_ = raw.Close()
		}
	}
}

func (n *Network) serve(raw net.Conn) {
	c := n.track(newConn(raw, n.tls, tls.Server))
	defer c.Close()
	c.Allow(handshakeTimeout)
	var h hello
	err := c.ReadJSON(&h)
	<-n.handshakes
	if err != nil {
		return
	}
	handle, answer := n.admit(h)
	if c.SendJSON(answer) != nil || handle == nil {
		return
	}
	if host, _, err := net.SplitHostPort(raw.RemoteAddr().String()); err == nil {
		n.Learn(h.From, WithHost(h.Address, host))
	}
	c.Remote = h.From
	c.Allow(0)
	handle(c)
}

func (n *Network) admit(h hello) (Handler, welcome) {
	n.mu.Lock()
	defer n.mu.Unlock()
	s, offered := n.services[h.Service]
	unformed := h.Cluster == "" || n.cluster == ""
	switch {
	case h.Version != protocolVersion:
		return nil, welcome{Refusal: fmt.Sprintf("it speaks peer protocol %d, not %d", protocolVersion, h.Version)}
	case h.Node != n.self:
		return nil, welcome{Refusal: "another node has that address", WrongNode: true}
	case !unformed && h.Cluster != n.cluster:
		return nil, welcome{Refusal: "it belongs to another cluster"}
	case !offered, unformed && !s.open:
		return nil, welcome{Refusal: fmt.Sprintf("it does not offer %q yet", h.Service)}
	}
	return s.handle, welcome{}
}

func (n *Network) track(c *Conn) *Conn {
	c.onClose = func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.conns, c)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		_ = c.socket.Close()
	} else {
		n.conns[c] = struct{}{}
	}
	return c
}

// Close ends every connection. The port goes first, so that a peer which
// notices and dials again is refused.
func (n *Network) Close() {
	if n.listener != nil {
		_ = n.listener.Close()
	}
	n.mu.Lock()
	n.closed = true
	conns := slices.Collect(maps.Keys(n.conns))
	n.mu.Unlock()
	for _, c := range conns {
		c.Close()
	}
}

// Wait returns once the handlers have ended, after Close.
func (n *Network) Wait() { n.serving.Wait() }

// WithHost completes an address that has only a port.
func WithHost(address, host string) string {
	if given, port, err := net.SplitHostPort(address); err == nil && given == "" {
		return net.JoinHostPort(host, port)
	}
	return address
}
