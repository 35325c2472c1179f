//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/fedtest"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

const shop = "shop/eu"

var fromFirst = amqp.Table{"x-stream-offset": "first"}

// move is a migration between two brokers.
type move struct {
	*testing.T
	rabbit, warren *fedtest.Site
}

func (m move) atRabbit(vhost string) app { return appAt(m.T, m.rabbit.Addrs(), vhost) }
func (m move) atWarren(vhost string) app { return appAt(m.T, m.warren.Addrs(), vhost) }

func (m move) launch(args ...string) *testcluster.Process {
	return testcluster.RunIn(m.T, "", []string{"WARREN_URL=" + m.warren.URL()},
		slices.Concat([]string{"migrate"}, args, []string{"--from", m.rabbit.URL(), "--from-amqp", m.rabbit.URI()})...)
}

func (m move) expect(p *testcluster.Process, status int, parts ...string) string {
	m.Helper()
	if got := p.Wait(); got != status {
		m.Fatalf("the exit status is %d, not %d:\n%s", got, status, p.Log())
	}
	for _, part := range parts {
		if !strings.Contains(p.Log(), part) {
			m.Errorf("%q is missing from:\n%s", part, p.Log())
		}
	}
	return p.Log()
}

// liveIn gives RabbitMQ what years of use would.
func (m move) liveIn() {
	all := fedtest.Object{"configure": ".*", "write": ".*", "read": ".*"}
	m.rabbit.Put("vhosts/shop%2Feu", fedtest.Object{})
	m.rabbit.Put("users/app", fedtest.Object{"password": "secret", "tags": ""})
	m.rabbit.Put("permissions/%2F/app", all)
	m.rabbit.Put("permissions/shop%2Feu/app", all)
	m.rabbit.Put("permissions/shop%2Feu/guest", all)
	m.rabbit.Put("vhost-limits/shop%2Feu/max-queues", fedtest.Object{"value": 50})
	m.rabbit.Put("user-limits/app/max-connections", fedtest.Object{"value": 70})
	m.rabbit.Put("operator-policies/shop%2Feu/cap", fedtest.Object{"pattern": "^orders$", "apply-to": "queues", "definition": fedtest.Object{"max-length": 100_000}})
	m.rabbit.Put("policies/%2F/dead", fedtest.Object{
		"pattern": "^(failing(?<!never))$", "apply-to": "queues", "definition": fedtest.Object{"dead-letter-exchange": "", "dead-letter-routing-key": "dead"},
	})
	for vhost, queues := range map[string]map[string]amqp.Table{
		"/": {
			"jobs": {"x-queue-type": "quorum"}, "archive": nil, "urgent": {"x-max-priority": int32(5)}, "transient": nil,
			"log": {"x-queue-type": "stream"}, "failing": nil, "dead": nil,
			"retry": {"x-message-ttl": int32(1500), "x-dead-letter-exchange": "due"}, "retried": nil,
			"later": {"x-message-ttl": int32(3_600_000), "x-dead-letter-exchange": "due"},
		},
		shop: {"orders": nil, "bounded": {"x-max-length": int32(600)}},
	} {
		channel, done := m.atRabbit(vhost).channel()
		fedtest.Check(m, channel.ExchangeDeclare("work", "topic", true, false, false, false, nil))
		fedtest.Check(m, channel.ExchangeDeclare("due", "direct", true, false, false, false, nil))
		for name, arguments := range queues {
			_, err := channel.QueueDeclare(name, name != "transient", false, false, false, arguments)
			fedtest.Check(m, err)
			fedtest.Check(m, channel.QueueBind(name, "to."+name, "work", false, nil))
		}
		if vhost == "/" {
			fedtest.Check(m, channel.QueueBind("retried", "to.retry", "due", false, nil))
		}
		done()
	}
	for queue, count := range resting {
		if queue != "dead" {
			m.atRabbit("/").send("work", "to."+queue, 1, count)
		}
	}
	m.atRabbit("/").send("work", "to.failing", 1, resting["dead"])
	m.reject(m.atRabbit("/"), resting["dead"])
}

