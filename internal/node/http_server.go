package node

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// newHTTPServer bounds what a slow client can hold. A handler that needs longer
// can move its deadlines with http.ResponseController.
func (n *node) newHTTPServer(handler http.Handler) *http.Server {
	// Staying below the listener's limit leaves room to tell the others why they are refused.
	sockets := n.listeners.shares.httpSockets
	clients := &clientCount{limit: int64(sockets - min(sockets/8, 96))}
	return &http.Server{
		Handler:           clients.unlessSurplus(handler),
		ConnContext:       clients.admit,
		ConnState:         clients.release,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       2 * time.Minute,
		WriteTimeout:      5 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.New(httpLog{n.logger}, "", 0),
	}
}

// httpLog keeps failed handshakes, which every TCP health check causes, out of the usual log.
type httpLog struct{ logger *slog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	report := l.logger.Error
	if bytes.HasPrefix(line, []byte("http: TLS handshake error")) {
		report = l.logger.Debug
	}
	report("the HTTP server met an error", "error", string(bytes.TrimSpace(line)))
	return len(line), nil
}

// clientCount counts a server's open connections.
type clientCount struct {
	open  atomic.Int64
	limit int64
}

// surplus marks the context of a connection that came past the limit.
type surplus struct{}

func (c *clientCount) admit(ctx context.Context, _ net.Conn) context.Context {
	if c.open.Add(1) > c.limit {
		return context.WithValue(ctx, surplus{}, true)
	}
	return ctx
}

func (c *clientCount) release(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		c.open.Add(-1)
	}
}

func (c *clientCount) unlessSurplus(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Context().Value(surplus{}) == nil {
			handler.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Connection", "close")
		w.Header().Set("Retry-After", "1")
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintf(w, `{"error":"unavailable","reason":"this node has its limit of %d HTTP connections"}`, c.limit)
	})
}
