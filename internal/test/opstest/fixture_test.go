package opstest

import (
	"errors"
	"flag"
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

var update = flag.Bool("update", false, "write the fixtures anew, with this build")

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
	if *update {
		writeFixtures(t)
	}
	t.Run("data folder", func(t *testing.T) {
		t.Parallel()
		for _, kind := range []string{"seg", "pack", "snap"} {
			if files, _ := filepath.Glob(fixtureFolder + "/log/*." + kind); len(files) == 0 {
				t.Errorf("the fixture has no %s file", kind)
			}
		}
		n := testcluster.New(t, 1).Nodes[0]
		must(t, os.CopyFS(n.DataDir, os.DirFS(fixtureFolder)))
		checkFixture(t, n)
	})
	t.Run("backup", func(t *testing.T) {
		t.Parallel()
		n := testcluster.New(t, 1).Nodes[0]
		expect(t, testcluster.Run(t, "check", fixtureBackup), 0, "No damage")
		expect(t, testcluster.Run(t, "restore", fixtureBackup, "--data-dir", n.DataDir), 0, "Restored")
		checkFixture(t, n)
	})
}

// writeFixtures goes through a restore, which makes a pack, and copies the folder of
// a running node, which has an unsealed segment.
func writeFixtures(t *testing.T) {
	must(t, errors.Join(os.RemoveAll(fixtureFolder), os.RemoveAll(fixtureBackup)))
	n := testcluster.Start(t, 1, "--segment-size", "64KiB").Nodes[0]
	for _, part := range fixtureParts {
		if part.early != nil {
			part.early(t, n)
		}
	}
	expect(t, ask(t, n, "backup", fixtureBackup), 0, "wrote")
	n.Stop()
	n.Wipe()
	expect(t, testcluster.Run(t, "restore", fixtureBackup, "--data-dir", n.DataDir), 0, "Restored")
	n.Restart()
	n.Stop() // seals a segment
	n.Restart()

	for _, part := range fixtureParts {
		part.late(t, n)
	}
	n.Pause() // and no backup yet, which would fold the log into a snapshot
	must(t, os.CopyFS(fixtureFolder, os.DirFS(n.DataDir)))
	n.Resume()
	expect(t, ask(t, n, "backup", fixtureBackup, "--overwrite"), 0, "wrote")
	expectEmpty(t, n.Channel(), timedQueues...) // or the timers were not pending in the fixtures
}

func checkFixture(t *testing.T, n *testcluster.Node) {
	n.Restart()
	for _, part := range fixtureParts {
		t.Log("checking the", part.name)
		part.check(t, n)
	}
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
		if d, found, err = ch.Get(queue, false); !found {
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
