// Package api serves the management HTTP API: RabbitMQ's routes, and Warren's
// own for browsing, explaining, importing and sessions.
//
// It reaches the cluster only through internal/command and internal/session.
package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/manage/rates"
	"github.com/warren-broker/warren/internal/manage/restore"
)

const (
	// clusterTimeout bounds each wait for the cluster.
	clusterTimeout = 15 * time.Second

	// importTimeout bounds a whole import.
	importTimeout = 30 * time.Minute
)

// Authenticator checks logins and hashes passwords. Identify catches up with the leader
// first, so whatever a request reads after it is current.
type Authenticator interface {
	Identify(ctx context.Context, user, password string, peer netip.Addr) (auth.Identity, error)
	Explain(ctx context.Context, user, password string, peer netip.Addr) (auth.Identity, []auth.Attempt, error)
	Token(ctx context.Context, token string) (auth.Identity, error)
	Uses(auth.Source) bool
	Hash(ctx context.Context, password string) (hash []byte, algorithm string, err error)
}

// Config is what a Server needs from its node.
type Config struct {
	Broker command.Broker
	Auth   Authenticator
	Rates  *rates.Sampler
	Logins *rates.Logins
	Logger *slog.Logger

	Rules           definitions.Rules
	Limits          command.Limits
	MaxMessageBytes int64
	FrameMaxBytes   int64
	MaxConnections  int

	// Sockets counts the node's AMQP connections, logged in or not.
	Sockets func() int

	// Grants tells whether a permission's pattern covers a name.
	Grants func(pattern, name string) bool

	NodeName, Version string
	Listeners         []Listener
	Ready             func() error
	Operator          Operator

	// ReceiveBackup stores and verifies an upload.
	ReceiveBackup func(io.Reader) (restore.Backup, error)

	// CertificateExpiry is nil on a node without TLS.
	CertificateExpiry func() (time.Time, error)

	// SingleSignOn is nil unless the web UI logs in with an OAuth provider.
	SingleSignOn SingleSignOn

	// Pages, if set, serves every path outside /api.
	Pages http.Handler
}

// Server is the handler of the HTTP port.
type Server struct {
	config    Config
	routes    []route
	crossSite http.CrossOriginProtection
	busy      longCalls
}

// New returns a Server. The caller runs the sampler.
func New(config Config) *Server { return &Server{config: config, routes: allRoutes()} }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A vhost's "/" travels as %2F, so the path is split before it is decoded.
	path, isAPI := strings.CutPrefix(rawPath(r.URL), "/api/")
	if !isAPI && s.config.Pages != nil {
		s.config.Pages.ServeHTTP(w, r)
		return
	}
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	call := &request{Config: &s.config, busy: &s.busy, w: w, http: r, query: r.URL.Query()}
	var err error = errNotFound
	if isAPI {
		err = s.dispatch(call, path)
	}
	if err != nil {
		call.fail(err)
	}
}

func (s *Server) dispatch(r *request, path string) error {
	route, err := s.find(r, path)
	if err != nil {
		return err
	}
	if s.crossSite.Check(r.http) != nil {
		return &failure{http.StatusForbidden, "forbidden", "a page of another site may not change anything here"}
	}
	if route.access != anyone {
		if err := r.authenticate(); err != nil && !r.knownToReplica(route, err) {
			return err
		}
		if err := r.authorize(route.access); err != nil {
			return err
		}
		r.actAsCaller()
	}
	return route.handle(r)
}
