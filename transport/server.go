package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/session"
)

// acceptRetry is the pause after a failed accept, as when file descriptors run out.
const acceptRetry = 250 * time.Millisecond

var errShutdown = amqp.ConnectionError(amqp.ConnectionForced, "broker forced connection closure with reason 'shutdown'")

// Server serves the clients of one node, whatever they speak.
type Server struct {
	config Config

	serving     context.Context // ends when Shutdown is called
	stopServing context.CancelFunc
	goroutines  sync.WaitGroup

	watchOnce sync.Once
	alarms    atomic.Pointer[session.Alarms]
	blocked   atomic.Int64 // connections
	budget    budget

	mu          sync.Mutex
	listeners   []net.Listener
	connections map[*Conn]struct{}
	admitted    int // connections that count against MaxConnections
	stats       Stats
}

// NewServer returns a server that has no listener yet.
func NewServer(config Config) *Server {
	config = config.withDefaults()
	config.Bounds = cmp.Or(config.Bounds, config.DefaultBounds())
	s := &Server{config: config, connections: map[*Conn]struct{}{}}
	s.alarms.Store(new(session.Alarms))
	s.budget.freed, s.budget.overdraft = make(chan struct{}), time.NewTicker(overdraftInterval)
	s.serving, s.stopServing = context.WithCancel(context.Background())
	return s
}

// Serve accepts clients of the protocols from l, which may come from
// tls.NewListener, and closes it in the end. It returns nil after Shutdown, and
// may be called for several listeners.
func (s *Server) Serve(l net.Listener, protocols ...Protocol) error {
	defer func() { _ = l.Close() }()
	if !s.addListener(l) {
		return nil
	}
	defer s.goroutines.Done()
	s.watchOnce.Do(s.startWatchingAlarms)
	failing := false
	for {
		socket, err := l.Accept()
		switch {
		case err == nil:
			failing = false
			s.start(socket, protocols)
		case s.serving.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept %s clients on %s: %w", protocols[0].Name, l.Addr(), err)
		default:
			if !failing {
				s.config.Logger.Warn("cannot accept "+protocols[0].Name+" clients", "address", l.Addr().String(), "error", err)
			}
			failing = true
			_ = sleep(s.serving, acceptRetry) // the next Accept notices a shutdown
		}
	}
}

// Shutdown stops accepting, and closes every client with 320 once its channels
// and connection are released in the log. When ctx ends it drops those that are left.
func (s *Server) Shutdown(ctx context.Context) error {
	s.mu.Lock()
	s.stopServing()
	listeners := s.listeners
	s.listeners = nil
	s.mu.Unlock()
	for _, l := range listeners {
		_ = l.Close()
	}
	for _, c := range s.openConnections() {
		c.Session.Stop(errShutdown)
	}
	inTime := context.AfterFunc(ctx, func() {
		for _, c := range s.openConnections() {
			c.abort()
		}
	})
	s.goroutines.Wait()
	if !inTime() {
		return fmt.Errorf("close clients: %w", context.Cause(ctx))
	}
	return nil
}

func (s *Server) addListener(l net.Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving.Err() != nil {
		return false
	}
	s.listeners = append(s.listeners, l)
	s.goroutines.Add(1)
	return true
}

func (s *Server) start(socket net.Conn, protocols []Protocol) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.serving.Err() != nil || len(s.connections)-s.config.Bounds.SpareSockets >= s.config.MaxConnections {
		_ = socket.Close()
		return
	}
	c := newConn(s, socket)
	s.connections[c] = struct{}{}
	s.goroutines.Go(func() {
		defer s.forget(c)
		c.serve(protocols)
	})
}

// admit counts a connection against MaxConnections until it is dismissed.
func (s *Server) admit() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.admitted >= s.config.MaxConnections {
		return amqp.ConnectionError(amqp.NotAllowed,
			"connection refused: node connection limit (%d) is reached", s.config.MaxConnections)
	}
	s.admitted++
	return nil
}

func (s *Server) dismiss() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.admitted--
}

func (s *Server) forget(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c)
}

func (s *Server) openConnections() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.connections))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
