package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

const patience = 30 * time.Second

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var usedAddresses sync.Map

// freeAddress finds a port that is free over TCP and UDP. It lies below the
// ephemeral range, so that no outgoing connection takes it before its node does.
func freeAddress(t testing.TB) string {
	t.Helper()
	for i := range 5000 {
		address := fmt.Sprintf("127.0.0.1:%d", 27000+(os.Getpid()*37+i)%5000)
		if _, used := usedAddresses.LoadOrStore(address, true); used {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			continue
		}
		packets, err := net.ListenPacket("udp", address)
		listener.Close()
		if err == nil {
			packets.Close()
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

func loneConfig(t testing.TB, name string) Config {
	return Config{
		NodeName: name, DataDir: filepath.Join(t.TempDir(), "data"), Version: "test", SegmentBytes: 256 << 10,
		Founding: func() (command.Found, error) { return command.Found{User: command.User{Name: "guest"}}, nil },
		Logger:   slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name),
	}
}

// testCluster has a configuration for each node, and the nodes that were last started from them.
type testCluster struct {
	t       testing.TB
	configs []Config
	nodes   []*Node
}

func newCluster(t testing.TB, size int) *testCluster {
	c := &testCluster{t: t, nodes: make([]*Node, size)}
	for i := range size {
		config := loneConfig(t, fmt.Sprint("n", i))
		config.Secret, config.Expect = []byte("secret of "+t.Name()), size
		c.configs = append(c.configs, config)
	}
	c.assignAddresses()
	return c
}

func runningCluster(t testing.TB, size int) *testCluster {
	c := newCluster(t, size)
	c.startAll()
	return c
}

func (c *testCluster) assignAddresses() {
	join := make([]string, len(c.configs))
	for i := range c.configs {
		join[i] = freeAddress(c.t)
		c.configs[i].RaftAddr, c.configs[i].GossipAddr, c.configs[i].Join = freeAddress(c.t), join[i], join
	}
}

// newcomer configures an empty node that is pointed at the cluster.
func (c *testCluster) newcomer(name string) Config {
	config := loneConfig(c.t, name)
	config.Secret, config.RaftAddr, config.GossipAddr = c.configs[0].Secret, freeAddress(c.t), freeAddress(c.t)
	for _, member := range c.configs {
		config.Join = append(config.Join, member.GossipAddr)
	}
	return config
}

func start(t testing.TB, config Config) *Node {
	t.Helper()
	n, err := Start(config)
	must(t, err)
	t.Cleanup(func() { kill(n) })
	return n
}

// kill stops a node with no farewell, as its peers would see a crash.
func kill(n *Node) {
	n.cancel(errStopping)
	_ = n.Stop(context.Background())
}

func (c *testCluster) start(i int) *Node {
	c.t.Helper()
	c.nodes[i] = start(c.t, c.configs[i])
	return c.nodes[i]
}

func (c *testCluster) startAll() {
	c.t.Helper()
	errs := make([]error, len(c.nodes))
	var starting sync.WaitGroup
	for i := range c.nodes {
		starting.Go(func() {
			n, err := Start(c.configs[i])
			c.nodes[i], errs[i] = n, err
			if err == nil {
				c.t.Cleanup(func() { kill(n) })
			}
		})
	}
	starting.Wait()
	for _, err := range errs {
		must(c.t, err)
	}
	awaitReady(c.t, c.nodes...)
}

func awaitReady(t testing.TB, nodes ...*Node) {
	t.Helper()
	for _, n := range nodes {
		eventually(t, n.config.NodeName+" is ready", func() bool {
			must(t, context.Cause(n.ctx))
			return n.Ready() == nil
		})
	}
}

func (c *testCluster) leader() (i int) {
	c.t.Helper()
	eventually(c.t, "a node leads", func() bool {
		i = slices.IndexFunc(c.nodes, func(n *Node) bool { return n != nil && n.ctx.Err() == nil && n.leader.leading.Load() != nil })
		return i >= 0
	})
	return i
}

func (c *testCluster) follower() int { return (c.leader() + 1) % len(c.nodes) }

// awaitAgreement waits until all nodes have the same state.
func (c *testCluster) awaitAgreement() {
	c.t.Helper()
	eventually(c.t, "the replicas agree", func() bool {
		hashes := map[[32]byte]bool{}
		for _, n := range c.nodes {
			n.replica.with(func(m *fsm.Machine) { hashes[m.Snapshot().Hash()] = true })
		}
		return len(hashes) == 1
	})
}

func awaitVoters(t testing.TB, n *Node, names ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("the members are the running voters ", names), func() bool {
		members, err := n.Members(t.Context())
		must(t, err)
		return slices.EqualFunc(members, names, func(m Member, name string) bool { return m.Name == name && m.Voter && m.Running })
	})
}

func clusterID(n *Node) (id string) {
	n.Query(func(v command.View) { id = v.Cluster().ID })
	return id
}

func queueInfo(t testing.TB, n *Node, name string) (q command.QueueInfo, exists bool) {
	t.Helper()
	eventually(t, "the node has caught up", func() bool { return n.CatchUp(t.Context()) == nil })
	n.Query(func(v command.View) { q, exists = v.Queue("/", name) })
	return q, exists
}

func folderContents(t testing.TB, dir string) string {
	t.Helper()
	var listing strings.Builder
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err == nil {
			data, _ := os.ReadFile(path)
			fmt.Fprintf(&listing, "%s %x\n", path, sha256.Sum256(data))
		}
		return nil
	})
	return listing.String()
}

// wantRefusal checks that Start fails for the given reason, and leaves the data folder as it was.
func wantRefusal(t testing.TB, config Config, reason string) {
	t.Helper()
	before := folderContents(t, config.DataDir)
	n, err := Start(config)
	if err == nil {
		kill(n)
	}
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("Start gave %v, want an error with %q", err, reason)
	}
	if after := folderContents(t, config.DataDir); after != before {
		t.Fatalf("the data folder changed from\n%sto\n%s", before, after)
	}
}

// wantFailure is for a reason that may show at the start or later.
func wantFailure(t testing.TB, config Config, reason string) {
	t.Helper()
	n, err := Start(config)
	if err == nil {
		defer kill(n)
		select {
		case err = <-n.Failed():
		case <-time.After(patience):
		}
	}
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Fatalf("the node gave %v, want an error with %q", err, reason)
	}
}
