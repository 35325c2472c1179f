package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

func (c *client) sendMany(key string, messages int) {
	for range messages {
		c.send("", key, []byte("12345"))
	}
	c.must()
}

func (c *client) settleTimers() {
	for due, ok := c.NextDeadline(); ok && due <= c.now; due, ok = c.NextDeadline() {
		c.commit(c.Tick())
	}
}

func (c *client) auditLines() (lines []string) {
	for _, r := range c.View().Audit(0) {
		lines = append(lines, fmt.Sprintf("%s %s %s %d", r.User, r.Action, r.Object, r.Messages))
	}
	return lines
}

func limitPolicy(definition amqp.Table) command.Policy {
	return command.Policy{VHost: "/", Name: "limit", Pattern: "^q", ApplyTo: "queues", Definition: definition}
}

func TestAuditSaysWhoCostHowManyMessages(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	byAnn := func(inner command.Command) command.Command {
		return command.Attribute(inner, command.Actor{User: "ann"})
	}
	c.must(declare("q", nil), declare("p", nil), command.DeclareQueue{Queue: command.Queue{Name: "temporary", Exclusive: true}})
	c.sendMany("q", 3*workPerEntry) // too many to drop in one entry
	c.sendMany("p", 7)
	c.must(
		command.PurgeQueue{Name: "p"}, command.DeleteQueue{Name: "temporary"}, command.DeleteQueue{Name: "missing"},
		byAnn(command.PutUser{User: command.User{Name: "guest", PasswordHash: []byte("secret")}}),
		byAnn(command.PutParameter{VHost: "/", Component: "shovel", Name: "s", Value: []byte("secret")}),
		byAnn(command.PutParameter{Name: sessionKeyParameter, Component: "logout 1"}),
		byAnn(command.PutPolicy(limitPolicy(arguments("max-length", 10)))),
	)
	c.restore(c.Snapshot())
	c.settleTimers()
	c.sendMany("q", 5) // what they push out is not the policy's doing
	c.must(command.DeleteQueue{Name: "q"})

	want := []string{
		"guest queue.purge p 7", "ann user.change guest 0", "ann parameter.set s 0",
		fmt.Sprint("ann policy.set limit ", 3*workPerEntry-10), "guest queue.delete q 10",
	}
	if got := c.auditLines(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if text := fmt.Sprint(c.View().Audit(0)); strings.Contains(text, "secret") || !strings.Contains(text, "password changed") {
		t.Errorf("the trail is %s", text)
	}
}

func TestRoutineActsCrowdOutNoOthers(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", nil))
	c.sendMany("q", 1)
	for range 2 * maxAuditRecords {
		c.buffer.Add(1, command.PurgeQueue{Name: "q"})
	}
	c.must()
	if lines := c.auditLines(); len(lines) != 1+maxAuditRecords || lines[0] != "guest queue.purge q 1" {
		t.Errorf("%d records, the first %q", len(lines), lines[0])
	}
}

func TestAgesAreKeptThroughThinningAndRestore(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	published := map[string]command.Millis{}
	for i := range 5000 {
		c.now += command.Millis(1000 + i*7)
		if name := fmt.Sprint("q", i); i%250 == 0 || i > 4990 {
			c.must(declare(name, nil))
			c.sendMany(name, 1)
			published[name] = c.now
		}
		c.commit(c.Tick())
	}
	c.restore(c.Snapshot())
	for q := range c.View().Queues("/", "") {
		age, shown := c.now-published[q.Name], c.now-q.OldestAt
		if shown < age || shown > age+age/agePrecision+markInterval {
			t.Errorf("%s is %d ms old, and shown as %d", q.Name, age, shown)
		}
	}
	if marks := len(c.state.Timeline); marks > 700 {
		t.Errorf("a day takes %d marks", marks)
	}
}

func TestConsumersShowTheirOldestDeliveryAndAckRate(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", nil), command.Qos{Prefetch: 1}, command.Consume{Queue: "q", Tag: "hung"}, command.Consume{Queue: "q", Tag: "well"})
	c.sendMany("q", 20)
	start := c.now
	for tag := command.DeliveryTag(2); tag < 12; tag++ {
		c.now += 1000
		c.buffer.Settle(1, command.Settle{Op: command.OpAck, First: tag, Last: tag})
		c.must()
	}
	consumers := c.View().QueueConsumers("/", "q")
	hung, well := consumers[0], consumers[1]
	if hung.UnackedSince != start || hung.Acks.Rate(c.now) != 0 {
		t.Errorf("the hung one shows %+v", hung)
	}
	if rate := well.Acks.Rate(c.now); well.UnackedSince != c.now || rate < 0.8 || rate > 1.25 || well.Acks.Rate(c.now+10_000) != 0 {
		t.Errorf("the healthy one shows %+v, at a rate of %v", well, rate)
	}
}

func TestInflowsNameSourcesAndForgetIdleQueues(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", nil), command.BindQueue{Source: "amq.fanout", Destination: "q"},
		declare("full", arguments("x-max-length", 0, "x-dead-letter-exchange", "amq.fanout")))
	c.send("amq.fanout", "", nil)
	c.sendMany("q", 3)
	c.sendMany("full", 2)
	c.settleTimers()
	got := map[command.Source]uint64{}
	for _, inflow := range c.View().Inflows("/", "q") {
		got[inflow.Source] = inflow.Total
	}
	if len(got) != 3 || got[command.Source{User: "guest"}] != 3 || got[command.Source{Exchange: "amq.fanout", User: "guest"}] != 1 ||
		got[command.Source{Exchange: "amq.fanout", DeadLettersOf: "full"}] != 2 {
		t.Errorf("got %+v", got)
	}
	for range 2 {
		c.now += inflowGeneration
		c.commit(c.Tick())
	}
	if held := len(c.inflows.current) + len(c.inflows.previous); held > 0 {
		t.Errorf("%d idle queues are still held", held)
	}
}

