package amqp091

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"strings"
	"testing"
	"time"

	library "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

func TestGreetingNamesTheProductAndCluster(t *testing.T) {
	connection, _ := startNode(t, transport.Config{}).library()
	for name, want := range map[string]any{"product": "Warren", "version": amqp.RabbitMQVersion, "warren_version": "1.2.3", "cluster_name": "burrow"} {
		equal(t, name, connection.Properties[name], want)
	}
	must(t, connection.UpdateSecret("token", "renewed"))
	must(t, connection.Close())
}

func TestOtherProtocolGetsOurHeader(t *testing.T) {
	t.Parallel()
	c := startNode(t, transport.Config{}).dial()
	c.write([]byte("GET / HTTP/1.1\r\nHost: example\r\n\r\n"))
	equal(t, "answer", string(c.expectHangUp()), amqp.ProtocolHeader)
}

func TestLogins(t *testing.T) {
	n := startNode(t, transport.Config{})
	amqplain := amqp.Table{}.Append("LOGIN", amqp.String("guest")).Append("PASSWORD", amqp.String("guest"))
	for _, test := range []struct {
		mechanism, response string
		refusal             amqp.ReplyCode
	}{
		{"PLAIN", "\x00guest\x00guest", 0},
		{"PLAIN", "guest\x00guest\x00guest", 0},
		{"AMQPLAIN", string(amqplain), 0},
		{"PLAIN", "\x00guest\x00hunter2", amqp.AccessRefused},
		{"PLAIN", "guest", amqp.AccessRefused},
		{"AMQPLAIN", string(amqplain[:20]), amqp.AccessRefused},
		{"EXTERNAL", "", amqp.AccessRefused},
		{"GSSAPI", "", amqp.CommandInvalid},
	} {
		c := n.dial()
		c.write([]byte(amqp.ProtocolHeader), startOK(test.mechanism, test.response))
		equal(t, "mechanisms", expect[*amqp.ConnectionStart](c, 0).Mechanisms, "PLAIN AMQPLAIN")
		if test.refusal == 0 {
			expect[*amqp.ConnectionTune](c, 0)
		} else {
			c.expectClose(test.refusal, "")
		}
	}
	if log := n.log.take(); strings.Contains(log, "hunter2") || !strings.Contains(log, "login was refused") {
		t.Errorf("the log must name the refusal and no password:\n%s", log)
	}
}

func TestTuningLimits(t *testing.T) {
	n := startNode(t, transport.Config{FrameMax: 8192, ChannelMax: 10})
	for _, tuning := range []amqp.ConnectionTuneOK{{FrameMax: 4096}, {FrameMax: 8192}, {ChannelMax: 10}} {
		n.connectTuned(tuning)
	}
	for words, tuning := range map[string]amqp.ConnectionTuneOK{
		"frame_max = 4095": {FrameMax: 4095}, "frame_max = 8193": {FrameMax: 8193}, "channel_max = 11": {ChannelMax: 11},
	} {
		c := n.dial()
		c.write(login(tuning))
		expect[*amqp.ConnectionStart](c, 0)
		expect[*amqp.ConnectionTune](c, 0)
		c.expectClose(amqp.NotAllowed, words)
	}
}

// refusedAtOpen logs in, and expects connection.open to be refused.
func refusedAtOpen(n *node, code amqp.ReplyCode, words string) {
	n.t.Helper()
	c := n.dial()
	c.write(login(amqp.ConnectionTuneOK{}))
	expect[*amqp.ConnectionStart](c, 0)
	expect[*amqp.ConnectionTune](c, 0)
	c.expectClose(code, words)
}

func TestConnectionLimit(t *testing.T) {
	n := startNode(t, transport.Config{MaxConnections: 2}, func(b *transport.Bounds) { b.SpareSockets = 1 })
	first := n.connect()
	n.connect()
	refusedAtOpen(n, amqp.NotAllowed, "connection limit (2)")
	eventually(t, "the refused socket to go", func() bool { return n.Stats().Sockets == 2 })

	n.dial()
	equal(t, "bytes for a socket beyond the spare ones", len(n.dial().expectHangUp()), 0)

	must(t, first.Close())
	eventually(t, "a free place", func() bool { return n.Stats().Sockets == 2 })
	n.connect()
}

