package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// issue makes a certificate for loopback. Without an issuer it is an authority.
func issue(t *testing.T, name string, issuer *tls.Certificate) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	check(t, err)
	leaf, err := x509.ParseCertificate(der)
	check(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// securedNode serves AMQPS and HTTPS, and trusts its own authority for clients.
type securedNode struct {
	*testcluster.Node
	t            *testing.T
	authority    *tls.Certificate
	dir          string
	amqps, https string
}

func startSecured(t *testing.T, flags ...string) *securedNode {
	spare := testcluster.FreeAddrs(t)
	n := &securedNode{t: t, authority: issue(t, "authority", nil), dir: t.TempDir(), amqps: spare.AMQP, https: spare.HTTP}
	n.install(issue(t, "server", n.authority))
	n.Node = testcluster.Start(t, 1, append(flags, "--amqps-addr", n.amqps, "--https-addr", n.https,
		"--tls-cert-file", filepath.Join(n.dir, "cert"), "--tls-key-file", filepath.Join(n.dir, "key"),
		"--tls-client-ca-file", n.save("ca", "CERTIFICATE", n.authority.Leaf.Raw))...).Nodes[0]
	return n
}

func (n *securedNode) save(name, kind string, der []byte) string {
	path := filepath.Join(n.dir, name)
	check(n.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func (n *securedNode) install(server *tls.Certificate) {
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	check(n.t, err)
	n.save("cert", "CERTIFICATE", server.Leaf.Raw)
	n.save("key", "PRIVATE KEY", key)
}

// trusting shows its certificate even if the server names other authorities.
func trusting(authority, own *tls.Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(authority.Leaf)
	if own != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own, nil }
	}
	return config
}

func (n *securedNode) dial(config *tls.Config, mechanisms ...amqp.Authentication) (*amqp.Connection, error) {
	return dial(n.t, "amqps://guest:guest@"+n.amqps, amqp.Config{TLSClientConfig: config, SASL: mechanisms})
}

// whoami returns the status, or 0 if the handshake failed.
func (n *securedNode) whoami(config *tls.Config, login string) int {
	browser := http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}, Timeout: testcluster.Patience}
	response, err := browser.Get("https://" + login + n.https + "/api/whoami")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestExternalLogsInTheCertificatesUser(t *testing.T) {
	t.Parallel()
	n := startSecured(t, "--tls-login-from", "common-name")
	administer(t, n.Node, http.MethodPut, "users/billing", `{"password_hash":"","tags":"management"}`)
	grant(t, n.Node, "billing", ".*")
	billing := trusting(n.authority, issue(t, "billing", n.authority))
	conn, err := n.dial(billing, &amqp.ExternalAuth{})
	check(t, err)
	c := openChannel(t, conn)
	c.publish("", "nowhere", amqp.Publishing{UserId: "billing"})
	refused(t, c.tryPublish("", "nowhere", amqp.Publishing{UserId: "guest"}), amqp.PreconditionFailed, "authenticated user was 'billing'")

	for what, certificate := range map[string]*tls.Certificate{
		"no certificate":    nil,
		"an unknown user":   issue(t, "stranger", n.authority),
		"another authority": issue(t, "billing", issue(t, "authority", nil)),
	} {
		if _, err := n.dial(trusting(n.authority, certificate), &amqp.ExternalAuth{}); err == nil {
			t.Errorf("EXTERNAL worked with %s", what)
		}
	}
	_, err = n.dial(trusting(n.authority, nil), &amqp.PlainAuth{Username: "billing"})
	refused(t, err, amqp.AccessRefused, "wrong user name or password")
	equal(t, "HTTPS with a certificate alone", n.whoami(billing, ""), http.StatusUnauthorized)
}

func TestRequiredClientCertificates(t *testing.T) {
	t.Parallel()
	n := startSecured(t, "--amqps-client-cert", "required", "--https-client-cert", "required")
	with, without := trusting(n.authority, issue(t, "anyone", n.authority)), trusting(n.authority, nil)
	_, err := n.dial(with)
	check(t, err)
	if _, err := n.dial(without); err == nil {
		t.Error("AMQPS let a client in without a certificate")
	}
	equal(t, "HTTPS with a certificate", n.whoami(with, "guest:guest@"), http.StatusOK)
	equal(t, "HTTPS without one", n.whoami(without, "guest:guest@"), 0)
}

func TestARenewedCertificateNeedsNoRestart(t *testing.T) {
	t.Parallel()
	n := startSecured(t)
	before, err := n.dial(trusting(n.authority, nil))
	check(t, err)

	successor := issue(t, "successor", nil)
	n.install(issue(t, "server", successor))
	testcluster.Eventually(t, "AMQPS has the new certificate", func() error {
		_, err := n.dial(trusting(successor, nil))
		return err
	})
	equal(t, "HTTPS with the new certificate", n.whoami(trusting(successor, nil), "guest:guest@"), http.StatusOK)
	openChannel(t, before).declare("still-open", nil)
}
