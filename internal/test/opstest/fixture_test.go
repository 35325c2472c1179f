package opstest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// A released format's fixtures stay as they are. New state gets new ones beside them.
const (
	fixtureFolder = "testdata/v1/data"
	fixtureBackup = "testdata/v1/cluster.backup"

	// fixtureDelay outlasts the writing of the fixtures, and is long over when they are read.
	fixtureDelay = 10 * time.Second
)

// fixtureParts are the kinds of stored state. The backup has them all in its snapshot.
// The folder has the early steps in a snapshot and a pack, and the late ones as log entries.
var fixtureParts = []struct {
	name               string
	early, late, check func(*testing.T, *testcluster.Node)
}{
	{"stream", writeStream, extendStream, checkStream},
	{"definitions", writeDefinitions, writeDefinitions, checkDefinitions},
	{"messages", writeBacklog, writeMessages, checkMessages},
	{"sessions", nil, writeSessions, checkSessions},
	{"links", nil, writeLinks, checkLinks},
	{"deduplication", nil, writeKeys, checkKeys},
	{"consistent hash", nil, writeSpread, checkSpread},
	{"redrive", nil, writeRedrive, checkRedrive},
	{"timers", nil, writeTimers, checkTimers},
}

func TestFixtures(t *testing.T) {
	t.Parallel()
	releases, _ := filepath.Glob("testdata/v*")
	if len(releases) == 0 {
		t.Fatal("no fixtures")
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			t.Parallel()
			checkFixtures(t, release+"/data", release+"/cluster.backup")
		})
	}
}

// checkFixtures opens a data folder and a backup that writeFixtures made.
func checkFixtures(t *testing.T, folder, backup string) {
	t.Run("data folder", func(t *testing.T) {
		t.Parallel()
		for _, kind := range []string{"seg", "pack", "snap"} {
			if files, _ := filepath.Glob(folder + "/log/*." + kind); len(files) == 0 {
				t.Errorf("the fixture has no %s file", kind)
			}
		}
		n := testcluster.New(t, 1).Nodes[0]
		must(t, os.CopyFS(n.DataDir, os.DirFS(folder)))
		n.Restart()
		checkParts(t, n)
	})
	t.Run("backup", func(t *testing.T) {
		t.Parallel()
		n := testcluster.New(t, 1).Nodes[0]
		expect(t, testcluster.Run(t, "check", backup), 0, "No damage")
		expect(t, testcluster.Run(t, "restore", backup, "--data-dir", n.DataDir), 0, "Restored")
		n.Restart()
		checkParts(t, n)
	})
}

func checkParts(t *testing.T, n *testcluster.Node) {
	for _, part := range fixtureParts {
		t.Log("checking the", part.name)
		part.check(t, n)
	}
}

// askBuild is ask with any build of the command.
func askBuild(t *testing.T, binary string, n *testcluster.Node, args ...string) *testcluster.Process {
	t.Helper()
	return testcluster.RunBinary(t, binary, "", append(args, "--url", "http://"+n.Addrs.HTTP)...)
}

// commit waits until the channel's earlier commands have applied.
func commit(t *testing.T, ch *amqp.Channel) {
	t.Helper()
	must(t, ch.ExchangeDeclarePassive("amq.direct", "direct", true, false, false, false, nil))
}

func send(t *testing.T, ch *amqp.Channel, exchange, key, body string, headers amqp.Table) {
	t.Helper()
	must(t, ch.Publish(exchange, key, false, false, amqp.Publishing{Body: []byte(body), Headers: headers}))
}

func publish(t *testing.T, ch *amqp.Channel, exchange, key string, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		send(t, ch, exchange, key, body, nil)
	}
}

func get(t *testing.T, ch *amqp.Channel, queue, body string) (d amqp.Delivery) {
	t.Helper()
	testcluster.Eventually(t, queue+" has a message", func() (err error) {
		found := false
		d, found, err = ch.Get(queue, false)
		if !found {
			return errors.Join(err, errors.New("it is empty"))
		}
		return nil
	})
	if string(d.Body) != body {
		t.Fatalf("%s has %.20q (%d bytes) next, want %.20q", queue, d.Body, len(d.Body), body)
	}
	return d
}

func expectEmpty(t *testing.T, ch *amqp.Channel, queues ...string) {
	t.Helper()
	for _, queue := range queues {
		if d, found, err := ch.Get(queue, true); found || err != nil {
			t.Errorf("%s also has %.20q (%v)", queue, d.Body, err)
		}
	}
}
