package mqttclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/mqtt"
)

const connectTimeout = time.Minute

// Target is a broker and a login.
type Target struct {
	Address        string
	TLS            *tls.Config // nil for none
	User, Password string
	VHost          string // empty for the broker's choice
}

// IsURL tells whether a URL is for MQTT.
func IsURL(text string) bool {
	scheme, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(text)), "://")
	return scheme == "mqtt" || scheme == "mqtts"
}

// ParseURL reads mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/VHOST].
func ParseURL(text string, secure *tls.Config) (Target, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || !IsURL(text) || u.Hostname() == "" {
		// The text may hold a password, so it is not repeated.
		return Target{}, errors.New("an MQTT URL has the form mqtt://USER:PASSWORD@HOST:PORT/VHOST, and all of a run's URLs have one protocol")
	}
	t, port := Target{User: u.User.Username(), VHost: strings.TrimPrefix(u.Path, "/")}, "1883"
	t.Password, _ = u.User.Password()
	if u.Scheme == "mqtts" {
		t.TLS, port = cmp.Or(secure, &tls.Config{}), "8883"
	}
	t.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
	return t, nil
}

// Dial connects with the target's login.
func Dial(ctx context.Context, t Target, connect mqtt.Connect) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if t.TLS != nil {
		dial = (&tls.Dialer{Config: t.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", t.Address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	connect.User, connect.Password = []byte(t.User), []byte(t.Password)
	if t.VHost != "" {
		connect.User = []byte(t.VHost + ":" + t.User)
	}
	c := New(socket, connect.Version)
	if err := c.Connect(&connect); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return c, nil
}