func TestMissingVHostIsRefused(t *testing.T) {
	n := startNode(t, transport.Config{})
	n.broker.Administer(command.DeleteVHost{Name: "/"})
	refusedAtOpen(n, amqp.NotAllowed, "/")
}

func TestLoginMustFinishInTime(t *testing.T) {
	t.Parallel()
	n := startNode(t, transport.Config{LoginTimeout: time.Second})
	punctual, late := n.connect(), n.dial()
	late.write([]byte(amqp.ProtocolHeader))
	late.expectHangUp()
	punctual.sync(1)
}

func TestLoginWaitsBrieflyForAnEpoch(t *testing.T) {
	t.Parallel()
	n := startNode(t, transport.Config{LoginTimeout: 5 * time.Second})
	n.broker.RefuseAttaches.Store(2)
	n.connect()
	n.broker.RefuseAttaches.Store(1 << 20)
	refusedAtOpen(n, amqp.ConnectionForced, "not in touch with a majority")
}

func TestPanicClosesOnlyItsConnection(t *testing.T) {
	n := startNode(t, transport.Config{})
	bystander, c := n.connect(), n.dial()
	c.write([]byte(amqp.ProtocolHeader), startOK("PLAIN", "\x00panic\x00"))
	expect[*amqp.ConnectionStart](c, 0)
	c.expectClose(amqp.InternalError, "")
	equal(t, "panic logged", strings.Contains(n.log.take(), "a bug in the authenticator"), true)
	bystander.sync(1)
}

func TestExternalNeedsAVerifiedCertificate(t *testing.T) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "guest"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	parsed, err := x509.ParseCertificate(encoded)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(parsed)
	certificates := []tls.Certificate{{Certificate: [][]byte{encoded}, PrivateKey: private}}

	n := startNode(t, transport.Config{})
	for clientAuth, admitted := range map[tls.ClientAuthType]bool{tls.VerifyClientCertIfGiven: true, tls.RequestClientCert: false} {
		address := n.listen(func(l net.Listener) net.Listener {
			return tls.NewListener(l, &tls.Config{Certificates: certificates, ClientCAs: roots, ClientAuth: clientAuth})
		})
		connection, err := library.DialTLS_ExternalAuth("amqps://"+address, &tls.Config{RootCAs: roots, Certificates: certificates})
		equal(t, "admitted with "+clientAuth.String(), err == nil, admitted)
		if admitted {
			channel, err := connection.Channel()
			must(t, err)
			roundTrip(t, channel, 1<<20)
			must(t, connection.Close())
		}
	}
}

// maxSilentTicks are the heartbeats that a client gets in the time for which it may be silent.
const maxSilentTicks = 4

func TestHeartbeats(t *testing.T) {
	t.Parallel()
	n := startNode(t, transport.Config{})
	lively := n.connectTuned(amqp.ConnectionTuneOK{Heartbeat: 1})
	silent := n.connectTuned(amqp.ConnectionTuneOK{Heartbeat: 1})
	silent.write(message(1, "q", "m"))
	silent.get(1)
	for range 2 * maxSilentTicks {
		equal(t, "frame type", lively.anyFrame().Type, amqp.FrameHeartbeat)
		lively.write(heartbeatFrame)
	}
	silent.expectHangUp()
	n.awaitDepth("q", 1, 0)
	lively.sync(1)
}

func TestReaderPausedByTheClusterIsNoSilentClient(t *testing.T) {
	t.Parallel()
	n := startNode(t, transport.Config{})
	c := n.connectTuned(amqp.ConnectionTuneOK{Heartbeat: 1})
	n.broker.SubmitLock.Lock()
	c.write(message(1, "q", "m"))
	for range 2 * maxSilentTicks {
		equal(t, "frame type", c.anyFrame().Type, amqp.FrameHeartbeat)
	}
	n.broker.SubmitLock.Unlock()
	_, body := c.get(1)
	equal(t, "body", body, "m")
}
