package cli

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestARestoreDoesWhatItsDryRunSaid(t *testing.T) {
	s := newShell(t)
	s.all("declare queue jobs --arg x-max-length=3", "declare queue log --arg x-queue-type=stream --arg x-max-length-bytes=4",
		"policy set small ^small max-length=1")
	ch := s.node.Channel()
	publishAll(t, ch, "", "jobs", numbered(1)...)
	_, _, err := ch.Get("jobs", false)
	check(t, err)
	publishAll(t, ch, "", "jobs", numbered(3)...)
	publishAll(t, ch, "", "log", numbered(4)...)
	file := filepath.Join(t.TempDir(), "backup")
	s.ok("backup", file)
	publishAll(t, ch, "", "log", amqp.Publishing{Body: []byte("new!")})

	for _, c := range []struct {
		line, row string
		status    int
	}{
		{"restore-queue " + file + " jobs", "jobs 4 4 4 0 0", 0}, // the unacked one is still there
		{"restore-queue " + file + " jobs --as copy", "copy (new) 4 0 3 1", exitRefused},
		{"restore-queue " + file + " jobs --as small", "small (new) 4 0 1 3", exitRefused},
		{"restore-queue " + file + " log", "log 1 4 0 0 4", exitRefused},
		{"restore-vhost " + file + " / --as again", "jobs (new) 4 0 3 1 log (new) 4 0 4 0", exitRefused},
	} {
		for _, flag := range []string{" --dry-run", ""} {
			out, _ := s.exits(c.status, c.line+flag)
			contains(t, strings.Join(strings.Fields(out), " "), c.row)
		}
	}
	s.shows("browse log", "new!")
	s.fails(exitDenied, "restore-queue "+file+" jobs --as amq.x", "reserved prefix")

	s.ok("delete queue jobs")
	s.shows("audit --action queue.delete", "jobs 3 unacked=1")
}

func TestGivingUpWaitingDeadLettersIsForetoldAndAudited(t *testing.T) {
	s := newShell(t)
	s.all("declare queue mortal --arg x-message-ttl=0 --arg x-dead-letter-exchange=missing", "declare queue long")
	publishAll(t, s.node.Channel(), "", "mortal", numbered(5)...)
	publishAll(t, s.node.Channel(), "", "long", numbered(5)...)
	s.awaits("list dead-letters", `mortal 5 .* does not exist`)
	const giveUp = " x-dead-letter-strategy=at-most-once"
	s.shows("set-arguments mortal --dry-run x-dead-letter-exchange=amq.fanout", "drop 0 messages")
	for change, lost := range map[string]string{"mortal": "5", "long x-max-length=2 x-dead-letter-exchange=missing": "3"} {
		s.shows("set-arguments --dry-run "+change+giveUp, "drop "+lost+" messages and dead-letter 0")
		s.ok("set-arguments " + change + giveUp)
		s.awaits("audit --limit 1", `queue.set-arguments / \w+ `+lost+" ")
	}
}

func TestATraceShowsOnlyWhatItsUserMayRead(t *testing.T) {
	s := newShell(t)
	s.all("declare queue mine", "declare queue theirs")
	s.node.HTTP("PUT", "/api/users/ann", `{"tags":"management","password":"ann"}`)
	s.node.HTTP("PUT", "/api/permissions/%2F/ann", `{"configure":"","write":"","read":"^(mine|amq.topic|amq.rabbitmq.trace)$"}`)
	s.node.HTTP("PUT", "/api/topic-permissions/%2F/ann", `{"exchange":"amq.topic","write":"","read":"^mine"}`)
	trace := s.with("WARREN_USER=ann", "WARREN_PASSWORD=ann").command("trace --count 1")
	var printed bytes.Buffer
	trace.Stdout = &printed
	notes, err := trace.StderrPipe()
	check(t, err)
	check(t, trace.Start())
	readUntil(t, notes, "Ctrl-C")
	s.ok("publish '' theirs private")
	ch := s.node.Channel()
	publishAll(t, ch, "", "nowhere", numbered(1)...)
	publishAll(t, ch, "amq.topic", "hidden", numbered(1)...)
	publishAll(t, ch, "", "mine", numbered(1)...)
	check(t, trace.Wait())
	contains(t, printed.String(), "-> mine")
}

func TestDoctorFindsAnAlarm(t *testing.T) {
	t.Parallel()
	s := shellAt(t, testcluster.Start(t, 1, "--disk-free-limit", "1000TiB").Nodes[0])
	s.awaits("doctor", `^CRITICAL Publishers are blocked on every node. Node \S+ is low on disk`)
	s.exits(exitProblems, "doctor")
}
