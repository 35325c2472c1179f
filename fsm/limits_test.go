package fsm

import (
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

func TestEachLimitAdmitsItsLastAndRefusesTheNext(t *testing.T) {
	const limit = 10
	bind := func(name string) command.Command { return command.BindQueue{Source: "amq.fanout", Destination: name} }
	bindDelayed := func(c *client, name string) {
		c.must(exchangeOf(name, "x-delayed-message", "x-delayed-type", "fanout"), command.BindExchange{Source: "amq.fanout", Destination: name})
	}
	tests := []struct {
		name   string
		set    func(*command.Limits)
		add    func(c *client, name string) *amqp.Error
		code   amqp.ReplyCode
		reason string
	}{
		{"queues", func(l *command.Limits) { l.Queues = limit + 1 },
			func(c *client, name string) *amqp.Error { return c.do(declare(name, nil)) }, amqp.PreconditionFailed, "queue limit"},
		{"exchanges", func(l *command.Limits) { l.Exchanges = limit + len(predeclared) },
			func(c *client, name string) *amqp.Error {
				return c.do(command.DeclareExchange{Exchange: command.Exchange{Name: name, Type: "direct"}})
			}, amqp.PreconditionFailed, "exchange limit"},
		{"bindings", func(l *command.Limits) { l.Bindings = limit },
			func(c *client, name string) *amqp.Error { return c.do(declare(name, nil), bind(name)) }, amqp.PreconditionFailed, "binding limit"},
		{"consumers", func(l *command.Limits) { l.ConsumersPerChannel = limit },
			func(c *client, name string) *amqp.Error { return c.do(command.Consume{Queue: "q", Tag: name}) }, amqp.NotAllowed, "consumers per channel"},
		{"unacked", func(l *command.Limits) { l.UnackedPerChannel = limit },
			func(c *client, _ string) *amqp.Error { c.send("", "q", nil); return c.do(command.Get{Queue: "q"}) }, amqp.PreconditionFailed, "unacknowledged"},
		{"fan-out", func(l *command.Limits) { l.FanOut = limit },
			func(c *client, name string) *amqp.Error {
				c.must(declare(name, nil), bind(name))
				c.send("amq.fanout", "", nil)
				return c.do()
			}, amqp.PreconditionFailed, "would reach 11 queues"},
		{"fan-out to delayed exchanges", func(l *command.Limits) { l.FanOut = limit },
			func(c *client, name string) *amqp.Error {
				bindDelayed(c, name)
				c.sendWith("amq.fanout", "", "", "x-delay", 1000)
				return c.do()
			}, amqp.PreconditionFailed, "would reach 11 queues"},
		{"held copies in a transaction", func(l *command.Limits) { l.TransactionSize = 2 * limit },
			func(c *client, _ string) *amqp.Error {
				for i := range 2 * copiesPerTxItem {
					bindDelayed(c, strconv.Itoa(i))
				}
				c.must(command.SelectTx{})
				c.sendWith("amq.fanout", "", "", "x-delay", 1000)
				return c.do()
			}, amqp.PreconditionFailed, "routed copies"},
		{"transaction", func(l *command.Limits) { l.TransactionSize = limit },
			func(c *client, _ string) *amqp.Error { c.must(command.SelectTx{}); c.send("", "q", nil); return c.do() }, amqp.PreconditionFailed, "transaction exceeds"},
		{"copies in a transaction", func(l *command.Limits) { l.TransactionSize = 2 * limit },
			func(c *client, _ string) *amqp.Error {
				for i := range 2 * copiesPerTxItem {
					c.must(command.SelectTx{}, declare(strconv.Itoa(i), nil), bind(strconv.Itoa(i)))
				}
				c.send("amq.fanout", "", nil)
				return c.do()
			}, amqp.PreconditionFailed, "routed copies"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			limits := command.DefaultLimits()
			test.set(&limits)
			c := newClient(t, limits)
			c.must(declare("q", nil))
			for i := range limit {
				if err := test.add(c, strconv.Itoa(i)); err != nil {
					t.Fatalf("number %d: %v", i+1, err)
				}
			}
			if err := test.add(c, "over"); err == nil || err.Code != test.code || !strings.Contains(err.Text, test.reason) {
				t.Fatalf("past the limit: %v", err)
			}
		})
	}
}

