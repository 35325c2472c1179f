package testcluster

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
)

// A port that the kernel picks could go to any socket while its node is down.
// So ports come in blocks from below the kernel's range, and a listener on a
// block's first port reserves it against the tests of other processes.
const (
	firstPort  = 16000
	blockPorts = 6
	blocks     = 600
)

// forking keeps a new child from inheriting, until its exec, a socket that only tries a port.
var forking sync.Mutex

// Addrs are a node's listeners, each as host:port.
type Addrs struct{ AMQP, HTTP, Metrics, Raft, Gossip string }

// FreeAddrs reserves loopback addresses until the test ends.
func FreeAddrs(t testing.TB) Addrs {
	t.Helper()
	forking.Lock()
	defer forking.Unlock()
	for _, block := range rand.Perm(blocks) {
		addr := func(i int) string { return "127.0.0.1:" + strconv.Itoa(firstPort+block*blockPorts+i) }
		reservation, err := net.Listen("tcp", addr(0))
		if err != nil {
			continue
		}
		if a := (Addrs{addr(1), addr(2), addr(3), addr(4), addr(5)}); a.free() {
			t.Cleanup(func() { reservation.Close() })
			return a
		}
		reservation.Close()
	}
	t.Fatalf("no free ports from %d to %d", firstPort, firstPort+blocks*blockPorts-1)
	return Addrs{}
}

func (a Addrs) free() bool {
	for _, addr := range []string{a.AMQP, a.HTTP, a.Metrics, a.Raft, a.Gossip} {
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			return false
		}
		listener.Close()
	}
	packets, err := net.ListenPacket("udp", a.Gossip)
	return err == nil && packets.Close() == nil
}