// resting are the queues that nobody reads during the move, with their lengths.
var resting = map[string]int{"archive": 20_000, "urgent": 100, "transient": 50, "later": 30, "dead": 20, "log": 3000}

func (m move) reject(a app, count int) {
	channel, done := a.channel()
	defer done()
	deliveries, err := channel.Consume("failing", "", false, false, false, false, nil)
	fedtest.Check(m, err)
	for range count {
		fedtest.Check(m, testcluster.Receive(m, "a message to reject", deliveries).Reject(false))
	}
	fedtest.Check(m, channel.Close())
}

// checkResting finds each message in order, with its address and properties. A failover may repeat some.
func (m move) checkResting(site *fedtest.Site, lengths map[string]int) {
	m.Helper()
	for queue, length := range lengths {
		exchange, key, arguments, held := "work", "to."+queue, amqp.Table(nil), length
		switch queue {
		case "dead":
			exchange, key = "", "dead"
		case "log":
			arguments = fromFirst
		}
		if queue != "log" {
			held = site.Ready(queue)
		}
		want := make([]int, length)
		for i := range want {
			want[i] = i + 1
		}
		if queue == "urgent" {
			slices.SortStableFunc(want, func(a, b int) int { return b%2 - a%2 })
		}
		var got []int
		seen := map[int]bool{}
		for _, d := range appAt(m.T, site.Addrs(), "/").peek(queue, held, arguments) {
			n, _ := strconv.Atoi(string(d.Body))
			cameBack := site == m.rabbit && d.Headers["x-original-exchange"] == exchange
			if d.Exchange != exchange && !cameBack || d.RoutingKey != key || d.Headers["n"] != int64(n) || d.UserId != "app" && queue != "log" {
				m.Fatalf("%s has %+v", queue, d)
			}
			if !seen[n] {
				seen[n], got = true, append(got, n)
			}
		}
		if !slices.Equal(got, want) {
			m.Fatalf("%s has %d of its %d messages, or has them out of order", queue, len(got), length)
		}
		m.Logf("%s: all %d, with %d repeats", queue, length, held-length)
	}
}

// pickVictim gives the node that fetches a queue, and has new clients connect to another.
func (m move) pickVictim(queue string) *testcluster.Node {
	type link struct{ Queue, Node, Migration, Status string }
	fetches := func(l link) bool { return l.Queue == queue && l.Migration == "fetch" && l.Status == "running" }
	all := fedtest.AwaitList(m.warren, "federation-links", queue+" is linked", func(all []link) bool { return slices.ContainsFunc(all, fetches) })
	owner, nodes := all[slices.IndexFunc(all, fetches)].Node, m.warren.Nodes
	i := slices.IndexFunc(nodes, func(n *testcluster.Node) bool { return n.Name == owner })
	nodes[i], nodes[2] = nodes[2], nodes[i]
	return nodes[2]
}

// awaitNoClients waits for a broker's list of connections, which lags at RabbitMQ.
func awaitNoClients(site *fedtest.Site) {
	type connection struct{ User string }
	fedtest.AwaitList(site, "connections", "the applications have left", func(all []connection) bool { return !slices.Contains(all, connection{"app"}) })
}

