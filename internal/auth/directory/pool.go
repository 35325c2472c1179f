package directory

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/warren-broker/warren/internal/auth"
)

const (
	// maxConnections are in use at once. Further logins wait, within their timeout.
	maxConnections = 8

	// maxIdle is shorter than the time after which firewalls drop a quiet connection without a word.
	maxIdle = time.Minute
)

// server is one address of the directory. Without TLS from the start, it gets StartTLS.
type server struct {
	address  string
	startTLS bool
	tls      *tls.Config
}

// pool lends connections, on which TLS is always verified.
type pool struct {
	servers   []server
	preferred atomic.Int64  // the index of the server that answered last
	inUse     chan struct{} // has an element for each loan

	mu   sync.Mutex
	idle []connection // the latest last
}

type connection struct {
	*ldap.Conn
	socket    net.Conn // closing it ends every wait at once
	server    int64
	idleSince time.Time
}

func (c connection) close() {
	_ = c.socket.Close()
	_ = c.Close()
}

func newPool(urls []string, roots *x509.CertPool) (*pool, error) {
	p := &pool{inUse: make(chan struct{}, maxConnections)}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || u.Scheme != "ldap" && u.Scheme != "ldaps" || u.User != nil || strings.Trim(u.Path, "/") != "" {
			return nil, errors.New("each must be ldaps://HOST[:PORT], or ldap://HOST[:PORT] for StartTLS")
		}
		port := cmp.Or(u.Port(), map[string]string{"ldap": ldap.DefaultLdapPort, "ldaps": ldap.DefaultLdapsPort}[u.Scheme])
		p.servers = append(p.servers, server{
			address: net.JoinHostPort(u.Hostname(), port), startTLS: u.Scheme == "ldap",
			tls: &tls.Config{ServerName: u.Hostname(), RootCAs: roots},
		})
	}
	return p, nil
}

// use runs work on an idle connection, or on a new one if that fails, and then
// on each other server. A refusal is an answer, and ends it.
func (p *pool) use(ctx context.Context, work func(*ldap.Conn) error) error {
	select {
	case p.inUse <- struct{}{}:
		defer func() { <-p.inUse }()
	case <-ctx.Done():
		return fmt.Errorf("all %d connections stayed busy until ldap-timeout", maxConnections)
	}
	if conn, found := p.takeIdle(); found {
		err := withShare(ctx, 2, func(ctx context.Context) error { return p.run(ctx, conn, work) })
		if answered(err) {
			return err
		}
	}
	var failures []string
	first, count := p.preferred.Load(), int64(len(p.servers))
	for i := range count {
		index := (first + i) % count
		err := withShare(ctx, count-i, func(ctx context.Context) error { return p.runOnNew(ctx, index, work) })
		if answered(err) {
			return err
		}
		failures = append(failures, fmt.Sprintf("%s: %v", p.servers[index].address, err))
	}
	return errors.New(strings.Join(failures, "; "))
}

func answered(err error) bool { return err == nil || auth.IsRefusal(err) }

// withShare gives one of several attempts its part of the time, so that a silent server leaves some for the next.
func withShare(ctx context.Context, attempts int64, attempt func(context.Context) error) error {
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(attempts))
	defer cancel()
	err := attempt(ctx)
	if !answered(err) && ctx.Err() != nil {
		return errors.New("no answer within ldap-timeout")
	}
	return err
}

func (p *pool) runOnNew(ctx context.Context, index int64, work func(*ldap.Conn) error) error {
	s := p.servers[index]
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return err
	}
	stream := socket
	if !s.startTLS {
		secured := tls.Client(socket, s.tls)
		if err := secured.HandshakeContext(ctx); err != nil {
			_ = socket.Close()
			return err
		}
		stream = secured
	}
	conn := connection{Conn: ldap.NewConn(stream, !s.startTLS), socket: socket, server: index}
	conn.Start()
	return p.run(ctx, conn, func(conn *ldap.Conn) error {
		if s.startTLS {
			if err := conn.StartTLS(s.tls); err != nil {
				return fmt.Errorf("StartTLS: %w", err)
			}
		}
		return work(conn)
	})
}

// run keeps the connection only if the server has answered in time.
func (p *pool) run(ctx context.Context, conn connection, work func(*ldap.Conn) error) error {
	inTime := context.AfterFunc(ctx, conn.close)
	err := work(conn.Conn)
	if !inTime() {
		return err
	}
	if !answered(err) {
		conn.close()
		return err
	}
	p.preferred.Store(conn.server)
	conn.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, conn)
	return err
}

func (p *pool) takeIdle() (connection, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		last := len(p.idle) - 1
		conn := p.idle[last]
		p.idle = p.idle[:last]
		if time.Since(conn.idleSince) < maxIdle && !conn.IsClosing() {
			return conn, true
		}
		conn.close()
	}
	return connection{}, false
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.idle {
		conn.close()
	}
	p.idle = nil
}
