package links

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	maxURIs     = 32
	maxURIBytes = 2048
)

// URI is one way to reach a broker.
type URI struct {
	Shown          string // without credentials or query
	Addr           string // host:port; empty for this cluster
	VHost          string
	User, Password string // empty if the URI has no login

	Heartbeat, ConnectTimeout time.Duration
	External                  bool // log in by client certificate

	TLS, Unverified           bool
	CAFile, CertFile, KeyFile string
	ServerName                string

	// Maker is who set a URI that is Anonymous, unless that was an administrator.
	Maker string `json:",omitempty"`
}

// Local tells whether the URI names a vhost of this cluster.
func (u URI) Local() bool { return u.Addr == "" }

// Anonymous tells whether the URI enters this cluster without a login, and so acts for its Maker.
func (u URI) Anonymous() bool { return u.Local() && u.User == "" }

// madeBy gives a copy in which those URIs that are Anonymous act for a user.
func madeBy(maker string, uris []URI) []URI {
	uris = slices.Clone(uris)
	for i := range uris {
		if uris[i].Anonymous() {
			uris[i].Maker = maker
		}
	}
	return uris
}

// SharesURI tells whether two lists have an address and a vhost in common.
func SharesURI(some, others []URI) bool {
	return slices.ContainsFunc(some, func(a URI) bool {
		return slices.ContainsFunc(others, func(b URI) bool { return a.Addr == b.Addr && a.VHost == b.VHost })
	})
}

var errURIForm = errors.New("must be amqp[s]://USER:PASSWORD@HOST:PORT/VHOST, with special characters percent-encoded, or a list of such URIs")

// ParseURI gives the vhost to a URI without a path. No error quotes the URI, which may hold a password.
func ParseURI(text, vhost string) (URI, error) {
	if len(text) > maxURIBytes {
		return URI{}, fmt.Errorf("is longer than the limit of %d bytes", maxURIBytes)
	}
	text = strings.TrimSpace(text)
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "amqp" && parsed.Scheme != "amqps" || !strings.HasPrefix(text[len(parsed.Scheme):], "://") {
		return URI{}, errURIForm
	}
	// An unescaped "/", "?" or "#" in a password would move the rest of it to where it is shown.
	path := strings.TrimPrefix(parsed.EscapedPath(), "/")
	if strings.ContainsAny(path, "@/") || strings.Contains(parsed.RawQuery, "@") || strings.Contains(text, "#") {
		return URI{}, errURIForm
	}
	u := URI{
		Shown: parsed.Scheme + "://" + parsed.Host + parsed.EscapedPath(), VHost: vhost, User: parsed.User.Username(),
		TLS: parsed.Scheme == "amqps", Heartbeat: 10 * time.Second, ConnectTimeout: 10 * time.Second,
	}
	u.Password, _ = parsed.User.Password()
	if parsed.Path != "" {
		u.VHost = cmp.Or(parsed.Path[1:], "/")
	}
	if len(u.VHost) > amqp.MaxShortString {
		return URI{}, fmt.Errorf("names a vhost of more than %d bytes", amqp.MaxShortString)
	}
	if parsed.Host != "" {
		if _, err := netip.ParseAddr(parsed.Hostname()); err != nil && strings.ContainsAny(parsed.Hostname(), ",;:") {
			return URI{}, errors.New("must have one host and port: for several nodes, list a whole URI for each")
		}
		port := cmp.Or(parsed.Port(), map[bool]string{false: "5672", true: "5671"}[u.TLS])
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return URI{}, errors.New("must have a port from 1 to 65535")
		}
		u.Addr = net.JoinHostPort(cmp.Or(parsed.Hostname(), "localhost"), port)
	}
	return u, u.setOptions(parsed.RawQuery)
}

func (u *URI) setOptions(query string) error {
	options, err := url.ParseQuery(query)
	if err != nil {
		return errURIForm
	}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if err := u.setOption(key, options.Get(key)); err != nil {
			return fmt.Errorf("has the option %.40q, which %w", key, err)
		}
	}
	switch {
	case (u.CertFile == "") != (u.KeyFile == ""):
		return errors.New("must have both certfile and keyfile, or neither")
	case !u.TLS && u.CAFile+u.CertFile != "":
		return errors.New("names certificates, so it must start with amqps://")
	}
	return nil
}

func (u *URI) setOption(key, value string) (err error) {
	switch key {
	case "heartbeat":
		u.Heartbeat, err = parseSpan(value, time.Second, 3600)
	case "connection_timeout":
		u.ConnectTimeout, err = parseSpan(value, time.Millisecond, 3_600_000)
	case "auth_mechanism":
		u.External = strings.EqualFold(value, "external")
		if !u.External && !strings.EqualFold(value, "plain") && !strings.EqualFold(value, "amqplain") {
			return errors.New("must be plain, amqplain or external")
		}
	case "cacertfile":
		u.CAFile = value
	case "certfile":
		u.CertFile = value
	case "keyfile":
		u.KeyFile = value
	case "server_name_indication":
		if value != "disable" {
			u.ServerName = value
		}
	case "verify":
		u.Unverified = value == "verify_none"
		if !u.Unverified && value != "verify_peer" {
			return errors.New("must be verify_peer or verify_none")
		}
	case "password":
		return errors.New("is not supported: store the key without a passphrase")
	case "channel_max", "frame_max", "depth", "fail_if_no_peer_cert", "versions", "connection_name",
		"customize_hostname_check", "ciphers", "secure_renegotiate", "reuse_sessions":
		// These are RabbitMQ's, and of no consequence here.
	default:
		return errors.New("is unknown")
	}
	return err
}

func parseSpan(text string, unit time.Duration, most int) (time.Duration, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > most {
		return 0, fmt.Errorf("must be a whole number from 0 to %d", most)
	}
	return time.Duration(n) * unit, nil
}
