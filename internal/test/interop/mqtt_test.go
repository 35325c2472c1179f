//go:build interop

package interop

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// startListening gives each of three nodes a listener, and returns their addresses.
func startListening(t *testing.T, flag string) (cluster *testcluster.Cluster, addresses []string) {
	cluster = testcluster.New(t, 3)
	for _, n := range cluster.Nodes {
		address := testcluster.FreeAddrs(t).AMQP
		n.Flags, addresses = append(n.Flags, flag, address), append(addresses, address)
	}
	cluster.Start()
	return cluster, addresses
}

func TestMQTTJSInABrowser(t *testing.T) {
	t.Parallel()
	_, addresses := startListening(t, "--web-mqtt-addr")
	inBrowser(t, "mqtt", url.Values{"url": {"ws://" + addresses[0] + "/ws", "ws://" + addresses[1] + "/ws"}})
}

func TestMosquittosClients(t *testing.T) {
	t.Parallel()
	cluster, addresses := startListening(t, "--mqtt-addr")
	for _, version := range []string{"31", "311", "5"} {
		t.Run(version, func(t *testing.T) {
			run := func(node int, tool, arguments string) *program {
				host, port, _ := net.SplitHostPort(addresses[node])
				command := fmt.Sprintf("mosquitto_%s -h %s -p %s -V %s %s", tool, host, port, version, strings.ReplaceAll(arguments, "@", version))
				return start(t, "", strings.Fields(command)...)
			}
			expect := func(p *program, want string) {
				t.Helper()
				if got, want := p.wait(0), strings.ReplaceAll(want, "@", version); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
			awaitSubscription := func(client string) {
				testcluster.Eventually(t, client+" has subscribed", func() error {
					if _, session := cluster.Nodes[0].HTTP("GET", "/api/mqtt/sessions/%2F/"+client+version, ""); !strings.Contains(session, `"filter"`) {
						return fmt.Errorf("session: %s", session)
					}
					return nil
				})
			}

			expect(run(0, "sub", "-c -i lasting@ -q 2 -t @/v1.0/+ -E"), "")
			expect(run(1, "pub", "-q 2 -t @/v1.0/a*b -m kept"), "")
			expect(run(2, "sub", "-c -i lasting@ -q 2 -t @/other -C 1 -F %t,%q,%p"), "@/v1.0/a*b,2,kept\n")

			expect(run(0, "pub", "-q 1 -r -t @/state/1 -m on"), "")
			expect(run(1, "sub", "-t @/state/# -C 1 -F %t,%r,%p"), "@/state/1,1,on\n")

			watcher, doomed := run(0, "sub", "-i watcher@ -t $share/g/@/gone -C 1"), run(1, "sub", "-i doomed@ -t x --will-topic @/gone --will-payload bye")
			awaitSubscription("watcher")
			awaitSubscription("doomed")
			if err := doomed.cmd.Process.Signal(syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			expect(watcher, "bye\n")

			if refusal := run(0, "pub", "-u guest -P wrong -t t -m x"); !strings.Contains(strings.ToLower(refusal.waitForFailure()), "bad user") {
				t.Fatalf("a wrong password gives %q", refusal.output())
			}
		})
	}
}

// waitForFailure is wait for a program whose status differs between its versions.
func (p *program) waitForFailure() string {
	p.t.Helper()
	testcluster.Receive(p.t, p.cmd.Path+" to exit", p.exited)
	if p.cmd.ProcessState.Success() {
		p.t.Fatalf("%q succeeded", p.cmd.Args)
	}
	return p.output()
}
