package e2e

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
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/stomptest"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// selfSigned is a server's certificate, its client's, and their authority, in one file with the key.
func selfSigned(t *testing.T, name string) (file string, client *tls.Config) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	file = filepath.Join(t.TempDir(), "both.pem")
	check(t, os.WriteFile(file, text, 0o600))
	client = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	client.RootCAs.AppendCertsFromPEM(text)
	return file, client
}

func TestWhoAClientWithoutAPasswordIs(t *testing.T) {
	t.Parallel()
	file, certified := selfSigned(t, "device")
	free := testcluster.FreeAddrs(t)
	plain, secure, web := free.AMQP, free.HTTP, free.Metrics
	node := testcluster.Start(t, 1, "--stomp-addr", plain, "--stomps-addr", secure, "--web-stomps-addr", web, "--anonymous-login-user", "visitor",
		"--tls-cert-file", file, "--tls-key-file", file, "--tls-client-ca-file", file, "--tls-login-from", "common-name").Nodes[0]
	refused := func(c *stomptest.Client, cause string) {
		t.Helper()
		c.Send("CONNECT")
		c.ExpectError(cause)
	}
	// The machine refuses a user-id that is not the connection's user.
	is := func(c *stomptest.Client, user string) {
		t.Helper()
		c.Connect().Do("SEND", "destination:/topic/t", "user-id:"+user)
	}
	openPage := func(origin string) *stomptest.Client {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: certified}}
		conn, _, err := websocket.Dial(t.Context(), "wss://"+web+"/ws", &websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Origin": {origin}}}) //nolint:bodyclose // the library does
		check(t, err)
		return stomptest.Over(t, websocket.NetConn(t.Context(), conn, websocket.MessageText))
	}

	refused(stomptest.Dial(t, plain), "no such user")
	for _, user := range []string{"visitor", "device"} {
		node.HTTP("PUT", "/api/users/"+user, `{"password_hash":"","tags":""}`)
		node.HTTP("PUT", "/api/permissions/%2F/"+user, `{"configure":"","write":".*","read":""}`)
	}
	is(stomptest.Dial(t, plain), "visitor")
	socket, err := tls.Dial("tcp", secure, certified)
	check(t, err)
	is(stomptest.Over(t, socket), "device")
	is(openPage("https://"+web), "device")
	refused(openPage("https://site.example"), "another origin")

	_, connections := node.HTTP("GET", "/api/connections?columns=protocol,ssl", "")
	if !strings.Contains(connections, `{"protocol":"Web STOMP 1.2","ssl":true}`) {
		t.Errorf("the connections are %s", connections)
	}
	unprivileged := stomptest.Dial(t, plain).Connect()
	unprivileged.Send("SUBSCRIBE", "id:s", "destination:/queue/q")
	unprivileged.ExpectError("configure access")
}

func TestMQTTOverTLS(t *testing.T) {
	t.Parallel()
	file, certified := selfSigned(t, "pump")
	_, stranger := selfSigned(t, "pump")
	stranger.RootCAs = certified.RootCAs
	addr := testcluster.FreeAddrs(t).AMQP
	node := testcluster.Start(t, 1, "--mqtts-addr", addr,
		"--tls-cert-file", file, "--tls-key-file", file, "--tls-client-ca-file", file, "--tls-login-from", "common-name").Nodes[0]
	node.HTTP("PUT", "/api/users/pump", `{"password_hash":"","tags":""}`)
	node.HTTP("PUT", "/api/permissions/%2F/pump", `{"configure":".*","write":".*","read":".*"}`)
	dial := func(secure *tls.Config) (*mqttclient.Conn, error) {
		return mqttclient.Dial(t.Context(), mqttclient.Target{Address: addr, TLS: secure}, mqtt.Connect{Version: mqtt.V5})
	}
	for name, secure := range map[string]*tls.Config{"plain TCP": nil, "a certificate of another authority": stranger} {
		if conn, err := dial(secure); err == nil {
			conn.Close()
			t.Errorf("a client got in with %s", name)
		}
	}

	conn, err := dial(certified)
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(testcluster.Patience)))
	payload := strings.Repeat("more than one TLS record ", 4000)
	packets := mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Subscriptions: []mqtt.Subscription{{Filter: "t"}}}.Append(nil, mqtt.V5)
	packets = (&mqtt.Publish{Topic: []byte("t"), PayloadBytes: len(payload)}).Append(packets, mqtt.V5)
	check(t, conn.Send(append(packets, payload...)))
	var p mqttclient.Packet
	check(t, conn.Expect(mqtt.SUBACK, &p))
	check(t, conn.Expect(mqtt.PUBLISH, &p))
	if string(p.Payload) != payload {
		t.Errorf("the message has %d bytes: %.30s", len(p.Payload), p.Payload)
	}
	_, connections := node.HTTP("GET", "/api/connections?columns=protocol,ssl,user", "")
	if !strings.Contains(connections, `{"protocol":"MQTT 5-0","ssl":true,"user":"pump"}`) {
		t.Errorf("the connections are %s", connections)
	}
}
