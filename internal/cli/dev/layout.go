package dev

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The first node's ports. Raft and gossip are neighbours, so they go up by two.
const (
	amqpPort    = 5672
	httpPort    = 15672
	metricsPort = 15692
	raftPort    = 25672
	gossipPort  = 25673
)

func nodeName(i int) string { return "node" + strconv.Itoa(i) }

func (o Options) addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port+o.PortOffset) }

func (o Options) secretFile() string { return filepath.Join(o.DataDir, "cluster-secret") }

func (o Options) check() error {
	if o.Nodes != 1 && o.Nodes != 3 && o.Nodes != 5 {
		return fmt.Errorf("--nodes is %d: use 1, 3 or 5", o.Nodes)
	}
	if o.Sites != 1 && o.Sites != 2 {
		return fmt.Errorf("--sites is %d: use 1 or 2", o.Sites)
	}
	low, high := 1-amqpPort, math.MaxUint16-gossipPort-2*(o.Nodes-1)-siteSpacing*(o.Sites-1)
	if o.Protocols {
		low, high = 1-mqttPort, math.MaxUint16-stompPort-(o.Nodes-1)-siteSpacing*(o.Sites-1)
	}
	if o.PortOffset < low || o.PortOffset > high {
		return fmt.Errorf("--port-offset is %d: use %d to %d", o.PortOffset, low, high)
	}
	return nil
}

func (o Options) serveArgs(i int) []string {
	args := []string{"serve",
		"--node-name", nodeName(i),
		"--data-dir", filepath.Join(o.DataDir, nodeName(i)),
		"--amqp-addr", o.addr(amqpPort + i),
		"--http-addr", o.addr(httpPort + i),
		"--metrics-addr", o.addr(metricsPort + i),
	}
	args = append(args, o.protocolArgs(i)...)
	if o.site != "" {
		args = append(args, "--cluster-name", o.site)
	}
	if o.Nodes == 1 {
		return args
	}
	peers := make([]string, o.Nodes)
	for peer := range peers {
		peers[peer] = o.addr(gossipPort + 2*peer)
	}
	return append(args,
		"--raft-addr", o.addr(raftPort+2*i),
		"--gossip-addr", peers[i],
		"--expect", strconv.Itoa(o.Nodes),
		"--join", strings.Join(peers, ","),
		"--cluster-secret-file", o.secretFile(),
	)
}

// prepareFolder makes a folder for each node and the secret, or checks that
// those of an earlier run are for as many nodes.
func (o Options) prepareFolder() error {
	existing := 0
	for ; ; existing++ {
		if _, err := os.Stat(filepath.Join(o.DataDir, nodeName(existing))); err != nil {
			break
		}
	}
	if existing%2 == 1 && existing != o.Nodes {
		return fmt.Errorf("%s holds a cluster of %d: use --nodes %d, another --data-dir, or delete the folder", o.DataDir, existing, existing)
	}
	for i := range o.Nodes {
		if err := os.MkdirAll(filepath.Join(o.DataDir, nodeName(i)), 0o700); err != nil {
			return err
		}
	}
	if _, err := os.Stat(o.secretFile()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(o.secretFile(), []byte(rand.Text()+"\n"), 0o600)
}
