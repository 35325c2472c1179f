//go:build interop

package interop

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/warren-broker/warren/internal/test/fedtest"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// debianServer runs as the caller, unlike the wrapper that Debian puts on PATH.
const debianServer = "/usr/lib/rabbitmq/bin/rabbitmq-server"

const nodeName = "rabbit@localhost"

// rabbitMQ is a site whose server can be killed.
type rabbitMQ struct {
	*fedtest.Site
	t       *testing.T
	dir     string
	command []string
	server  *program
}

func (r *rabbitMQ) run() {
	r.server = start(r.t, "", r.command...)
	r.server.awaitOutput("completed with")
}

// awaitRegistered waits until a quorum queue would outlast a kill. RabbitMQ writes the name
// of a new one to disk about half a second after its declare-ok. Killed before that, it
// comes back without the queue's messages or a leader, and answers no client's consume.
func (r *rabbitMQ) awaitRegistered(queue string) {
	testcluster.Eventually(r.t, "RabbitMQ has stored the name of "+queue, func() error {
		names, err := os.ReadFile(filepath.Join(r.dir, nodeName, "quorum", nodeName, "names.dets"))
		if err == nil && !bytes.Contains(names, []byte("%2F_"+queue)) {
			return errors.New("its registry lacks it")
		}
		return err
	})
}

func (r *rabbitMQ) kill() {
	fedtest.Check(r.t, r.server.cmd.Cancel())
	<-r.server.exited
}

// startRabbitMQ runs Debian's, or the one at RABBITMQ_SERVER, with all its files and ports to itself.
func startRabbitMQ(t *testing.T, plugins string) *rabbitMQ {
	t.Helper()
	server, dir, addrs := cmp.Or(os.Getenv("RABBITMQ_SERVER"), debianServer), t.TempDir(), testcluster.FreeAddrs(t)
	port := func(addr string) string {
		_, number, _ := net.SplitHostPort(addr)
		return number
	}
	write := func(name, content string) string {
		fedtest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		return filepath.Join(dir, name)
	}
	env := []string{
		"env", "PATH=" + filepath.Dir(server) + ":" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + port(addrs.Gossip), "RABBITMQ_DIST_PORT=" + port(addrs.Raft),
		"RABBITMQ_NODENAME=" + nodeName, "RABBITMQ_MNESIA_BASE=" + dir, "RABBITMQ_LOG_BASE=" + dir,
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none +sbwtdcpu none +sbwtdio none", // no spinning on a small machine
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + write("enabled", "["+plugins+"]."),
		"RABBITMQ_CONFIG_FILE=" + write("rabbitmq.conf", fmt.Sprintf(`cluster_name = rabbit
listeners.tcp.1 = %s
management.tcp.ip = 127.0.0.1
management.tcp.port = %s
distribution.listener.interface = 127.0.0.1
`, addrs.AMQP, port(addrs.HTTP))),
	}
	// Erlang would otherwise start a port mapper that outlives the test.
	start(t, "", append(env, "epmd", "-d")...).awaitOutput("epmd running")
	r := &rabbitMQ{Site: fedtest.At(t, addrs), t: t, dir: dir, command: append(env, server)}
	r.run()
	return r
}
