package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// awaits runs a command until its output, in single spaces, matches. It gives the groups.
func (s shell) awaits(line, pattern string) (groups []string) {
	s.t.Helper()
	testcluster.Eventually(s.t, "warren "+line+" to show "+pattern, func() error {
		out, _ := s.command(line).CombinedOutput() // a doctor who finds something fails
		groups = regexp.MustCompile(pattern).FindStringSubmatch(strings.Join(strings.Fields(string(out)), " "))
		if groups == nil {
			return fmt.Errorf("it shows %s", out)
		}
		return nil
	})
	return groups
}

func publishAll(t *testing.T, ch *amqp.Channel, exchange, key string, messages ...amqp.Publishing) {
	t.Helper()
	check(t, ch.Confirm(false))
	var last *amqp.DeferredConfirmation
	for _, m := range messages {
		var err error
		last, err = ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
		check(t, err)
	}
	if !last.Wait() {
		t.Fatal("a publish was refused")
	}
}

func numbered(count int) (messages []amqp.Publishing) {
	for i := range count {
		messages = append(messages, amqp.Publishing{Body: fmt.Append(nil, i)})
	}
	return messages
}

func TestDoctorFindsAStuckConsumerAndAGrowingQueue(t *testing.T) {
	s := newShell(t)
	s.shows("doctor", "No problems found.")
	s.all("declare queue jobs", "bind amq.direct jobs job", "policy set cap jobs max-length=100000 --operator --apply-to queues")
	worker := s.node.Channel()
	check(t, worker.Qos(2, 0, false))
	closed := worker.NotifyClose(make(chan *amqp.Error, 1))
	_, err := worker.Consume("jobs", "hung", false, false, false, false, nil)
	check(t, err)
	publisher := s.node.Channel()
	testcluster.Eventually(t, "the doctor to see the queue grow", func() error {
		publishAll(t, publisher, "amq.direct", "job", numbered(5)...)
		out, _ := s.command("doctor --patience 1s").Output()
		if !bytes.Contains(out, []byte(`1 stuck. Most come from user "guest" on 127.0.0.1, through exchange "amq.direct"`)) {
			return fmt.Errorf("it says %s", out)
		}
		return nil
	})
	s.awaits("list queues", `jobs classic true \d+ 2 0 1 0 - [\d.]+ [\d.]+ [1-9]\w*s - cap`)
	s.awaits("list consumers", `jobs hung 2 true 2 [1-9]\w*s 0.0 127`)
	s.awaits("queue jobs", `Consumers 1, of which 0% can take .* guest 127.0.0.1 - amq.direct [\d.]+ \d+ 127.* hung 2 true 2 `)
	s.shows("queue jobs --json", `"incoming": [ { "exchange": { "name": "amq.direct", "vhost": "/" }, "stats": { "publish":`)

	found, _ := s.exits(exitProblems, "doctor --patience 1s --json")
	worst := decode[struct{ Problems []struct{ Kind, Next string } }](t, found).Problems[0]
	if worst.Kind != "stuck_consumer" {
		t.Fatalf("the worst is %+v", worst)
	}
	s.ok(strings.TrimPrefix(worst.Next, "warren "), "--reason", "it hangs")
	contains(t, testcluster.Receive(t, "the close", closed).Reason, "it hangs")
	s.awaits("doctor --patience 1s", `NOTICE The queue "jobs" in vhost "/" has no consumer`)
	s.shows("audit --action connection.close", `reason="it hangs"`)
	_, series := s.node.Probe("/metrics")
	contains(t, series, `warren_backlog_consumers{queue="jobs",vhost="/"} 0`)
}

func TestDoctorFindsDropsDeadLettersAndBrokenLinks(t *testing.T) {
	s := newShell(t)
	s.all("declare queue short --arg x-max-length=1", "declare queue mortal --arg x-message-ttl=0 --arg x-dead-letter-exchange=missing")
	publishAll(t, s.node.Channel(), "", "short", numbered(3)...)
	publishAll(t, s.node.Channel(), "", "mortal", numbered(1)...)
	shovel := fmt.Sprintf(`{"value":{"src-uri":"amqp://%s","src-queue":"a","dest-uri":"amqp://","dest-queue":"b"}}`, testcluster.FreeAddrs(t).AMQP)
	if status, answer := s.node.HTTP("PUT", "/api/parameters/shovel/%2F/away", shovel); status/100 != 2 {
		t.Fatal(answer)
	}
	s.awaits("doctor", `"mortal" .* holds 1 dead letter .* "missing" does not exist.* shovel "away" .* is down.* "short" .* dropped 2 messages as maxlen`)

	s.all("declare queue linked", "link upstream set gone uri=amqp:///missing")
	policy := `{"pattern":"^linked$","apply-to":"queues","definition":{"federation-upstream":"gone"}}`
	if status, answer := s.node.HTTP("PUT", "/api/policies/%2F/linked", policy); status/100 != 2 {
		t.Fatal(answer)
	}
	s.awaits("doctor", `link from upstream "gone" to queue "linked" .* is down`)
}

