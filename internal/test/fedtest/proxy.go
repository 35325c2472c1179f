package fedtest

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	chunkBytes = 64 << 10

	// maxChunks bounds what is on its way in one direction of a connection.
	maxChunks = 16 << 10
)

// Proxy is the path between two sites. It can be slow, deaf or cut.
type Proxy struct {
	listener net.Listener
	target   string
	delay    time.Duration // each way
	deaf     atomic.Bool
	tasks    sync.WaitGroup

	mu    sync.Mutex
	spell context.Context // ends at a cut
	cut   context.CancelFunc
}

// NewProxy passes connections on to a target until the test ends.
func NewProxy(t testing.TB, target string, roundTrip time.Duration) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	p := &Proxy{listener: listener, target: target, delay: roundTrip / 2}
	p.Heal()
	p.tasks.Go(p.accept)
	t.Cleanup(func() {
		listener.Close()
		p.Cut()
		p.tasks.Wait()
	})
	return p
}

// URI leads through the proxy.
func (p *Proxy) URI() string { return URI(p.listener.Addr().String()) }

// Deafen drops what clients send, such as acks, and still passes what they are sent.
func (p *Proxy) Deafen() { p.deaf.Store(true) }

// Cut drops all connections, and new ones too.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// Heal follows Cut, and lets new connections work.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spell, p.cut = context.WithCancel(context.Background())
	p.deaf.Store(false)
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		spell := p.spell
		p.mu.Unlock()
		p.tasks.Go(func() { p.serve(spell, client) })
	}
}

func (p *Proxy) serve(spell context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(spell, "tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	ctx, end := context.WithCancel(spell)
	p.tasks.Go(func() { p.carry(ctx, end, client, server, &p.deaf) })
	p.tasks.Go(func() { p.carry(ctx, end, server, client, new(atomic.Bool)) })
	<-ctx.Done()
}

// carry reads on while earlier bytes wait, so the delay does not limit the rate.
func (p *Proxy) carry(ctx context.Context, end func(), from, to net.Conn, drop *atomic.Bool) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	onTheWay := make(chan chunk, maxChunks)
	defer close(onTheWay)
	p.tasks.Go(func() {
		defer end()
		for c := range onTheWay {
			if ctx.Err() == nil {
				time.Sleep(time.Until(c.due))
				if _, err := to.Write(c.data); err != nil {
					end()
				}
			}
		}
	})
	for buffer := make([]byte, chunkBytes); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if !drop.Load() {
			onTheWay <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(p.delay)}
		}
	}
}
