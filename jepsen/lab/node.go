package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/overlay"
)

const (
	metricsPort = 15692
	raftPort    = 25672
	gossipPort  = 25673

	restartDelay = time.Second
)

// Node is one machine. Like a service manager, it restarts a process that exits.
type Node struct {
	Name, IP string

	cluster  *Cluster
	skewable bool
	log      *os.File

	mu       sync.Mutex
	founder  bool
	released bool     // its next process runs the released build
	process  *process // nil while there is none
	stops    int      // calls of Stop that await their Resume
	excuses  int
	files    map[string]bool // of the store, when last seen
	activity Activity
}

type process struct {
	cmd        *exec.Cmd
	exited     chan struct{}
	killed     bool
	excused    bool
	terminated bool
}

func newNode(c *Cluster, name, ip string) (*Node, error) {
	n := &Node{Name: name, IP: ip, cluster: c, stops: 1}
	var err error
	n.log, err = os.Create(filepath.Join(c.lab.config.LogDir, name+".log"))
	if err != nil {
		return nil, err
	}
	for _, step := range []func() error{n.plugIn, n.makeDisk, n.makeClock} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	go n.watchFiles()
	return n, nil
}

func (n *Node) String() string { return n.Name }

func (n *Node) address(port int) string { return net.JoinHostPort(n.IP, strconv.Itoa(port)) }

func (n *Node) command() *exec.Cmd {
	c, sizes := n.cluster, n.cluster.lab.sizes()
	// "ip netns exec" would copy the mount table, and so pin every node's disk.
	cmd := exec.Command("nsenter", "--net="+filepath.Join(scratch, "netns", n.Name), n.binary(), "serve",
		"--node-name", n.Name, "--data-dir", n.dataDir(), "--join", c.joinList(),
		"--metrics-addr", n.address(metricsPort), "--raft-addr", n.address(raftPort), "--gossip-addr", n.address(gossipPort),
		"--default-user", User, "--log-format", "json", "--log-level", "debug",
		// Clients log in all the time, and the default hash would take most of the processor.
		"--password-hashing", "rabbitmq-sha256",
		"--segment-size", sizes.segment, "--snapshot-every", sizes.snapshotEvery, "--trailing-log-size", sizes.trailingLog,
		"--disk-free-limit", strconv.Itoa(DiskFreeLimit))
	cmd.Args = append(cmd.Args, n.listenerFlags()...)
	if n.founder {
		cmd.Args = append(cmd.Args, "--expect", strconv.Itoa(c.size))
	}
	cmd.Env = []string{
		"WARREN_CLUSTER_SECRET=secret-of-the-fault-suite-" + c.name,
		"WARREN_DEFAULT_PASSWORD=" + Password,
		overlay.ClockVariable + "=" + n.clockPath(),
	}
	return cmd
}

// start runs the process if it is wanted and absent. The caller holds the lock.
func (n *Node) start() error {
	if n.stops > 0 || n.process != nil {
		return nil
	}
	p := &process{cmd: n.command(), exited: make(chan struct{}), excused: n.excuses > 0}
	output, err := p.cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return fmt.Errorf("start %s: %w", n, err)
	}
	n.process = p
	n.record(history.Start, filepath.Base(n.binary()))
	go func() {
		lastWords := n.readLog(output)
		_ = p.cmd.Wait() // ProcessState has the result
		n.reap(p, lastWords)
	}()
	return nil
}

func (n *Node) reap(p *process, lastWords string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.process = nil
	close(p.exited)
	switch state := p.cmd.ProcessState; {
	case (p.killed || p.terminated) && !state.Exited(), p.terminated && state.Success():
	case p.excused && (state.ExitCode() == 0 || state.ExitCode() == 1): // a panic exits with 2
		n.activity.SelfStops++
	default:
		n.record(history.Crash, fmt.Sprintf("%v: %s", state, lastWords))
	}
	if !p.killed {
		time.AfterFunc(restartDelay, n.restart)
	}
}

func (n *Node) restart() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.start(); err != nil {
		n.record(history.Crash, err.Error())
	}
}

func (n *Node) record(kind history.Kind, note string) {
	recorder := n.cluster.lab.config.Recorder
	now := recorder.Now()
	recorder.Add(history.Op{Kind: kind, Outcome: history.OK, Start: now, Node: n.Name, Note: note})
	fmt.Fprintf(n.log, "{\"suite\":%q,\"at\":%q,\"note\":%q}\n", kind, now.Round(time.Millisecond), note)
}

// Stop kills the nodes at once, and keeps each down until its Resume. Calls nest.
func Stop(nodes ...*Node) {
	var dying []*process
	for _, n := range nodes {
		n.mu.Lock()
		n.stops++
		if p := n.process; p != nil {
			p.killed = true
			_ = p.cmd.Process.Kill() // it may have just exited
			dying = append(dying, p)
		}
		n.mu.Unlock()
	}
	for _, p := range dying {
		<-p.exited
	}
}

// Stop kills the node, and keeps it down until Resume.
func (n *Node) Stop() { Stop(n) }

// Resume undoes one Stop.
func (n *Node) Resume() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stops--
	return n.start()
}

// Excuse allows the node to stop with an error: its processes from now until revoke is called.
func (n *Node) Excuse() (revoke func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.excuses++
	if n.process != nil {
		n.process.excused = true
	}
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.excuses--
	}
}

// Acquit ends the excuse of a process that has outlived its fault, and serves again.
func (n *Node) Acquit() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil {
		n.process.excused = n.excuses > 0
	}
}

func (n *Node) running() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// Terminate asks the current process, if there is one, to stop in good order. Another follows it.
func (n *Node) Terminate() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p := n.process; p != nil {
		p.terminated = true
		_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have just exited
	}
}

// Pause freezes the current process, if there is one, until thaw is called.
func (n *Node) Pause() (thaw func()) {
	p := n.running()
	if p == nil {
		return func() {}
	}
	// Either signal fails only if the process has gone.
	_ = p.cmd.Process.Signal(syscall.SIGSTOP)
	return func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
}
