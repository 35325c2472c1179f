package logintest

import (
	"context"
	"net"
	"net/http"
	"testing"

	"github.com/pires/go-proxyproto"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
	"github.com/warren-broker/warren/internal/test/testprovider"
)

// balancer is the one address that the node takes for a load balancer's.
const balancer = "127.0.0.9"

// dialer connects from a local address, and names a client in a header unless the version is 0.
func dialer(from string, version byte) func(network, address string) (net.Conn, error) {
	return func(network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).Dial(network, address)
		if err == nil && version > 0 {
			client := &net.TCPAddr{IP: net.ParseIP("192.0.2.7"), Port: conn.LocalAddr().(*net.TCPAddr).Port}
			_, err = proxyproto.HeaderProxyFromAddrs(version, client, conn.RemoteAddr()).WriteTo(conn)
		}
		return conn, err
	}
}

func TestOnlyAListedProxyNamesTheClient(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", balancer+":0")
	if err != nil {
		t.Skip("this system has one loopback address")
	}
	probe.Close()
	_, certFile, keyFile := testprovider.Certificate(t)
	secure := testcluster.FreeAddrs(t).AMQP
	node := testcluster.Start(t, 1, "--proxy-protocol-from", "192.0.2.128/25,"+balancer,
		"--password-hashing", "rabbitmq-sha256", "--amqps-addr", secure, "--tls-cert-file", certFile, "--tls-key-file", keyFile).Nodes[0]
	admin := guest(t, node)
	admin.expect("PUT", "users/ann", `{"password":"ann","tags":"management"}`, 201)
	admin.expect("PUT", "permissions/%2F/ann", `{"configure":"","write":"","read":""}`, 201)

	for _, c := range []struct {
		from, user string
		version    byte
		admitted   bool
	}{
		{balancer, "ann", 1, true},
		{balancer, "ann", 2, true},
		{balancer, "guest", 2, false}, // the client is not on loopback, though the proxy is
		{balancer, "guest", 0, false},
		{"127.0.0.1", "ann", 1, false},
		{"127.0.0.1", "guest", 0, true},
	} {
		dial, login := dialer(c.from, c.version), c.user+":"+c.user+"@"
		for _, address := range []string{"amqp://" + login + node.Addrs.AMQP, "amqps://" + login + secure} {
			conn, err := amqp.DialConfig(address, amqp.Config{Dial: dial, TLSClientConfig: trusting(t, certFile)})
			if (err == nil) != c.admitted {
				t.Fatalf("%+v at %s: %v", c, address, err)
			}
			if err == nil && c.version > 0 {
				admin.expect("GET", "connections", "", 200, `"peer_host":"192.0.2.7"`, "!"+balancer)
			}
			if err == nil {
				check(t, conn.Close())
			}
		}
		web := http.Client{Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(_ context.Context, network, address string) (net.Conn, error) { return dial(network, address) },
		}}
		response, err := web.Get("http://" + login + node.Addrs.HTTP + "/api/whoami")
		if (err == nil && response.StatusCode == http.StatusOK) != c.admitted {
			t.Errorf("%+v by HTTP: %v, %v", c, response, err)
		}
		if err == nil {
			response.Body.Close()
		}
	}
}