func TestForecastIsWhatThePolicyThenDrops(t *testing.T) {
	for _, definition := range []amqp.Table{
		arguments("max-length", 30), arguments("max-length-bytes", 52), arguments("message-ttl", 1),
		arguments("max-length", 30, "overflow", "reject-publish"), arguments("max-age", "1s"),
	} {
		c := newClient(t, command.DefaultLimits())
		c.must(declare("q", nil), declare("q-stream", arguments("x-queue-type", "stream")), declare("q-outranked", nil), declare("other", nil))
		c.must(command.PutPolicy{VHost: "/", Name: "high", Pattern: "outranked", ApplyTo: "all", Priority: 1, Definition: arguments("max-length", 500)})
		for _, name := range []string{"q", "q-stream", "q-outranked", "other"} {
			c.sendMany(name, 100)
		}
		c.now += 5000
		c.commit(c.Tick())
		before := c.Snapshot().Hash()
		forecasts, _, refusal := c.View().ForecastPolicy(limitPolicy(definition), "", 100)
		if refusal != nil || len(forecasts) == 0 || c.Snapshot().Hash() != before {
			t.Fatalf("%s: %v, %d forecasts, or the state has changed", definition, refusal, len(forecasts))
		}
		want := map[string]int64{}
		for _, f := range forecasts {
			excess, err := f.Excess()
			if err != nil {
				t.Fatal(err)
			}
			want[f.Queue] = f.Messages - excess
		}
		c.must(command.PutPolicy(limitPolicy(definition)))
		c.settleTimers()
		for q := range c.View().Queues("/", "") {
			left, taken := want[q.Name]
			if taken != (q.Policy != nil && q.Policy.Name == "limit") || taken && q.Ready != left {
				t.Errorf("%s: %s has %d messages under %v, and the forecast was %v", definition, q.Name, q.Ready, q.Policy, want)
			}
		}
	}
}

func TestTapSeesEachStepAndChangesNoState(t *testing.T) {
	tap := &command.Tap{VHost: "/"}
	run := func(tap *command.Tap) [32]byte {
		c := newClient(t, command.DefaultLimits())
		c.must(declare("q", arguments("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead")), declare("dead", nil))
		if tap != nil {
			c.View().Follow(tap)
		}
		c.sendMany("nowhere", 1)
		c.sendMany("q", 1)
		c.must(command.Get{Queue: "q"})
		c.buffer.Settle(1, command.Settle{Op: command.OpReject, First: 1, Last: 1})
		c.must()
		c.settleTimers()
		c.must(command.Get{Queue: "dead"})
		c.buffer.Settle(1, command.Settle{Op: command.OpAck, First: 2, Last: 2})
		c.must()
		return c.Snapshot().Hash()
	}
	if run(tap) != run(nil) {
		t.Error("a tap changes the state")
	}
	var got []string
	for _, e := range tap.Events {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(e.Step, " ", e.Queue, " ", e.To, " ", e.Note)), " "))
	}
	want := []string{"publish []", "drop [] unroutable", "publish [q]", "deliver q []", "die q [] rejected", "dead-letter q [dead]", "deliver dead []", "ack dead []"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
