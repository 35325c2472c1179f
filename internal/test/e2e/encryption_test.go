package e2e

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// relayHost is a second loopback address. Nodes advertise it, so their peers reach them through a relay.
const relayHost = "127.0.0.2"

// relay passes on traffic between the test's nodes, and keeps a copy.
type relay struct {
	mu   sync.Mutex
	seen []byte
}

func (r *relay) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, data...)
	return len(data), nil
}

func (r *relay) copy() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return bytes.Clone(r.seen)
}

func relayAddr(target string) string { return relayHost + target[strings.LastIndex(target, ":"):] }

func (r *relay) streams(t *testing.T, target string) {
	listener, err := net.Listen("tcp", relayAddr(target))
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	pipe := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, io.TeeReader(from, r)) // it ends when either node hangs up
	}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			callee, err := net.Dial("tcp", target)
			if err != nil {
				caller.Close()
				continue
			}
			go pipe(caller, callee)
			go pipe(callee, caller)
		}
	}()
}

func (r *relay) packets(t *testing.T, target string) {
	to, err := net.ResolveUDPAddr("udp", target)
	check(t, err)
	conn, err := net.ListenPacket("udp", relayAddr(target))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for packet := make([]byte, 64*kib); ; {
			size, _, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = r.Write(packet[:size])
			_, _ = conn.WriteTo(packet[:size], to) // gossip copes with loss
		}
	}()
}

func TestTrafficBetweenNodesIsUnreadable(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", relayHost+":0")
	if err != nil {
		t.Skipf("this system has no second loopback address: %v", err)
	}
	check(t, probe.Close())

	const queue, messages = "a-queue-with-a-telling-name", 100
	var replication, gossipStreams, gossipPackets relay
	c := testcluster.New(t, 3, "--advertise-host", relayHost)
	var join []string
	for _, n := range c.Nodes {
		replication.streams(t, n.Addrs.Raft)
		gossipStreams.streams(t, n.Addrs.Gossip)
		gossipPackets.packets(t, n.Addrs.Gossip)
		join = append(join, relayAddr(n.Addrs.Gossip))
	}
	for _, n := range c.Nodes {
		n.Name = "a-telling-name-of-" + n.Name
		n.Flags = append(n.Flags, "--join", strings.Join(join, ","))
	}
	c.Start()
	p := fill(t, c.Followers()[0], queue, messages, bodyBytes)

	for r, leastBytes := range map[*relay]int64{&replication: 2 * messages * bodyBytes, &gossipStreams: 1, &gossipPackets: 1} {
		testcluster.Eventually(t, "the traffic has passed the relay", func() error { return atLeast(int64(len(r.copy())), leastBytes) })
		for _, plain := range [][]byte{[]byte("telling-name"), []byte(c.Nodes[0].Secret), body(p.id, 1, 16)} {
			if bytes.Contains(r.copy(), plain) {
				t.Errorf("%q has crossed between nodes in the clear", plain)
			}
		}
	}
}
