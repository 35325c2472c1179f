package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"
)

// Listener is one of a node's ports for clients. In the mode TLS its secure twin stands in its place.
type Listener struct {
	name string
	port int
}

// The listeners.
var (
	AMQP  = Listener{"amqp", 5672} // for both versions
	MQTT  = Listener{"mqtt", 1883}
	STOMP = Listener{"stomp", 61613}
	api   = Listener{"http", 15672}
)

const (
	dialTimeout = 3 * time.Second

	// All nodes share one certificate, which is its own authority.
	serverName = "warren.test"
	certFile   = scratch + "/cert.pem"
	keyFile    = scratch + "/key.pem"
)

// listenerFlags needs the node's lock.
func (n *Node) listenerFlags() (flags []string) {
	listeners := []Listener{AMQP, api}
	if !n.released {
		listeners = append(listeners, MQTT, STOMP)
	}
	secure := n.cluster.lab.In(TLS)
	for _, l := range listeners {
		if secure {
			flags = append(flags, "--"+l.name+"-addr", "off", "--"+l.name+"s-addr", n.address(l.port))
		} else {
			flags = append(flags, "--"+l.name+"-addr", n.address(l.port))
		}
	}
	if secure {
		flags = append(flags, "--tls-cert-file", certFile, "--tls-key-file", keyFile)
	}
	return flags
}

// Dial opens a socket. Closing it sends no goodbye, not even that of TLS.
func (n *Node) Dial(l Listener) (net.Conn, error) {
	socket, err := net.DialTimeout("tcp", n.address(l.port), dialTimeout)
	if err != nil || !n.cluster.lab.In(TLS) {
		return socket, err
	}
	return abruptTLS{tls.Client(socket, n.cluster.lab.clientTLS)}, nil
}

type abruptTLS struct{ *tls.Conn }

func (c abruptTLS) Close() error { return c.NetConn().Close() }

// URIs are what a link or a shovel needs to reach the cluster.
func (c *Cluster) URIs() (uris []string) {
	for _, n := range c.machines {
		login := fmt.Sprintf("%s:%s@%s", User, Password, n.address(AMQP.port))
		if c.lab.In(TLS) {
			uris = append(uris, fmt.Sprintf("amqps://%s?cacertfile=%s&server_name_indication=%s", login, certFile, serverName))
		} else {
			uris = append(uris, "amqp://"+login)
		}
	}
	return uris
}

// makeCertificate writes the nodes' files, and returns what clients need to trust them.
func makeCertificate() (*tls.Config, error) {
	const years = 10 // beyond any jump of a clock
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		DNSNames: []string{serverName}, NotBefore: time.Now().AddDate(-years, 0, 0), NotAfter: time.Now().AddDate(years, 0, 0),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	encodedKey, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &tls.Config{RootCAs: roots, ServerName: serverName},
		errors.Join(os.WriteFile(certFile, certPEM, 0o600), os.WriteFile(keyFile, keyPEM, 0o600))
}
