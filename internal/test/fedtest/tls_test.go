package fedtest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// selfSigned writes a certificate for 127.0.0.1, and its key.
func selfSigned(t *testing.T, name string) (certFile, keyFile string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Check(t, err)
	certFile, keyFile = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	Check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	Check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}

func TestALinkVerifiesItsUpstreamAndLogsInByCertificate(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := selfSigned(t, "east")
	clientCert, clientKey := selfSigned(t, "guest")
	addr := testcluster.FreeAddrs(t).AMQP
	east := Start(t, "east", 1, "--amqps-addr", addr, "--tls-cert-file", serverCert, "--tls-key-file", serverKey,
		"--tls-client-ca-file", clientCert, "--tls-login-from", "common-name")
	west := Start(t, "west", 1)
	west.Inbox("x")
	follow := func(options url.Values) { west.Follow("x", Object{"uri": "amqps://" + addr + "?" + options.Encode()}) }

	follow(nil)
	west.AwaitLink("x", "distrusts the certificate", Fails("x509"))
	follow(url.Values{"cacertfile": {serverCert}, "server_name_indication": {"other.example"}})
	west.AwaitLink("x", "checks the name", Fails("other.example"))
	follow(url.Values{"cacertfile": {serverKey}})
	west.AwaitLink("x", "names the file", Fails(serverKey))
	follow(url.Values{"cacertfile": {serverCert}, "certfile": {clientCert}, "keyfile": {clientKey}, "auth_mechanism": {"external"}})
	west.AwaitLink("x", "runs", Runs)
	east.Send("x", "", "sealed")
	west.Expect("x", "sealed")
}
