package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func writeFile(t *testing.T, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, content, 0o600))
	return file
}

func TestANodeStopsCleanlyAndKeepsItsDataAndName(t *testing.T) {
	dir := t.TempDir()
	node := serve(t, dir, "--node-name", "first", "--pprof")
	node.awaitReady()
	if code := status(node.addr("metrics"), "/debug/pprof/heap"); code != http.StatusOK {
		t.Errorf("a profile with --pprof: %d", code)
	}
	conn := dial(t, "amqp://guest:guest@"+node.addr("amqp"))
	send(t, conn, "hello")
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	node.stop(syscall.SIGTERM)
	if reason := receive(t, closed); reason == nil || reason.Code != amqp.ConnectionForced {
		t.Errorf("closed with %v", reason)
	}

	node = serve(t, dir)
	node.awaitReady()
	if name := node.await(`msg=started node=(\S+)`); name != "first" {
		t.Errorf("the name became %s", name)
	}
	if code := status(node.addr("metrics"), "/debug/pprof/heap"); code != http.StatusNotFound {
		t.Errorf("a profile without --pprof: %d", code)
	}
	expectMessage(t, dial(t, "amqp://guest:guest@"+node.addr("amqp")), "hello")
	node.stop(os.Interrupt)
	expectPrivate(t, dir)
}

func TestAFailedStartIsOneLineAndLeavesNoFolder(t *testing.T) {
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	secret, peer := writeFile(t, []byte("the secret of a test cluster")), taken.Addr().String()
	for want, args := range map[string][]string{
		"metrics-addr: listen":   {"--metrics-addr", peer},
		"address already in use": {"--cluster-secret-file", secret, "--raft-addr", peer, "--gossip-addr", "127.0.0.1:0"},
		"file:2: unknown":        {"--config", writeFile(t, []byte("\nport = 1"))},
		"missing.pem":            {"--amqps-addr", "127.0.0.1:0", "--tls-cert-file", "missing.pem", "--tls-key-file", "missing.pem"},
	} {
		dir := filepath.Join(t.TempDir(), "data")
		node := serve(t, dir, args...)
		if code, log := node.exitCode(), node.log(); code != 1 || strings.Count(log, "\n") != 1 || !strings.Contains(log, want) {
			t.Errorf("%v: status %d, %q", args, code, log)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%v made the data folder", args)
		}
	}
}

func TestAFolderServesOneNode(t *testing.T) {
	dir := t.TempDir()
	serve(t, dir).awaitReady()
	second := serve(t, dir)
	if code, log := second.exitCode(), second.log(); code != 1 || strings.Count(log, "\n") != 1 || !strings.Contains(log, dir) {
		t.Errorf("status %d, %q", code, log)
	}
}

func TestLowDiskBlocksPublishers(t *testing.T) {
	node := serve(t, t.TempDir(), "--disk-free-limit", "1EiB")
	node.awaitReady()
	conn := dial(t, "amqp://guest:guest@"+node.addr("amqp"))
	blocked := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
	channel := must(conn.Channel())
	// The alarm enters the log just after the node is ready, so a first publish may pass.
	eventually(t, "the publisher is blocked", func() bool {
		check(t, channel.Publish("", "nowhere", false, false, amqp.Publishing{}))
		return len(blocked) > 0
	})
	if notice := <-blocked; !notice.Active || !strings.Contains(notice.Reason, "disk") {
		t.Errorf("%+v", notice)
	}
	node.stop(syscall.SIGTERM)
}

func TestALateFirstUserIsExplained(t *testing.T) {
	dir := t.TempDir()
	node := serve(t, dir)
	node.awaitReady()
	node.stop(syscall.SIGTERM)
	serve(t, dir, "--default-user", "ann", "--default-password-file", writeFile(t, []byte("sesame"))).await("default-user is ignored")
}

func TestTheFirstUserLogsInByPasswordAndByCertificate(t *testing.T) {
	// One self-signed certificate is the server's, the client's and their authority.
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "ann"}, IPAddresses: []net.IP{{127, 0, 0, 1}}, NotAfter: time.Now().Add(time.Hour)}
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	anonymous := &tls.Config{RootCAs: x509.NewCertPool()}
	anonymous.RootCAs.AppendCertsFromPEM(certPEM)
	certified := anonymous.Clone()
	certified.Certificates = []tls.Certificate{must(tls.X509KeyPair(certPEM, keyPEM))}

	node := serve(t, t.TempDir(), "--default-user", "ann", "--default-password-file", writeFile(t, []byte("sesame\r\n")),
		"--amqps-addr", "127.0.0.1:0", "--https-addr", "127.0.0.1:0", "--https-client-cert", "required", "--tls-login-from", "common-name",
		"--tls-cert-file", writeFile(t, certPEM), "--tls-key-file", writeFile(t, keyPEM), "--tls-client-ca-file", writeFile(t, certPEM),
		"--login-timeout", "1m", "--log-level", "debug")
	node.awaitReady()

	conn, err := amqp.DialTLS("amqps://ann:sesame@"+node.addr("amqps"), anonymous)
	check(t, err)
	defer conn.Close()
	send(t, conn, "sealed")
	external, err := amqp.DialTLS_ExternalAuth("amqps://"+node.addr("amqps"), certified)
	check(t, err)
	defer external.Close()
	expectMessage(t, external, "sealed")
	_, err = amqp.Dial("amqp://guest:guest@" + node.addr("amqp"))
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != amqp.AccessRefused {
		t.Errorf("guest beside a first user: %v", err)
	}

	for config, admitted := range map[*tls.Config]bool{anonymous: false, certified: true} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
		response, err := client.Get("https://" + node.addr("https"))
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != admitted {
			t.Errorf("HTTPS with %d certificates: %v", len(config.Certificates), err)
		}
	}
	if strings.Contains(node.log(), "sesame") {
		t.Error("the password is in the log")
	}
}

func TestAnUnknownFlagIsAUsageError(t *testing.T) {
	node := serve(t, t.TempDir(), "--amqp")
	if code, log := node.exitCode(), node.log(); code != 2 || strings.Count(log, "\n") != 1 || !strings.Contains(log, "unknown flag: --amqp") {
		t.Errorf("status %d, %q", code, log)
	}
}
