package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

type identity struct{ cert, key string }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func selfSigned(name string) identity { return validFor(name, time.Hour) }

func validFor(name string, life time.Duration) identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(life)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return identity{
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})),
	}
}

// save writes as a Windows editor does.
func save(t *testing.T, file, text string) {
	t.Helper()
	if err := os.WriteFile(file, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
}

func setUp(t *testing.T, server, client identity) *Reloader {
	dir := t.TempDir()
	files := Files{filepath.Join(dir, "cert"), filepath.Join(dir, "key"), filepath.Join(dir, "ca")}
	save(t, files.Cert, server.cert)
	save(t, files.Key, server.key)
	save(t, files.ClientCA, client.cert)
	return must(Load(files, slog.New(slog.DiscardHandler)))
}

// handshake returns the server's name, or "" if it refused the client.
func handshake(server *tls.Config, client *identity) string {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", server))
	defer listener.Close()
	go func() {
		conn := must(listener.Accept())
		_, _ = conn.Write([]byte("!"))
		conn.Close()
	}()
	conn, err := tls.Dial("tcp", listener.Addr().(*net.TCPAddr).String(), &tls.Config{
		InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if client == nil {
				return &tls.Certificate{}, nil
			}
			return new(must(tls.X509KeyPair([]byte(client.cert), []byte(client.key)))), nil
		},
	})
	if err != nil {
		return ""
	}
	defer conn.Close()
	if greeting, _ := io.ReadAll(conn); len(greeting) == 0 {
		return ""
	}
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestClientCertificates(t *testing.T) {
	trusted, stranger := selfSigned("client"), selfSigned("client")
	r := setUp(t, selfSigned("server"), trusted)
	for i, c := range []struct {
		required bool
		client   *identity
		want     string
	}{{false, nil, "server"}, {false, &trusted, "server"}, {false, &stranger, ""}, {true, nil, ""}, {true, &trusted, "server"}, {true, &stranger, ""}} {
		if got := handshake(r.ServerConfig(c.required), c.client); got != c.want {
			t.Errorf("case %d: got %q", i, got)
		}
	}
}

func TestARenewalTakesEffectOnceItIsWhole(t *testing.T) {
	client, renewed := selfSigned("client"), selfSigned("new")
	r := setUp(t, selfSigned("old"), client)
	config := r.ServerConfig(true)
	for _, step := range []struct{ file, text, want string }{
		{r.files.Cert, renewed.cert, "old"},
		{r.files.Key, renewed.key, "new"},
		{r.files.ClientCA, "", "new"},
		{r.files.ClientCA, selfSigned("other").cert, ""},
	} {
		save(t, step.file, step.text)
		r.mu.Lock()
		r.checkedAt = r.checkedAt.Add(-recheckAfter)
		r.mu.Unlock()
		if got := handshake(config, &client); got != step.want {
			t.Errorf("after writing %s: got %q, want %q", step.file, got, step.want)
		}
	}
}

func TestABadFileIsNamedAtTheStart(t *testing.T) {
	server, other := selfSigned("server"), selfSigned("other")
	for words, spoil := range map[string]func(Files) (file, text string){
		"does not match": func(f Files) (string, string) { return f.Key, other.key },
		"is encrypted": func(f Files) (string, string) {
			return f.Key, strings.ReplaceAll(server.key, "PRIVATE", "ENCRYPTED PRIVATE")
		},
		"convert DER": func(f Files) (string, string) { return f.Cert, "0\x82\x01" },
		"1 of its 2":  func(f Files) (string, string) { return f.Cert, server.cert + other.cert[:100] },
		"1 of its 3":  func(f Files) (string, string) { return f.ClientCA, other.cert + " " + other.cert + server.cert },
		"PEM block 2": func(f Files) (string, string) {
			return f.ClientCA, other.cert + strings.ReplaceAll(other.key, "PRIVATE KEY", "CERTIFICATE")
		},
		"no PEM certificate": func(f Files) (string, string) { return f.ClientCA, other.key },
	} {
		r := setUp(t, server, other)
		file, text := spoil(r.files)
		save(t, file, text)
		if _, err := Load(r.files, r.logger); err == nil || !strings.Contains(err.Error(), file) || !strings.Contains(err.Error(), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}

func TestABundleIsReadHoweverItWasJoined(t *testing.T) {
	first, second := selfSigned("first"), selfSigned("second")
	r := setUp(t, selfSigned("server"), first)
	for name, bundle := range map[string]string{
		"without a line end": strings.TrimSpace(first.cert) + "\ufeff" + second.cert,
		"in UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first.cert + second.cert)),
	} {
		if err := os.WriteFile(r.files.ClientCA, []byte(bundle), 0o600); err != nil {
			t.Fatal(err)
		}
		config := must(Load(r.files, r.logger)).ServerConfig(true)
		if handshake(config, &first) == "" || handshake(config, &second) == "" {
			t.Errorf("%s: an authority is missing", name)
		}
	}
}

func TestAnExpiredCertificateGetsAWarning(t *testing.T) {
	for life, warned := range map[time.Duration]bool{time.Hour: false, -time.Hour: true} {
		var log strings.Builder
		must(Load(setUp(t, validFor("server", life), selfSigned("client")).files, slog.New(slog.NewTextHandler(&log, nil))))
		if strings.Contains(log.String(), "not valid now") != warned {
			t.Errorf("with %v to live: %q", life, log.String())
		}
	}
}