func TestMigration(t *testing.T) {
	m := move{t, startRabbitMQ(t, "rabbitmq_management").Site, fedtest.Start(t, "warren", 3)}
	m.liveIn()
	jobs := &flow{t: t, exchange: "work", key: "to.jobs", queue: "jobs"}
	orders := &flow{t: t, exchange: "work", key: "to.orders", queue: "orders"}
	bounded := &flow{t: t, exchange: "work", key: "to.bounded", queue: "bounded"}
	retried := &flow{t: t, exchange: "due", key: "to.retry", queue: "retried"}
	events := &flow{t: t, exchange: "work", key: "event"}
	vhostOf := map[*flow]string{jobs: "/", events: "/", orders: shop, bounded: shop}
	advance := func() {
		t.Helper()
		for f := range vhostOf {
			f.advance(50)
		}
	}
	retry := func(at app) {
		at.send("work", "to.retry", retried.confirmed+1, retried.confirmed+20)
		retried.confirmed += 20
	}
	for f, vhost := range vhostOf {
		f.consumeAt(m.atRabbit(vhost))
		f.publishAt(m.atRabbit(vhost))
	}
	advance()

	m.expect(m.launch("plan"), 0, "archive", "Temporary queues", "must move together", `"bounded"`, "limits of vhost")
	fedtest.AwaitList(m.warren, "queues", "a plan changes nothing", func(all []any) bool { return len(all) == 0 })
	m.expect(m.launch("start"), 0, "are linked")
	m.expect(m.launch("start"), 0, "are linked")
	m.checkDefinitions()
	advance()
	m.expect(m.launch("status"), 0, "Still connected to RabbitMQ", "app@")
	m.expect(m.launch("finish"), 6, "clients are still connected to RabbitMQ")

	// One consumer moves before its publisher, and one publisher before its consumer.
	victim := m.pickVictim("jobs")
	jobs.consumeAt(m.atWarren("/"))()
	orders.publishAt(m.atWarren(shop))
	stopSubscriber := events.consumeAt(m.atWarren("/"))
	type binding struct{ Source, Destination string }
	fedtest.AwaitList(m.rabbit, "bindings", "the subscriber has a twin", func(all []binding) bool {
		return slices.ContainsFunc(all, func(b binding) bool {
			return b.Source == "work" && strings.HasPrefix(b.Destination, "warren.migration.")
		})
	})
	events.advance(20)
	stopSubscriber()
	retry(m.atRabbit("/"))
	advance()
	bounded.stopPublisher() // nothing could be accounted for that overflows during the failover
	bounded.advance(0)
	victim.Restart()
	bounded.publishAt(m.atRabbit(shop))
	advance()
	if held := m.warren.Ready("archive"); held != 0 {
		t.Errorf("%d messages were pulled without a consumer", held)
	}

	victim = m.pickVictim("archive")
	for _, f := range []*flow{jobs, orders, bounded} {
		f.consumeAt(m.atWarren(vhostOf[f]))()
	}
	advance()
	events.stopPublisher()
	events.advance(0)
	events.consumeAt(m.atWarren("/"))()
	for f, vhost := range vhostOf {
		f.publishAt(m.atWarren(vhost))
	}
	advance()
	retry(m.atRabbit("/"))
	m.rabbit.Queue("newcomer", nil)
	m.rabbit.Send("", "newcomer", "late")
	awaitNoClients(m.rabbit)
	finish := m.launch("finish", "--yes")
	m.warren.AwaitReady("archive", 1)
	victim.Restart()
	m.expect(finish, 0, "Warren has the messages")
	m.expect(m.launch("finish", "--yes"), 0, "Warren has the messages")
	m.expect(m.launch("start"), 6, "is finished")
	m.checkUnlinked()
	advance()
	retried.consumeAt(m.atWarren("/"))
	retried.advance(0)
	retried.stopConsumer()
	m.warren.Expect("newcomer", "late")
	m.checkDeadLettersGoOn()
	m.checkResting(m.warren, resting)

	// The way back carries what was published at Warren and not yet consumed, too.
	m.expect(m.launch("undo", "--yes"), 6, "clients are still connected to Warren")
	for _, f := range []*flow{jobs, orders} {
		f.stopConsumer()
		before := f.last()
		testcluster.Eventually(t, "a backlog builds", func() error {
			if f.last() < before+50 {
				return fmt.Errorf("it is %d", f.last()-before)
			}
			return nil
		})
		f.stopPublisher()
	}
	for _, f := range []*flow{events, bounded} {
		f.stopPublisher()
		f.advance(0)
		f.stopConsumer()
	}
	m.atWarren("/").send("work", "to.log", resting["log"]+1, resting["log"]+100)
	awaitNoClients(m.warren)
	m.expect(m.launch("undo", "--yes"), 0, "RabbitMQ has the messages")
	m.expect(m.launch("undo", "--yes"), 0, "nothing to undo")
	m.checkUnlinked()
	m.checkResting(m.rabbit, map[string]int{"archive": 20_000, "urgent": 100, "transient": 50, "later": 30, "dead": 20, "log": 3100})
	for f, vhost := range vhostOf {
		if f.queue != "" {
			f.consumeAt(m.atRabbit(vhost))
		}
		f.advance(0)
		t.Logf("%s: all %d, with %d repeats", f.key, f.last(), f.repeats())
	}
	bounded.stopConsumer()
	m.checkOneVHostByForce()
}

