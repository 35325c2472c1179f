package cluster

import (
	"bytes"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadConfigurationsAreRefused(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	for reason, spoil := range map[string]func(*Config){
		"node name":              func(c *Config) { c.NodeName = "" },
		"--expect must be":       func(c *Config) { c.Expect = -1 },
		"is not HOST":            func(c *Config) { c.Join = []string{"127.0.0.1:port"} },
		"needs a cluster secret": func(c *Config) { c.RaftAddr = ":0" },
		"names no host":          func(c *Config) { c.RaftAddr, c.AdvertiseHost = "127.0.0.1:0", "::" },
		"--raft-addr: listen":    func(c *Config) { c.RaftAddr, c.GossipAddr = taken.Addr().String(), freeAddress(t) },
		"--gossip-addr: listen":  func(c *Config) { c.RaftAddr, c.GossipAddr = freeAddress(t), taken.Addr().String() },
	} {
		config := loneConfig(t, "n")
		spoil(&config)
		wantRefusal(t, config, reason)
	}
}

func TestAWildcardIsNeverAdvertised(t *testing.T) {
	t.Parallel()
	for _, wildcard := range []string{"[::]:0", "0.0.0.0:0", ":0"} {
		config := loneConfig(t, "n")
		config.Secret, config.RaftAddr, config.GossipAddr = []byte(rand.Text()), wildcard, wildcard
		n, err := Start(config)
		if err != nil && strings.Contains(err.Error(), "set --advertise-host") {
			continue // the right answer on a host without a private address
		}
		must(t, err)
		if told := n.membership.gossip.Address(); told.Addr().IsUnspecified() {
			t.Errorf("bound to %s, the node advertises %s", wildcard, told)
		}
		kill(n)
	}
}

func TestALockedFolderIsRefused(t *testing.T) {
	t.Parallel()
	config := loneConfig(t, "n")
	n := start(t, config)
	awaitReady(t, n)
	if second, err := Start(config); err == nil {
		kill(second)
		t.Fatal("a second node started in the folder of a running one")
	}

	// A running node writes to its folder, so only an idle holder shows that the refusal does not.
	must(t, n.Stop(t.Context()))
	holder, err := inspectFolder(systemDisk{}, config.DataDir)
	must(t, err)
	wantRefusal(t, config, "is locked")
	must(t, holder.close())
}

func TestADamagedFolderIsRefused(t *testing.T) {
	t.Parallel()
	overwrite := func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("x"), 32<<10), 0o600) }
	for name, spoil := range map[string]func(dir string) error{
		"no identity":          func(dir string) error { return os.Remove(filepath.Join(dir, votesName)) },
		"empty identity":       func(dir string) error { return os.Truncate(filepath.Join(dir, votesName), 0) },
		"cut identity":         func(dir string) error { return os.Truncate(filepath.Join(dir, votesName), 8192) },
		"overwritten identity": func(dir string) error { return overwrite(filepath.Join(dir, votesName)) },
		"no log":               func(dir string) error { return os.RemoveAll(filepath.Join(dir, logName)) },
		"overwritten manifest": func(dir string) error { return overwrite(filepath.Join(dir, logName, "manifest")) },
	} {
		t.Run(name, func(t *testing.T) {
			config := loneConfig(t, "n")
			n := start(t, config)
			awaitReady(t, n)
			must(t, n.Stop(t.Context()))
			must(t, spoil(config.DataDir))
			wantRefusal(t, config, "damaged")
		})
	}
}

func TestAHalfCreatedFolderStarts(t *testing.T) {
	t.Parallel()
	config := loneConfig(t, "n")
	must(t, os.MkdirAll(filepath.Join(config.DataDir, logName), 0o700))
	must(t, os.WriteFile(filepath.Join(config.DataDir, votesName+".new"), []byte("short"), 0o600))
	awaitReady(t, start(t, config))
}