func TestAdministrationHasLimits(t *testing.T) {
	definition := amqp.Table{}.Append("max-length", amqp.Int64(1))
	for name, test := range map[string]struct {
		room int
		put  func(name string) command.Command
	}{
		"vhosts":     {maxVHosts - 1, func(name string) command.Command { return command.PutVHost{VHost: command.VHost{Name: name}} }},
		"users":      {maxUsers - 1, func(name string) command.Command { return command.PutUser{User: command.User{Name: name}} }},
		"parameters": {maxParameters, func(name string) command.Command { return command.PutParameter{Name: name} }},
		"policies": {maxPolicies, func(name string) command.Command {
			return command.PutPolicy{VHost: "/", Name: name, Pattern: ".*", ApplyTo: "queues", Definition: definition}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t, command.DefaultLimits())
			for i := range test.room {
				c.progress = 0
				c.startStep()
				if reply, _ := c.administer(test.put(strconv.Itoa(i))); reply.Err != nil {
					t.Fatal(reply.Err)
				}
			}
			if err := c.do(test.put("0")); err != nil {
				t.Fatalf("replacing one at the limit: %v", err)
			}
			if err := c.do(test.put("over")); err == nil || !strings.Contains(err.Text, "limit") {
				t.Fatalf("past the limit: %v", err)
			}
		})
	}
}

func (c *client) depth(name string) command.Depth {
	q, _ := c.View().Queue("/", name)
	return q.Depth
}

// settleDown ticks until no work is due, and returns how many entries that took.
func (c *client) settleDown() (entries int) {
	for due, ok := c.NextDeadline(); ok && due <= c.now; due, ok = c.NextDeadline() {
		c.commit(c.Tick())
		entries++
		if entries > 10_000 {
			c.t.Fatal("the pending work never ends")
		}
	}
	return entries
}

func TestAConsumerThatIsNeverWrittenToHoldsOneWindow(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", nil), command.Consume{Queue: "q", Tag: "c", NoAck: true})
	for range command.DeliveryWindow + 100 {
		c.send("", "q", nil)
	}
	if got := len(c.flush()); got != command.DeliveryWindow {
		t.Fatalf("%d deliveries", got)
	}
	c.buffer.Written(1, 30)
	if got := len(c.flush()); got != 30 {
		t.Fatalf("%d more deliveries after 30 were written", got)
	}
}

func TestAConsumerThatNeverAcksStopsAtTheLimit(t *testing.T) {
	limits := command.DefaultLimits()
	limits.UnackedPerChannel = 5
	c := newClient(t, limits)
	c.must(declare("q", nil), command.Consume{Queue: "q", Tag: "c"})
	for range 8 {
		c.send("", "q", nil)
	}
	c.flush()
	if got := c.depth("q"); got.Unacked != 5 || got.Ready != 3 {
		t.Fatalf("%+v", got)
	}
}

func TestMassExpirySpreadsOverEntriesAndKeepsOrder(t *testing.T) {
	const messages = 5000
	c := newClient(t, command.DefaultLimits())
	c.must(declare("dead", nil), declare("q", amqp.Table{}.Append("x-message-ttl", amqp.Int64(10)).
		Append("x-dead-letter-exchange", amqp.String("")).Append("x-dead-letter-routing-key", amqp.String("dead"))))
	for i := range messages {
		c.send("", "q", []byte(strconv.Itoa(i)))
	}
	c.flush()
	c.now += 11
	c.commit(command.ClusterEntry())
	c.restore(c.Snapshot())
	if entries := c.settleDown(); entries < 2 {
		t.Fatalf("the rest took %d entries", entries)
	}
	next := 0
	for queued := range c.View().Browse("/", "dead", 0) {
		if e, err := command.Load(c.replica, &queued.Message, nil); err != nil || string(e.Body) != strconv.Itoa(next) {
			t.Fatalf("dead letter %d is %q, %v", next, e.Body, err)
		}
		next++
	}
	if next != messages {
		t.Fatalf("%d dead letters", next)
	}
}

func TestTwoHundredRetriesKeepTwoDeaths(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	to := func(key string) amqp.Table {
		return amqp.Table{}.Append("x-dead-letter-exchange", amqp.String("")).Append("x-dead-letter-routing-key", amqp.String(key))
	}
	c.must(declare("work", to("wait")), declare("wait", to("work").Append("x-message-ttl", amqp.Int64(5))))
	c.send("", "work", nil)
	for tag := range command.DeliveryTag(200) {
		c.must(command.Get{Queue: "work"})
		c.buffer.Settle(1, command.Settle{Op: command.OpReject, First: tag + 1, Last: tag + 1})
		c.flush()
		c.now += 6
		c.settleDown()
	}
	c.buffer.Add(1, command.Get{Queue: "work"})
	deaths := c.flush()[0].Message.Overlay.Changes().Deaths
	if len(deaths) != 2 || deaths[0].Count != 200 || deaths[1].Count != 200 {
		t.Fatalf("%+v", deaths)
	}
}

