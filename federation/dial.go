package federation

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/links"
)

const (
	maxFrameBytes = 128 << 10
	maxPEMBytes   = 4 << 20
	closeTimeout  = 2 * time.Second

	// replyTimeout leaves an upstream time to elect a leader.
	replyTimeout = time.Minute
)

// connection is an amqp091 connection whose calls can be cut short.
type connection struct {
	*amqp091.Connection
	socket net.Conn
}

// dial lets wrap, if any, see the decrypted stream.
func dial(ctx context.Context, uri links.URI, name string, wrap func(net.Conn) net.Conn) (*connection, error) {
	secure, err := tlsConfig(uri)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(uri.ConnectTimeout, replyTimeout)
	socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", uri.Addr)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket}
	err = c.bounded(ctx, timeout, func() (err error) {
		stream := socket
		if secure != nil {
			encrypted := tls.Client(socket, secure)
			if err := encrypted.Handshake(); err != nil {
				return err
			}
			stream = encrypted
		}
		if wrap != nil {
			stream = wrap(stream)
		}
		c.Connection, err = amqp091.Open(stream, clientConfig(uri, name))
		return err
	})
	if err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

func clientConfig(uri links.URI, name string) amqp091.Config {
	var login amqp091.Authentication = &amqp091.PlainAuth{Username: uri.User, Password: uri.Password}
	if uri.External {
		login = &amqp091.ExternalAuth{}
	} else if uri.User == "" {
		login = &amqp091.PlainAuth{Username: "guest", Password: "guest"}
	}
	return amqp091.Config{
		SASL: []amqp091.Authentication{login}, Vhost: uri.VHost, Heartbeat: uri.Heartbeat, FrameSize: maxFrameBytes, Locale: "en_US",
		Properties: amqp091.Table{"product": "Warren", "connection_name": name},
	}
}

// tlsConfig reads the files anew, so that a reconnect picks up renewed certificates.
func tlsConfig(uri links.URI) (*tls.Config, error) {
	if !uri.TLS {
		return nil, nil
	}
	host, _, _ := net.SplitHostPort(uri.Addr)
	config := &tls.Config{ServerName: cmp.Or(uri.ServerName, host), InsecureSkipVerify: uri.Unverified}
	if uri.CAFile != "" {
		roots, err := readPEM(uri.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("%s holds no PEM certificate", uri.CAFile)
		}
	}
	if uri.CertFile != "" {
		cert, certErr := readPEM(uri.CertFile)
		key, keyErr := readPEM(uri.KeyFile)
		pair, err := tls.X509KeyPair(cert, key)
		if err = cmp.Or(certErr, keyErr, err); err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func readPEM(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxPEMBytes) {
		return nil, fmt.Errorf("%s is not a file of at most %d bytes", path, maxPEMBytes)
	}
	content, err := os.ReadFile(path)
	return []byte(strings.TrimPrefix(string(content), "\ufeff")), err
}

// bounded drops the connection if the call takes too long.
func (c *connection) bounded(ctx context.Context, timeout time.Duration, call func() error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %v", timeout))
	defer cancel()
	return c.interruptible(ctx, call)
}

func (c *connection) interruptible(ctx context.Context, call func() error) error {
	stop := context.AfterFunc(ctx, func() { c.socket.Close() })
	err := call()
	if !stop() {
		return context.Cause(ctx)
	}
	return translate(err)
}

// close waits a little for the broker to commit the acks that it has been sent.
func (c *connection) close() {
	_ = c.bounded(context.Background(), closeTimeout, c.Close) // the socket is closed either way
	c.socket.Close()
}

// translate turns what a broker said into an *amqp.Error.
func translate(err error) error {
	cause, ok := errors.AsType[*amqp091.Error](err)
	switch {
	case !ok:
		return err
	case cause.Server:
		refusal := amqp.ConnectionError(amqp.ReplyCode(cause.Code), "")
		if refusal.Text = strings.TrimPrefix(cause.Reason, refusal.Error()); cause.Recover {
			refusal.Scope = amqp.ScopeChannel
		}
		return refusal
	case cause.Code == amqp091.FrameError || cause == amqp091.ErrClosed:
		return fmt.Errorf("the connection was lost: %s", cause.Reason)
	default:
		return errors.New(cause.Reason)
	}
}

// closeCause explains the end of a channel, by what its NotifyClose listener holds.
func closeCause(closed <-chan *amqp091.Error, otherwise error) error {
	select {
	case cause := <-closed:
		if cause != nil {
			return translate(cause)
		}
	default:
	}
	return otherwise
}
