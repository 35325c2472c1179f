package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestServeWithNoFlagsIsADurableNodeOnLoopback(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	n := testcluster.New(t, 1).Nodes[0]
	n.Addrs = testcluster.Addrs{AMQP: "127.0.0.1:5672", HTTP: "127.0.0.1:15672", Metrics: "127.0.0.1:15692"}

	// The usual ports may be another broker's, so nothing is sent until this process has them.
	serve := func() {
		process := testcluster.RunIn(t, dir, nil, "serve")
		testcluster.Eventually(t, "the node starts or gives up", func() error {
			if process.Exited() || strings.Contains(process.Log(), "msg=started") {
				return nil
			}
			return errors.New("it has done neither")
		})
		if strings.Contains(process.Log(), "address already in use") {
			t.Skipf("another program has a default port: %s", process.Log())
		}
		for _, listener := range []string{n.Addrs.AMQP, n.Addrs.HTTP, n.Addrs.Metrics} {
			process.AwaitLog("=" + listener)
		}
		n.Adopt(process)
		n.AwaitReady()
	}

	serve()
	kept := fill(t, n, "kept", 100, bodyBytes)
	n.Kill()
	serve()
	drain(t, n, kept)
	if members, err := n.Members(); err != nil || len(members) != 1 || !members[0].Running || members[0].Role != "leader" {
		t.Fatalf("/api/nodes lists %+v, %v", members, err)
	}
	n.Stop()
	if _, err := os.Stat(filepath.Join(dir, "warren-data", "node.db")); err != nil {
		t.Fatalf("the data is not in the working folder: %v", err)
	}
}

func TestVariablesAndSecretFilesAloneSetUpACluster(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, 3)
	secret := c.Nodes[0].Secret
	secretFile := func(content string) string {
		file := filepath.Join(t.TempDir(), "secret")
		check(t, os.WriteFile(file, []byte(content), 0o600))
		return "WARREN_CLUSTER_SECRET_FILE=" + file
	}
	secrets := []string{"WARREN_CLUSTER_SECRET=" + secret, secretFile(secret + "\n"), secretFile("\ufeff" + secret + "\r\n")}

	// The node that the others join comes last, and each of them knows only that one.
	for i, n := range c.Nodes {
		n.Adopt(testcluster.RunIn(t, t.TempDir(), []string{
			secrets[i], "WARREN_NODE_NAME=" + n.Name, "WARREN_DATA_DIR=" + n.DataDir,
			"WARREN_AMQP_ADDR=" + n.Addrs.AMQP, "WARREN_HTTP_ADDR=" + n.Addrs.HTTP, "WARREN_METRICS_ADDR=" + n.Addrs.Metrics,
			"WARREN_RAFT_ADDR=" + n.Addrs.Raft, "WARREN_GOSSIP_ADDR=" + n.Addrs.Gossip,
			"WARREN_EXPECT=3", "WARREN_JOIN=" + c.Nodes[2].Addrs.Gossip, "WARREN_DISK_FREE_LIMIT=1MiB",
		}, "serve"))
		if i < 2 {
			n.AwaitLog("found 1 of the 3 nodes")
			expectLiveButNotReady(t, n)
		}
	}
	c.Start()
	expectOneCluster(t, c)
	for _, n := range c.Nodes {
		if len(logFiles(t, n, "*.seg")) == 0 {
			t.Errorf("%s has no log in %s", n.Name, n.DataDir)
		}
	}
}

func TestOnlyTheMetricsPortNeedsNoLogin(t *testing.T) {
	t.Parallel()
	n := testcluster.Start(t, 1).Nodes[0]
	if status, answer := n.Probe("/metrics"); status != http.StatusOK || !strings.Contains(answer, "# TYPE ") {
		t.Errorf("/metrics answers %d: %.200s", status, answer)
	}
	for login, want := range map[string]int{"": http.StatusUnauthorized, "guest:wrong@": http.StatusUnauthorized, "guest:guest@": http.StatusOK} {
		response, err := (&http.Client{Timeout: testcluster.Patience}).Get("http://" + login + n.Addrs.HTTP + "/api/nodes")
		check(t, err)
		check(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("/api/nodes with the login %q answers %d, not %d", login, response.StatusCode, want)
		}
	}
}

func TestLogsAreStructuredAndQuiet(t *testing.T) {
	t.Parallel()
	const connections, maxLines = 30, 25
	c := testcluster.Start(t, 3, append([]string{"--log-format", "json"}, smallLog...)...)
	for _, n := range c.Nodes {
		for range connections {
			check(t, n.Dial().Close())
		}
	}
	traffic := startLoad(t, c.Nodes...)
	traffic.flow(mib)
	traffic.finish()
	c.Stop()

	for _, n := range c.Nodes {
		if lines := strings.Count(n.Log(), "\n"); lines == 0 || lines > maxLines {
			t.Errorf("%s has logged %d lines", n.Name, lines)
		}
		if strings.Contains(n.Log(), n.Secret) {
			t.Errorf("%s has logged the cluster secret", n.Name)
		}
		for line := range strings.Lines(n.Log()) {
			var record struct{ Time, Level, Msg string }
			if err := json.Unmarshal([]byte(line), &record); err != nil || record.Time == "" || record.Msg == "" || record.Level == "ERROR" {
				t.Errorf("%s has logged %s", n.Name, line)
			}
		}
	}
}
