package server

import (
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// freeOffset moves the ports of three nodes, or of two sites, to unused ones below the range
// that Linux picks from.
func freeOffset() string {
	for {
		offset := 4000 + rand.IntN(3000)
		taken := slices.ContainsFunc([]int{5672, 5682, 15672, 15682, 15692, 15702, 25672, 25675}, func(first int) bool {
			for port := first; port < first+3; port++ {
				listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port+offset))
				if err != nil {
					return true
				}
				listener.Close()
			}
			return false
		})
		if !taken {
			return strconv.Itoa(offset)
		}
	}
}

func TestADevClusterOutlivesANodeAndKeepsItsData(t *testing.T) {
	dir := t.TempDir()
	args := []string{"dev", "--data-dir", dir, "--port-offset", freeOffset()}
	cluster := start(t, args...)
	pid := func(node string) int { return must(strconv.Atoi(cluster.await(node + ` +(\d+) +amqp`))) }
	url := func(node string) string { return cluster.await(node + ` +\d+ +(amqp\S+)`) }

	conn := dial(t, url("node1"))
	check(t, syscall.Kill(pid("node0"), syscall.SIGKILL))
	cluster.await(`node0 \| stopped \(signal: killed\)`)
	send(t, conn, "hello")
	survivor := pid("node1")
	cluster.stop(os.Interrupt)
	if syscall.Kill(survivor, 0) == nil {
		t.Error("a node outlived the command")
	}

	if resized := start(t, append(args, "--nodes", "5")...); resized.exitCode() != 1 || !strings.Contains(resized.log(), "holds a cluster of 3") {
		t.Errorf("another size on the same data: %s", resized.log())
	}

	cluster = start(t, args...)
	expectMessage(t, dial(t, url("node0")), "hello")
	cluster.stop(os.Interrupt)
	expectPrivate(t, dir)
}

func TestTheAdviceOfTwoDevSitesShowsAMessageCross(t *testing.T) {
	sites := start(t, "dev", "--sites", "2", "--nodes", "1", "--data-dir", t.TempDir(), "--port-offset", freeOffset())
	for _, step := range [][2]string{{"publish", ""}, {"consume", "hello"}, {"link list", "running"}} {
		advised := start(t, strings.Fields(sites.await(` (`+step[0]+` .*--url \S+)\n`))...)
		if advised.exitCode() != 0 || !strings.Contains(advised.log(), step[1]) {
			t.Errorf("%s: %s", step[0], advised.log())
		}
	}
	sites.stop(os.Interrupt)
}