// checkOneVHostByForce starts again, and finishes while a client remains. A bounded queue is in the way at first.
func (m move) checkOneVHostByForce() {
	m.expect(m.launch("start", shop), 0, "vhosts 1")
	m.atRabbit(shop).send("work", "to.bounded", 1, 400)
	m.atWarren(shop).send("work", "to.bounded", 401, 800)
	type counted struct {
		Name     string
		Messages int
	}
	awaitLength := func(site *fedtest.Site, length int) {
		fedtest.AwaitList(site, "queues", "the bounded queue is counted", func(all []counted) bool { return slices.Contains(all, counted{"bounded", length}) })
	}
	awaitLength(m.rabbit, 400)
	m.expect(m.launch("finish", "--yes", "--force"), 6, "length limit", "bounded")
	m.expect(m.launch("undo", "--yes", "--force"), 6, "length limit", "bounded")
	m.warren.Delete("queues/shop%2Feu/bounded/contents")
	m.expect(m.launch("finish", "--yes", "--force"), 0, "stays there")
	awaitLength(m.warren, 400)
}

func (m move) checkDefinitions() {
	for route, want := range map[string]string{
		"operator-policies/shop%2Feu/cap": "100000", "vhost-limits/shop%2Feu": `"max-queues":50`, "user-limits/app": `"max-connections":70`,
		"queues/%2F/failing": `"policy":"dead"`, "queues/%2F/transient": `"durable":false`, "cluster-name": "warren",
	} {
		var answer json.RawMessage
		fedtest.Check(m, m.warren.Try(http.MethodGet, route, nil, &answer))
		if !strings.Contains(string(answer), want) {
			m.Errorf("%s lacks %s: %s", route, want, answer)
		}
	}
}

func (m move) checkUnlinked() {
	type named struct{ Name string }
	fedtest.AwaitList(m.warren, "federation-links", "no link is left", func(all []any) bool { return len(all) == 0 })
	for _, kind := range []string{"users", "exchanges", "queues"} {
		fedtest.AwaitList(m.rabbit, kind, "RabbitMQ has none of the migration's "+kind, func(all []named) bool {
			return !slices.ContainsFunc(all, func(n named) bool { return strings.HasPrefix(n.Name, "warren") })
		})
	}
}

// checkDeadLettersGoOn redrives what died at RabbitMQ, and lets it die again.
func (m move) checkDeadLettersGoOn() {
	first := m.atWarren("/").peek("dead", 1, nil)[0]
	deaths, _ := first.Headers["x-death"].([]any)
	if len(deaths) != 1 || deaths[0].(amqp.Table)["queue"] != "failing" || first.Headers["x-first-death-reason"] != "rejected" {
		m.Fatalf("a dead letter has the headers %v", first.Headers)
	}
	m.warren.AwaitReady("dead", resting["dead"])
	m.expect(testcluster.RunIn(m.T, "", []string{"WARREN_URL=" + m.warren.URL()}, "redrive", "dead"), 0)
	m.reject(m.atWarren("/"), m.warren.Ready("failing"))
}
