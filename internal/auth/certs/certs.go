// Package certs gives listeners their TLS configuration, and picks up changed
// certificate files without a restart.
//
// It imports none of the project's packages.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// recheckAfter spaces out the reads of the files. Handshakes prompt them, so
// an idle node has nothing to wake up for.
const recheckAfter = time.Second

// Files are the paths of PEM files. ClientCA may be empty.
type Files struct{ Cert, Key, ClientCA string }

// Reloader holds the last good content of the files.
type Reloader struct {
	files  Files
	logger *slog.Logger

	mu          sync.Mutex
	checkedAt   time.Time
	content     content
	certificate tls.Certificate
	clientCAs   *x509.CertPool
	complaint   string // the last failure that was logged
}

type content struct{ cert, key, clientCA string }

// Load reads the files, which must be valid now.
func Load(files Files, logger *slog.Logger) (*Reloader, error) {
	r := &Reloader{files: files, logger: logger}
	if _, err := r.reload(); err != nil {
		return nil, err
	}
	return r, nil
}

// ServerConfig is for one listener. With a ClientCA, a client's certificate is
// verified if it sends one, and requireClientCert refuses a client without.
func (r *Reloader) ServerConfig(requireClientCert bool) *tls.Config {
	clientAuth := tls.NoClientCert
	if requireClientCert {
		clientAuth = tls.RequireAndVerifyClientCert
	} else if r.files.ClientCA != "" {
		clientAuth = tls.VerifyClientCertIfGiven
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		certificate, clientCAs := r.current()
		return &tls.Config{
			MinVersion:   tls.VersionTLS12,
			Certificates: []tls.Certificate{certificate},
			ClientAuth:   clientAuth,
			ClientCAs:    clientCAs,
			// Each connection is checked against the files as they are now.
			SessionTicketsDisabled: true,
		}, nil
	}}
}

func (r *Reloader) current() (tls.Certificate, *x509.CertPool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checkedAt) < recheckAfter {
		return r.certificate, r.clientCAs
	}
	changed, err := r.reload()
	if changed {
		r.logger.Info("reloaded the TLS files", "expires", r.certificate.Leaf.NotAfter)
	}
	if err == nil {
		r.complaint = ""
	} else if err.Error() != r.complaint {
		r.complaint = err.Error()
		r.logger.Warn("keeping the previous TLS files", "error", err)
	}
	return r.certificate, r.clientCAs
}

// reload takes all the files or none, because a renewal replaces them one by one.
func (r *Reloader) reload() (changed bool, err error) {
	r.checkedAt = time.Now()
	next, err := r.files.read()
	if err != nil || next == r.content && r.certificate.Leaf != nil {
		return false, err
	}
	certificate, err := tls.X509KeyPair([]byte(next.cert), []byte(next.key))
	if err != nil {
		return false, fmt.Errorf("certificate %s with key %s: %w", r.files.Cert, r.files.Key, err)
	}
	// Never nil, which would trust the system's authorities.
	clientCAs := x509.NewCertPool()
	if r.files.ClientCA != "" && !clientCAs.AppendCertsFromPEM([]byte(next.clientCA)) {
		return false, fmt.Errorf("%s holds no PEM certificate", r.files.ClientCA)
	}
	r.content, r.certificate, r.clientCAs = next, certificate, clientCAs
	if leaf := certificate.Leaf; r.checkedAt.Before(leaf.NotBefore) || r.checkedAt.After(leaf.NotAfter) {
		r.logger.Warn("the TLS certificate is not valid now, so clients will refuse it",
			"file", r.files.Cert, "from", leaf.NotBefore, "until", leaf.NotAfter)
	}
	return true, nil
}

func (f Files) read() (c content, err error) {
	c.cert, err = readPEM(f.Cert)
	if err != nil {
		return c, err
	}
	c.key, err = readPEM(f.Key)
	if err != nil || f.ClientCA == "" {
		return c, err
	}
	c.clientCA, err = readPEM(f.ClientCA)
	return c, err
}
