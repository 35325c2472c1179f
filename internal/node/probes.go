package node

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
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
