package node

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"golang.org/x/net/netutil"

	"github.com/warren-broker/warren/internal/certs"
	"github.com/warren-broker/warren/internal/config"
)

// maxHTTPConnections is for each HTTP port. Further clients wait to be accepted,
// so that they cannot use up the file descriptors that AMQP and the log need.
const maxHTTPConnections = 4096

// listeners are the bound ports for clients. One that is off is nil.
type listeners struct {
	amqp, amqps, http, https, metrics net.Listener

	bound []namedListener
}

type namedListener struct {
	net.Listener
	name string
}

// listen binds all the ports or none.
func listen(settings *config.Config, logger *slog.Logger) (*listeners, error) {
	var amqpsTLS, httpsTLS *tls.Config
	if settings.TLSCertFile != "" {
		files, err := certs.Load(certs.Files{Cert: settings.TLSCertFile, Key: settings.TLSKeyFile, ClientCA: settings.TLSClientCAFile}, logger)
		if err != nil {
			return nil, err
		}
		amqpsTLS = files.ServerConfig(settings.AMQPSClientCert == config.Required)
		httpsTLS = files.ServerConfig(settings.HTTPSClientCert == config.Required)
	}
	l := &listeners{}
	for _, port := range []struct {
		name, addr string
		tls        *tls.Config
		isHTTP     bool
		field      *net.Listener
	}{
		{"amqp", settings.AMQPAddr, nil, false, &l.amqp},
		{"amqps", settings.AMQPSAddr, amqpsTLS, false, &l.amqps},
		{"http", settings.HTTPAddr, nil, true, &l.http},
		{"https", settings.HTTPSAddr, httpsTLS, true, &l.https},
		{"metrics", settings.MetricsAddr, nil, true, &l.metrics},
	} {
		if port.addr == "" {
			continue
		}
		listener, err := net.Listen("tcp", port.addr)
		if err != nil {
			l.close()
			return nil, fmt.Errorf("%s-addr: %w", port.name, err)
		}
		if port.isHTTP {
			listener = netutil.LimitListener(listener, maxHTTPConnections)
		}
		if port.tls != nil {
			listener = tls.NewListener(listener, port.tls)
		}
		*port.field = listener
		l.bound = append(l.bound, namedListener{listener, port.name})
	}
	return l, nil
}

func (l *listeners) close() {
	for _, listener := range l.bound {
		listener.Close()
	}
}

// takeRemoteLogins reports whether other hosts can reach a port that needs a login.
func (l *listeners) takeRemoteLogins() bool {
	return slices.ContainsFunc([]net.Listener{l.amqp, l.amqps, l.http, l.https}, func(listener net.Listener) bool {
		return listener != nil && !listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	})
}
