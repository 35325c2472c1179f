package client

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	defaultURL     = "http://127.0.0.1:15672"
	defaultTimeout = time.Minute
	dialTimeout    = 10 * time.Second
	guest          = "guest"

	maxTextBytes = 1 << 20
)

// Options say which node to ask, and as whom. An empty one falls back on its WARREN_ variable.
type Options struct {
	URL, User, PasswordFile, TokenFile string
	TLSFiles
	Timeout time.Duration // until an answer begins
}

// TLSFiles name the authority to trust, and the client's own certificate.
type TLSFiles struct{ CAFile, CertFile, KeyFile string }

// AddFlags adds a flag for each option.
func (o *Options) AddFlags(set *pflag.FlagSet) {
	set.StringVar(&o.URL, "url", "", "`URL` of any node's HTTP API, or several with commas between (WARREN_URL, or "+defaultURL+")")
	set.StringVar(&o.User, "user", "", "`name` to log in with (WARREN_USER, or guest)")
	set.StringVar(&o.PasswordFile, "password-file", "", "`file` with the password (WARREN_PASSWORD_FILE, or the password in WARREN_PASSWORD)")
	set.StringVar(&o.TokenFile, "token-file", "", "`file` with an OAuth access token, in place of a user (WARREN_TOKEN_FILE, or the token in WARREN_TOKEN)")
	set.DurationVar(&o.Timeout, "timeout", defaultTimeout, "how long to wait for the node's answer")
	o.TLSFiles.AddFlags(set)
}

// AddFlags adds a flag for each file.
func (f *TLSFiles) AddFlags(set *pflag.FlagSet) {
	set.StringVar(&f.CAFile, "ca-file", "", "PEM `file` with the authorities to trust (WARREN_CA_FILE, or the system's)")
	set.StringVar(&f.CertFile, "cert-file", "", "PEM `file` with a client certificate (WARREN_CERT_FILE)")
	set.StringVar(&f.KeyFile, "key-file", "", "PEM `file` with its key (WARREN_KEY_FILE)")
}

// Load reads the files.
func (f *TLSFiles) Load() (*tls.Config, error) {
	config := &tls.Config{}
	if file := cmp.Or(f.CAFile, os.Getenv("WARREN_CA_FILE")); file != "" {
		pem, err := readText(file)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", file)
		}
	}
	certFile, keyFile := cmp.Or(f.CertFile, os.Getenv("WARREN_CERT_FILE")), cmp.Or(f.KeyFile, os.Getenv("WARREN_KEY_FILE"))
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("--cert-file and --key-file go together")
	}
	if certFile == "" {
		return config, nil
	}
	cert, certErr := readText(certFile)
	key, keyErr := readText(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// New checks the options. It sends nothing yet.
func New(o Options) (*Client, error) {
	nodes, err := parseURLs(cmp.Or(o.URL, os.Getenv("WARREN_URL"), defaultURL))
	if err != nil {
		return nil, err
	}
	base := nodes[0]
	c := &Client{nodes: nodes, URL: base}
	c.User, c.Password, err = o.login(base.User)
	if err != nil {
		return nil, err
	}
	base.User = nil
	c.TLS, err = o.Load()
	if err != nil {
		return nil, err
	}
	c.http = &http.Client{
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:       c.TLS,
			TLSHandshakeTimeout:   dialTimeout,
			ResponseHeaderTimeout: cmp.Or(o.Timeout, defaultTimeout),
		},
		// Following one would turn a DELETE into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// parseURL never quotes the text, which may hold a password.
func parseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, errors.New("the URL must have the form http[s]://[USER:PASSWORD@]HOST:PORT, with special characters percent-encoded")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return nil, fmt.Errorf("the URL must be that of the HTTP API, such as %s, not %s://", defaultURL, u.Scheme)
	}
	prefix := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/api")
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: prefix}, nil
}

// Login is the one in the environment, for a URL that has none.
func Login() (user, password string, err error) {
	return new(Options).login(nil)
}

// login has no user if the password is a token. What the command line names goes before the environment.
func (o *Options) login(inURL *url.Userinfo) (user, password string, err error) {
	user = cmp.Or(o.User, inURL.Username())
	namesUser := user != "" || o.PasswordFile != ""
	switch token, file := os.Getenv("WARREN_TOKEN"), os.Getenv("WARREN_TOKEN_FILE"); {
	case o.TokenFile != "" && namesUser:
		err = errors.New("--token-file takes the place of a user and a password: keep one")
	case o.TokenFile != "":
		password, err = readPasswordFile(o.TokenFile)
	case namesUser || token+file == "":
		user = cmp.Or(user, os.Getenv("WARREN_USER"), guest)
		password, err = o.password(user, inURL)
	case token != "" && file != "":
		err = errors.New("WARREN_TOKEN and WARREN_TOKEN_FILE are both set: keep one")
	case token != "":
		password, err = ReadPassword(strings.NewReader(token))
	default:
		password, err = readPasswordFile(file)
	}
	return user, password, err
}

func (o *Options) password(user string, inURL *url.Userinfo) (string, error) {
	if o.PasswordFile != "" {
		return readPasswordFile(o.PasswordFile)
	}
	if password, ok := inURL.Password(); ok && inURL.Username() == user {
		return password, nil
	}
	switch password, file := os.Getenv("WARREN_PASSWORD"), os.Getenv("WARREN_PASSWORD_FILE"); {
	case password != "" && file != "":
		return "", errors.New("WARREN_PASSWORD and WARREN_PASSWORD_FILE are both set: keep one")
	case password != "":
		return ReadPassword(strings.NewReader(password))
	case file != "":
		return readPasswordFile(file)
	case user == guest:
		return guest, nil
	default:
		return "", fmt.Errorf("no password for the user %q: set WARREN_PASSWORD or --password-file", user)
	}
}

func readPasswordFile(name string) (string, error) {
	text, err := readText(name)
	if err != nil {
		return "", err
	}
	password, err := ReadPassword(bytes.NewReader(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return password, nil
}

// ReadPassword reads one line, without a byte order mark or the spaces around it.
func ReadPassword(r io.Reader) (string, error) {
	text, err := decodeText(r)
	switch password := strings.TrimSpace(string(text)); {
	case err != nil:
		return "", err
	case password == "":
		return "", errors.New("the password is empty")
	case strings.ContainsAny(password, "\r\n"):
		return "", errors.New("the password has more than one line")
	default:
		return password, nil
	}
}

func readText(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decodeText(file)
}

func decodeText(r io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxTextBytes+1))
	if len(text) > maxTextBytes {
		return nil, errors.New("a password or PEM file must be under 1 MiB")
	}
	return text, err
}
