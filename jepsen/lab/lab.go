// Package lab runs real nodes, each with a network namespace and a disk image of its own.
//
// It works only as the first process of fresh mount, network and process namespaces,
// so all that it makes ends with that process. It may import history and overlay.
package lab

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/warren-broker/warren/jepsen/history"
)

// The login of every cluster.
const (
	User     = "jepsen"
	Password = "password-of-the-fault-suite"
)

// scratch is in memory, so no fault reaches the machine's own disk.
const scratch = "/run"

// Config says what the nodes run.
type Config struct {
	Binary         string
	ClockBinary    string // if set, all nodes but each cluster's first run it, and their clocks can be moved
	ReleasedBinary string // for the mode HalfUpgraded
	Modes          []Mode
	LogDir         string
	Recorder       *history.Recorder
}

// Lab is a network with clusters on it.
type Lab struct {
	config    Config
	id        string
	clientTLS *tls.Config
	web       *http.Client

	mu       sync.Mutex
	modes    []Mode
	clusters []*Cluster
	sites    int // clusters, with those that stand aside
}

// Tools lists the programs that a lab runs.
var Tools = []string{"unshare", "nsenter", "mount", "umount", "ip", "nft", "mkfs.ext4", "strace"}

// Packages has the Tools, on Debian.
const Packages = "util-linux mount iproute2 nftables e2fsprogs strace"

// Enclose returns a command that runs a program where it can open a lab.
func Enclose(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", program)
	cmd.Args = append(cmd.Args, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or Ctrl-C would reach the nodes
	return cmd
}

// Open builds the network.
func Open(config Config) (*Lab, error) {
	if err := checkEnclosed(); err != nil {
		return nil, err
	}
	if err := run("mount", "-t", "tmpfs", "jepsen", scratch); err != nil {
		return nil, err
	}
	clientTLS, err := makeCertificate()
	if err != nil {
		return nil, err
	}
	l := &Lab{config: config, id: rand.Text(), modes: slices.Clone(config.Modes), clientTLS: clientTLS}
	// A kept connection could lead to a process that has since been killed.
	l.web = &http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: clientTLS}}
	return l, buildNetwork()
}

func checkEnclosed() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	if os.Getpid() != 1 || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }) {
		return errors.New("refusing to change mounts and networks outside the suite's own namespaces")
	}
	return nil
}

// Clusters returns the clusters in the order of their founding.
func (l *Lab) Clusters() []*Cluster {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.clusters)
}

// Close kills all nodes, and returns what their storage did.
func (l *Lab) Close() (total Activity) {
	for _, c := range l.Clusters() {
		for _, n := range c.machines {
			n.Stop()
			n.mu.Lock()
			total.Add(n.activity)
			n.mu.Unlock()
		}
	}
	return total
}

func run(name string, args ...string) error { return feed("", name, args...) }

func feed(input, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, strings.TrimSpace(string(out)))
	}
	return nil
}
