package testcluster

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Node is one member, through all its restarts. A change to its fields takes
// effect at the next Start: set Addrs to FreeAddrs to move it.
type Node struct {
	Name    string
	DataDir string
	Addrs   Addrs
	Secret  string
	Flags   []string // they come last, so they override the harness's own
	Env     []string // NAME=value
	Binary  string   // the path of another warren; empty for the one built from this source

	t       testing.TB
	cluster *Cluster
	process *Process
	paused  bool
}

// Start runs the node and does not wait for it to be ready.
func (n *Node) Start() *Process {
	n.t.Helper()
	if n.Running() {
		n.t.Fatalf("%s is already running", n.Name)
	}
	args := []string{"serve", "--node-name", n.Name, "--data-dir", n.DataDir, "--disk-free-limit", "1MiB",
		"--amqp-addr", n.Addrs.AMQP, "--http-addr", n.Addrs.HTTP, "--metrics-addr", n.Addrs.Metrics}
	var env []string
	if nodes := n.cluster.Nodes; len(nodes) > 1 {
		var peers []string
		for _, peer := range nodes {
			peers = append(peers, peer.Addrs.Gossip)
		}
		args = append(args, "--raft-addr", n.Addrs.Raft, "--gossip-addr", n.Addrs.Gossip, "--join", strings.Join(peers, ","))
		if n.cluster.expect > 1 {
			args = append(args, "--expect", strconv.Itoa(n.cluster.expect))
		}
		env = []string{"WARREN_CLUSTER_SECRET=" + n.Secret}
	}
	binary := n.Binary
	if binary == "" {
		binary = Binary(n.t)
	}
	n.Adopt(start(n.t, n.Name, exec.Command(binary, append(args, n.Flags...)...), append(env, n.Env...)))
	return n.process
}

// Adopt takes a process from Run or RunIn as the node's own. It must listen on Addrs.
func (n *Node) Adopt(p *Process) { n.process, n.paused = p, false }

// Running tells whether the node has a process, paused or not.
func (n *Node) Running() bool { return n.process != nil && !n.process.Exited() }

// Log is the output of the node's latest process.
func (n *Node) Log() string { return n.process.Log() }

// AwaitLog waits until the output of the node's latest process has the text.
func (n *Node) AwaitLog(text string) {
	n.t.Helper()
	n.process.AwaitLog(text)
}

// Kill is kill -9.
func (n *Node) Kill() {
	n.t.Helper()
	Kill(n)
}

// Kill sends SIGKILL to all the nodes before it waits for any. It fails the
// test if one has already exited by itself.
func Kill(nodes ...*Node) {
	for _, n := range nodes {
		n.t.Helper()
		n.process.Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.process.Wait()
	}
}

// Stop sends SIGTERM, and fails the test unless the node exits with status 0.
func (n *Node) Stop() {
	n.t.Helper()
	n.process.Signal(syscall.SIGTERM)
	if code := n.process.Wait(); code != 0 {
		n.t.Fatalf("%s exited with status %d after SIGTERM", n.Name, code)
	}
}

// Restart kills the node if it is running, starts it and waits until it is ready.
func (n *Node) Restart() {
	n.t.Helper()
	if n.Running() {
		n.Kill()
	}
	n.Start()
	n.AwaitReady()
}

// Pause returns once all the node's threads are frozen. Its sockets stay open.
func (n *Node) Pause() {
	n.t.Helper()
	n.process.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(n.process.PID(), &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		n.t.Fatalf("%s did not pause: status %#x, %v", n.Name, status, err)
	}
	n.paused = true
}

// Resume undoes Pause.
func (n *Node) Resume() {
	n.t.Helper()
	n.process.Signal(syscall.SIGCONT)
	n.paused = false
}

// Wipe deletes the data folder of a node that is down.
func (n *Node) Wipe() {
	n.t.Helper()
	if n.Running() {
		n.t.Fatalf("%s is still running", n.Name)
	}
	if err := os.RemoveAll(n.DataDir); err != nil {
		n.t.Fatal(err)
	}
}
