package node

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"
)

var (
	errStarting = errors.New("the node is starting")
	errStopping = errors.New("the node is stopping")
)

// probes answers on the metrics port for the whole life of the process.
type probes struct {
	started  atomic.Pointer[started]
	stopping atomic.Bool
}

// started is what the metrics port can offer once the cluster is open.
type started struct {
	ready   func() error
	metrics http.Handler
}

func (p *probes) handler(profiles bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { answer(w, nil) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answer(w, p.ready()) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if s := p.started.Load(); s != nil {
			s.metrics.ServeHTTP(w, r)
			return
		}
		answer(w, errStarting)
	})
	if profiles {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func (p *probes) ready() error {
	switch s := p.started.Load(); {
	case s == nil:
		return errStarting
	case p.stopping.Load():
		return errStopping
	default:
		return s.ready()
	}
}

func answer(w http.ResponseWriter, problem error) {
	if problem != nil {
		http.Error(w, problem.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// newHTTPServer bounds what a slow client can hold. A handler that needs longer
// can move its deadlines with http.ResponseController.
func (n *node) newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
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