func TestDoctorAndSeveralURLsOutlastTheMajority(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.Addrs.HTTP)
	}
	s := shellAt(t, c.Nodes[0]).with("WARREN_URL=http://guest:guest@" + strings.Join(addrs, ","))
	s.all("declare queue q", "publish '' q lost", "purge q")
	c.Nodes[0].Kill()
	s.awaits("doctor", `WARNING Node \S+ does not answer.* one more node stops the cluster`)
	s.awaits("audit", `guest 127.0.0.1 HTTP queue.purge / q 1`)
	c.Nodes[1].Kill()
	s.awaits("doctor", `^CRITICAL Node \S+ is in touch with no majority.* does not answer.* does not answer`)
}

func TestDryRunsForetellWhatTheAuditThenRecords(t *testing.T) {
	s := newShell(t)
	s.all("declare queue orders", "declare queue other")
	ch := s.node.Channel()
	publishAll(t, ch, "", "orders", numbered(2100)...)
	s.shows("set-arguments orders x-max-length=2000 x-dead-letter-exchange=amq.fanout --dry-run", "orders - - 2100 0 100")
	s.shows("policy set cap ^ord max-length=100 --dry-run", "orders - cap 2100 2000 0 - Dry run: it would change 1 queue, drop 2,000 messages")
	if status, answer := s.node.HTTP("PUT", "/api/policies/%2F/cap?dry_run=true", `{"pattern":"","definition":{"max-length":0}}`); status == 201 {
		t.Fatalf("a dry run was applied: %s", answer)
	}
	s.shows("list queues", "orders classic true 2100")

	s.ok("policy set cap ^ord max-length=100")
	s.awaits("audit cap", `guest 127.0.0.1 HTTP policy.set / cap 2000 pattern="\^ord"`)
	s.shows("policy delete cap --dry-run", "orders cap - 100 0 0")
	_, err := ch.QueuePurge("orders", false)
	check(t, err)
	s.shows("audit orders", "guest 127.0.0.1 AMQP 0-9-1 queue.purge / orders 100")
	for _, password := range []string{"first-secret", "second-secret"} {
		s.node.HTTP("PUT", "/api/users/ann", `{"tags":"monitoring","password":"`+password+`"}`)
	}
	s.node.HTTP("POST", "/api/session", `{"username":"guest","password":"guest"}`)
	s.shows("audit --limit 1", "user.change - ann 0 password changed")
	s.node.AwaitLog("password changed")
	if all := s.ok("audit --json") + s.node.Log(); strings.Contains(all, "-secret") || strings.Contains(all, "internal_session_key") {
		t.Errorf("a secret is in %s", all)
	}
	s.with("WARREN_USER=ann", "WARREN_PASSWORD=second-secret").fails(exitDenied, "audit", "administrator")
}

