package node

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"slices"

	"golang.org/x/net/netutil"

	"github.com/warren-broker/warren/internal/auth/certs"
	"github.com/warren-broker/warren/internal/node/config"
)

// listeners are the bound ports for clients. One that is off is nil.
type listeners struct {
	amqp, amqps, http, https, metrics net.Listener

	protocols []protocolListener
	bound     []namedListener
	shares    shares
}

type namedListener struct {
	net.Listener
	name string
}

// protocolOf gives a listener and its TLS twin one name.
var protocolOf = map[string]string{"amqp": "amqp", "amqps": "amqp", "http": "http", "https": "http", "metrics": "metrics"}

// listen binds all the ports or none. It lowers MaxConnections to what the limit on open files allows.
func listen(settings *config.Config, logger *slog.Logger) (*listeners, error) {
	var amqpsTLS, httpsTLS *tls.Config
	var files *certs.Reloader
	if settings.TLSCertFile != "" {
		var err error
		files, err = certs.Load(certs.Files{Cert: settings.TLSCertFile, Key: settings.TLSKeyFile, ClientCA: settings.TLSClientCAFile}, logger)
		if err != nil {
			return nil, err
		}
		amqpsTLS = files.ServerConfig(settings.AMQPSClientCert == config.Required)
		httpsTLS = files.ServerConfig(settings.HTTPSClientCert == config.Required)
	}
	shares, err := shareOpenFiles(settings)
	if err != nil {
		return nil, err
	}
	settings.MaxConnections = min(settings.MaxConnections, shares.amqpConnections)
	l := &listeners{shares: shares}
	for _, port := range []struct {
		name, addr string
		tls        *tls.Config
		sockets    int // further clients wait to be accepted; the AMQP server keeps its own count
		field      *net.Listener
	}{
		{"amqp", settings.AMQPAddr, nil, 0, &l.amqp},
		{"amqps", settings.AMQPSAddr, amqpsTLS, 0, &l.amqps},
		{"http", settings.HTTPAddr, nil, shares.httpSockets, &l.http},
		{"https", settings.HTTPSAddr, httpsTLS, shares.httpSockets, &l.https},
		{"metrics", settings.MetricsAddr, nil, shares.metricsSockets, &l.metrics},
	} {
		if port.addr == "" {
			continue
		}
		listener, err := net.Listen("tcp", port.addr)
		if err != nil {
			l.close()
			return nil, fmt.Errorf("%s-addr: %w", port.name, err)
		}
		listener = behindProxies(listener, protocolOf[port.name], settings)
		if port.sockets > 0 {
			listener = netutil.LimitListener(listener, port.sockets)
		}
		if port.tls != nil {
			listener = tls.NewListener(listener, port.tls)
		}
		*port.field = listener
		l.bound = append(l.bound, namedListener{listener, port.name})
	}
	if err := l.listenForProtocols(settings, files); err != nil {
		l.close()
		return nil, err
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
	return slices.ContainsFunc(l.bound, func(listener namedListener) bool {
		return listener.Listener != l.metrics && !listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	})
}