func TestPatterns(t *testing.T) {
	for _, test := range []struct{ pattern, matches, misses string }{
		{`^app\.`, "app.jobs", "my.app.jobs"},
		{`jobs`, "app.jobs.1", "job"},
		{`^(?!amq\.).*`, "orders", "amq.direct"},
		{`^(?!(tmp|test)[)-])\w+$`, "tmpfs", "tmp-1"},
		{`^(?!amq\.)(?!tmp).*`, "orders", "tmp.1"},
		{`^(?=.*eu)(?!tmp)`, "orders.eu", "orders.us"},
		{`^app\.(?!dead).*`, "app.jobs.dead", "app.dead"},
		{`^app\.(?!dead).*`, "app.", "jobs"},
		{`^((?!dead|dlq).)*$`, "orders", "orders.dlq.1"},
		{`^(?:(?!dead).)+$`, "orders", ""},
		{`.*(?<!\.dlq)$`, "orders.dlq.1", "orders.dlq"},
		{`^(?!amq\.)[a-z.]+(?<!\.dlq|\.dead)$`, "orders", "orders.dead"},
		{`^[a-z]+(?<!x)$`, "orders", "orders1"},
	} {
		p, err := compilePattern(test.pattern)
		if err != nil || !p.matches(test.matches) || p.matches(test.misses) {
			t.Errorf("%+v: %v", test, err)
		}
	}
	for _, longest := range []string{"^(?!a" + strings.Repeat("|a", maxLookAroundSplits-1) + ")", strings.Repeat("a", maxPatternBytes)} {
		if err := CheckPattern(longest); err != nil {
			t.Errorf("%.20q: %.80s", longest, err.Text)
		}
	}
	for _, refused := range []string{`(`, `(a(?<!b)$`, `(a)\1`, strings.Repeat("a", maxPatternBytes+1)} {
		if CheckPattern(refused) == nil {
			t.Errorf("%.20q was accepted", refused)
		}
	}
}

func TestNamesMustBeUTF8(t *testing.T) {
	for name, refused := range map[string]bool{"zürich": false, "z\xfcrich": true} {
		for _, create := range []command.Command{
			declare(name, nil),
			command.DeclareExchange{Exchange: command.Exchange{Name: name, Type: "direct"}},
			command.PutVHost{VHost: command.VHost{Name: name}},
		} {
			err := newClient(t, command.DefaultLimits()).do(create)
			if (err != nil) != refused || refused && !strings.Contains(err.Text, "not UTF-8") {
				t.Errorf("%T of %q: %v", create, name, err)
			}
		}
	}
}

func TestTimesToLiveEndAtTenYears(t *testing.T) {
	for millis, refused := range map[int64]bool{queue.MaxSpanMillis: false, queue.MaxSpanMillis + 1: true} {
		for _, argument := range []string{"x-message-ttl", "x-expires"} {
			err := newClient(t, command.DefaultLimits()).do(declare("q", amqp.Table{}.Append(argument, amqp.Int64(millis))))
			if (err != nil) != refused {
				t.Errorf("%s of %d: %v", argument, millis, err)
			}
		}
		c := newClient(t, command.DefaultLimits())
		properties := amqp.Properties{Flags: amqp.HasExpiration, Expiration: strconv.AppendInt(nil, millis, 10)}
		c.buffer.Publish(1, 0, &command.Envelope{Properties: properties.Append(nil)})
		if err := c.do(); (err != nil) != refused {
			t.Errorf("expiration of %d: %v", millis, err)
		}
	}
}

func TestAChainOfDeadLettersHasALimit(t *testing.T) {
	for deaths, arrivals := range map[int]int64{maxDeaths: 1, maxDeaths + 1: 0} {
		c := newClient(t, command.DefaultLimits())
		for i := range deaths {
			c.must(declare(strconv.Itoa(i), amqp.Table{}.Append("x-max-length", amqp.Int64(0)).
				Append("x-dead-letter-exchange", amqp.String("")).Append("x-dead-letter-routing-key", amqp.String(strconv.Itoa(i+1)))))
		}
		last := strconv.Itoa(deaths)
		c.must(declare(last, nil))
		c.send("", "0", nil)
		c.flush()
		c.settleDown()
		if got := c.depth(last).Ready; got != arrivals {
			t.Errorf("%d messages arrived after %d deaths", got, deaths)
		}
	}
}