func TestTraceAndTheFirehoseFollowAMessage(t *testing.T) {
	s := newShell(t)
	s.all("declare queue orders", "bind amq.topic orders order.*", "declare queue copies", "bind amq.rabbitmq.trace copies #", "vhost add / --tracing")
	trace := s.command("trace --routing-key order.# --header tenant=acme --count 5")
	var printed bytes.Buffer
	trace.Stdout = &printed
	notes, err := trace.StderrPipe()
	check(t, err)
	check(t, trace.Start())
	readUntil(t, notes, "Ctrl-C")

	ch := s.node.Channel()
	wanted := amqp.Publishing{Headers: amqp.Table{"tenant": "acme"}, MessageId: "m1", Body: []byte("private")}
	publishAll(t, ch, "amq.topic", "order.new", wanted, amqp.Publishing{MessageId: "unwanted"})
	publishAll(t, ch, "amq.topic", "invoice.new", wanted)
	got, _, err := ch.Get("orders", false)
	check(t, err)
	check(t, got.Ack(false))
	publishAll(t, ch, "amq.topic", "order.too.long", wanted)
	check(t, trace.Wait())
	steps := `(?s)publish +exchange=amq.topic key=order.new id=m1 -> orders user=guest.*deliver +queue=orders.*ack +queue=orders.*key=order.too.long id=m1 -> no queue.*drop +\(unroutable\)`
	if !regexp.MustCompile(steps).Match(printed.Bytes()) || strings.Contains(printed.String(), "private") {
		t.Errorf("the trace is:\n%s", &printed)
	}

	first, _, err := ch.Get("copies", true)
	check(t, err)
	contains(t, fmt.Sprint(first.Exchange, " ", first.RoutingKey, " ", string(first.Body), " ", first.Headers["routed_queues"], first.Headers["properties"]),
		"amq.rabbitmq.trace publish.amq.topic private [orders] map[headers:map[tenant:acme] message_id:m1]")
	s.all("vhost add / --tracing=false", "publish amq.topic order.new untraced")
	s.shows("list queues", "copies classic true 4 ")
}

func TestAPurgedQueueAndADeletedVHostAreRestored(t *testing.T) {
	s := newShell(t)
	s.all("declare queue orders --arg x-dead-letter-exchange= --arg x-dead-letter-routing-key=failed", "declare queue failed", "bind amq.topic orders order.*",
		"vhost add shop", "declare exchange events -V shop", "declare queue mail -V shop", "bind events mail k -V shop",
		"policy set cap mail max-length=5 -V shop", "publish events k hello -V shop")
	ch := s.node.Channel()
	large := amqp.Publishing{Body: bytes.Repeat([]byte("0123456789"), 50_000), MessageId: "large", Headers: amqp.Table{"CC": []any{"order.copy"}}}
	publishAll(t, ch, "amq.topic", "order.new", append([]amqp.Publishing{{Body: []byte("bad")}, large}, numbered(3000)...)...)
	bad, _, err := ch.Get("orders", false)
	check(t, err)
	check(t, bad.Reject(false))
	unacked, _, err := ch.Get("orders", false)
	check(t, err)
	s.awaits("list queues", "failed classic true 1 ")
	file := filepath.Join(t.TempDir(), "backup")
	s.ok("backup", file)
	check(t, unacked.Nack(false, true))
	s.shows("restore-queue "+file+" orders", "orders 3001 3001 3001 0 0")

	s.all("purge orders", "delete queue failed", "vhost delete shop")
	s.shows("restore-queue --dry-run "+file+" orders", "orders 0 3001 0 3001 0 Dry run")
	s.shows("list queues", "orders classic true 0 ")
	s.shows("restore-queue "+file+" orders", "Restored 3,001 messages")
	deliveries, err := s.node.Channel().Consume("orders", "", true, false, false, false, nil)
	check(t, err)
	for _, want := range append([]amqp.Publishing{large}, numbered(3000)...) {
		got := testcluster.Receive(t, "a restored message", deliveries)
		if !bytes.Equal(got.Body, want.Body) || got.MessageId != want.MessageId || got.Exchange != "amq.topic" || got.RoutingKey != "order.new" {
			t.Fatalf("got %.20q from %s/%s, want %.20q", got.Body, got.Exchange, got.RoutingKey, want.Body)
		}
	}

	// A dead letter still knows where it died.
	s.all("restore-queue "+file+" failed --as failed-again", "redrive failed-again")
	if got := testcluster.Receive(t, "the redriven message", deliveries); string(got.Body) != "bad" {
		t.Errorf("got %q", got.Body)
	}

	s.shows("restore-vhost "+file+" shop --as shop2", `Restored 1 message, 1 binding, 1 exchange, 1 permission, 1 policy, 1 queue, 1 vhost into vhost "shop2"`)
	s.ok("publish events k again -V shop2")
	s.awaits("list queues -V shop2", "mail classic true 2 .* cap")
	s.shows("audit --action backup.restore --limit 1", "shop2")

	s.ok("declare queue small --arg x-max-length=10")
	s.fails(exitRefused, "restore-queue "+file+" orders --as small", "no room for 2,991 messages")
	s.fails(exitNotFound, "restore-queue "+file+" misspelt", "the backup has no queue 'misspelt'")
	whole, err := os.ReadFile(file)
	check(t, err)
	s.fed(string(whole[:len(whole)-9])).fails(exitRefused, "restore-queue - orders", "cut short")
}
