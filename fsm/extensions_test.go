package fsm

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

// arguments makes a table of names and values in turn.
func arguments(fields ...any) (table amqp.Table) {
	for pair := range slices.Chunk(fields, 2) {
		var value amqp.Value
		switch v := pair[1].(type) {
		case int:
			value = amqp.Int64(int64(v))
		case bool:
			value = amqp.Bool(v)
		case string:
			value = amqp.String(v)
		case amqp.Value:
			value = v
		}
		table = table.Append(fmt.Sprint(pair[0]), value)
	}
	return table
}

func exchangeOf(name, kind string, fields ...any) command.DeclareExchange {
	return command.DeclareExchange{Exchange: command.Exchange{Name: name, Type: kind, Durable: true, Arguments: arguments(fields...)}}
}

func stream(name string, fields ...any) command.DeclareQueue {
	return declare(name, append(arguments("x-queue-type", "stream"), arguments(fields...)...))
}

func (c *client) sendWith(exchange, key, body string, headers ...any) {
	p := amqp.Properties{Flags: amqp.HasHeaders, Headers: arguments(headers...)}
	c.buffer.Publish(1, 0, &command.Envelope{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: p.Append(nil), Body: []byte(body)})
}

func (c *client) queue(name string) command.QueueInfo {
	q, _ := c.View().Queue("/", name)
	return q
}

// wait moves time on, and returns how many ticks fell due.
func (c *client) wait(millis command.Millis) (entries int) {
	end := c.now + millis
	for due, ok := c.NextDeadline(); ok && due <= end; due, ok = c.NextDeadline() {
		c.now = max(c.now, due)
		c.commit(c.Tick())
		entries++
	}
	c.now = end
	return entries
}

func (c *client) bodies(name string) (bodies []string) {
	c.t.Helper()
	for queued := range c.View().Browse("/", name, 0) {
		e, err := command.Load(c.replica, &queued.Message, nil)
		if err != nil {
			c.t.Fatal(err)
		}
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

func numbers(from, to int) (texts []string) {
	for i := from; i < to; i++ {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	hash := string(routing.ConsistentHash)
	transient := stream("new")
	transient.Durable = false
	queueWith := func(fields ...any) command.Command { return declare("new", arguments(fields...)) }
	reader := func(fields ...any) command.Command {
		return command.Consume{Queue: "s", Tag: "c", Arguments: arguments(fields...)}
	}
	set := func(fields ...any) command.Command {
		return command.SetArguments{Queue: "q", Arguments: arguments(fields...)}
	}
	for name, commands := range map[string][]command.Command{
		"x-delayed-type": {
			exchangeOf("x", routing.DelayedType), exchangeOf("x", routing.DelayedType, "x-delayed-type", routing.DelayedType),
			exchangeOf("x", routing.DelayedType, "x-delayed-type", 1), exchangeOf("x", routing.DelayedType, "x-delayed-type", command.RelayType),
			exchangeOf("x", routing.DelayedType, "x-delayed-type", routing.DeduplicatingType),
			exchangeOf("later", routing.DelayedType, "x-delayed-type", "topic"),
		},
		"x-delayed-retry-type":    {queueWith("x-delayed-retry-type", "always"), stream("new", "x-delayed-retry-type", "all")},
		"x-delayed-retry-min":     {queueWith("x-delayed-retry-min", 0), queueWith("x-delayed-retry-min", "5")},
		"x-delayed-retry-max":     {queueWith("x-delayed-retry-min", 5, "x-delayed-retry-max", 4)},
		"x-message-deduplication": {queueWith("x-message-deduplication", "yes"), exchangeOf("x", "direct", "x-message-deduplication", 1)},
		"x-cache-size":            {queueWith("x-cache-size", 0), exchangeOf("x", "direct", "x-cache-size", -1), exchangeOf("x", routing.DeduplicatingType)},
		"x-cache-ttl":             {queueWith("x-cache-ttl", 0), exchangeOf("x", "direct", "x-cache-ttl", "1s")},
		"hash-header":             {exchangeOf("x", hash, "hash-header", 1), exchangeOf("x", hash, "hash-header", "")},
		"hash-property":           {exchangeOf("x", hash, "hash-property", "app_id"), exchangeOf("x", hash, "hash-header", "h", "hash-property", "message_id")},
		"x-max-age": {
			stream("new", "x-max-age", "7"), stream("new", "x-max-age", "0s"), stream("new", "x-max-age", "-1s"), stream("new", "x-max-age", "7d"),
			stream("new", "x-max-age", ""), stream("new", "x-max-age", 7), queueWith("x-max-age", "7D"),
		},
		"x-queue-type":              {transient, set("x-queue-type", "stream")},
		"x-dead-letter-exchange":    {stream("new", "x-dead-letter-exchange", "x")},
		"x-stream-offset":           {reader(offsetName, -1), reader(offsetName, "oldest"), reader(offsetName, true), command.Consume{Queue: "q", Arguments: arguments(offsetName, 0)}},
		"x-stream-filter":           {reader("x-stream-filter", 1), reader("x-stream-filter", amqp.Array()), reader("x-stream-filter", amqp.Array(amqp.String("a"), amqp.Void()))},
		"x-stream-match-unfiltered": {reader("x-stream-match-unfiltered", "true")},
		"x-message-ttl":             {set("x-message-ttl", -1), stream("new", "x-message-ttl", 1)},
		"message-ttl":               {set("message-ttl", 1)},
		"x-single-active-consumer":  {set("x-single-active-consumer", true)},
	} {
		for i, refused := range commands {
			c := newClient(t, command.DefaultLimits())
			c.must(declare("q", nil), stream("s"), exchangeOf("later", routing.DelayedType, "x-delayed-type", "direct"),
				command.Qos{Prefetch: 1}, command.Consume{Queue: "q", Tag: "busy"})
			if err := c.do(refused); err == nil || err.Code != amqp.PreconditionFailed || !strings.Contains(err.Text, "arg '"+name+"'") {
				t.Errorf("case %d of %s: %v", i, name, err)
			}
		}
	}
}

func TestExtensionsAdmitTheirLimitsAndNoMore(t *testing.T) {
	for name, test := range map[string]struct {
		limit int
		use   func(c *client, n int) *amqp.Error
	}{
		"window":        {10_000_000, func(c *client, n int) *amqp.Error { return c.do(declare("q", arguments("x-cache-size", n))) }},
		"window's time": {queue.MaxSpanMillis, func(c *client, n int) *amqp.Error { return c.do(exchangeOf("x", "direct", "x-cache-ttl", n)) }},
		"backoff":       {queue.MaxSpanMillis, func(c *client, n int) *amqp.Error { return c.do(declare("q", arguments("x-delayed-retry-max", n))) }},
		"age":           {10, func(c *client, n int) *amqp.Error { return c.do(stream("s", "x-max-age", fmt.Sprint(n, "Y"))) }},
		"filters": {maxFilterValues, func(c *client, n int) *amqp.Error {
			filters := amqp.Array(slices.Repeat([]amqp.Value{amqp.String("a")}, n)...)
			return c.do(stream("s"), command.Qos{Prefetch: 1}, command.Consume{Queue: "s", Arguments: arguments("x-stream-filter", filters)})
		}},
		"weight": {1_000_000, func(c *client, n int) *amqp.Error {
			return c.do(declare("q", nil), exchangeOf("x", string(routing.ConsistentHash)), command.BindQueue{Source: "x", Destination: "q", RoutingKey: strconv.Itoa(n)})
		}},
		"hash bindings": {routing.MaxHashBindings, func(c *client, n int) *amqp.Error {
			c.must(exchangeOf("x", routing.DelayedType, "x-delayed-type", string(routing.ConsistentHash)))
			for _, name := range numbers(0, n) {
				c.buffer.Add(1, declare(name, nil))
				c.buffer.Add(1, command.BindQueue{Source: "x", Destination: name, RoutingKey: "1"})
			}
			return c.do()
		}},
		"chosen messages": {command.MaxChosenMessages, func(c *client, n int) *amqp.Error {
			c.must(declare("q", nil))
			c.send("", "q", nil)
			return c.do(command.Redrive{Queue: "q", Numbers: slices.Repeat([]uint64{1}, n)})
		}},
		"changed arguments": {maxChangedArguments, func(c *client, n int) *amqp.Error {
			return c.do(declare("q", nil), command.SetArguments{Queue: "q", Remove: numbers(0, n)})
		}},
		"bytes of arguments": {maxArgumentsBytes, func(c *client, n int) *amqp.Error {
			first := arguments("a", "")
			return c.do(declare("q", first), command.SetArguments{Queue: "q", Arguments: arguments("b", strings.Repeat("x", n-2*len(first)))})
		}},
		"former arguments": {maxFormerArguments, func(c *client, n int) *amqp.Error {
			c.must(declare("q", nil))
			for i := range n {
				c.must(command.SetArguments{Queue: "q", Arguments: arguments("x-max-length", i)})
			}
			c.must(declare("q", nil))
			return c.do(declare("q", arguments("x-max-length", 0)))
		}},
		"delays in a transaction": {5, func(c *client, n int) *amqp.Error {
			c.bounds.held = 5
			c.must(exchangeOf("x", routing.DelayedType, "x-delayed-type", "direct"), command.SelectTx{})
			for range n {
				c.sendWith("x", "", "", "x-delay", 1000)
			}
			return c.do(command.Commit{})
		}},
	} {
		if err := test.use(newClient(t, command.DefaultLimits()), test.limit); err != nil {
			t.Errorf("%s at its limit: %v", name, err)
		}
		if err := test.use(newClient(t, command.DefaultLimits()), test.limit+1); err == nil || err.Code != amqp.PreconditionFailed {
			t.Errorf("%s past its limit: %v", name, err)
		}
	}
}

func TestAFullDelayedExchangeNacks(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.bounds.held = 3
	c.must(exchangeOf("x", routing.DelayedType, "x-delayed-type", "direct"), command.SelectConfirms{})
	for range 4 {
		c.sendWith("x", "", "", "x-delay", 1000)
	}
	effects := c.flush()
	if len(effects) != 2 || effects[0].Kind != command.Confirm || effects[0].Tag != 3 || effects[1].Kind != command.Refuse {
		t.Fatalf("%+v", effects)
	}
}

func TestALinkLosesNothingToAFullDelayedExchange(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.bounds.held = 1
	c.must(declare("q", nil), exchangeOf("x", routing.DelayedType, "x-delayed-type", "fanout"), command.BindQueue{Source: "x", Destination: "q"})
	forward := func(number uint64) *amqp.Error {
		c.must(command.CloseChannel{}, command.OpenChannel{Number: 1})
		c.buffer.Add(1, command.ClaimLink{Key: "link"})
		claim := c.flush()[0].Reply.Claim
		c.must(command.SelectConfirms{}, command.ForwardLink{VHost: "/", Key: "link", Claim: claim}, command.NumberNext{Series: "s", Number: number})
		c.sendWith("x", "", fmt.Sprint(number), "x-delay", 10)
		return c.do()
	}
	if err := forward(1); err != nil {
		t.Fatal(err)
	}
	if err := forward(2); err == nil || err.Code != amqp.ResourceError || !strings.Contains(err.Text, "exchange 'x'") {
		t.Errorf("the link is not told to wait: %v", err)
	}
	c.wait(11)
	if err := forward(2); err != nil {
		t.Fatal(err)
	}
	if c.wait(11); !slices.Equal(c.bodies("q"), numbers(1, 3)) {
		t.Fatalf("the queue has %v", c.bodies("q"))
	}
}

func TestADelayedMessageOutlastsAQueueThatRefusesIt(t *testing.T) {
	for name, test := range map[string]struct {
		queue   amqp.Table
		arrives string
	}{
		"reject-publish":                      {arguments("x-overflow", "reject-publish", "x-dead-letter-exchange", "amq.fanout"), "q"},
		"reject-publish-dlx":                  {arguments("x-overflow", "reject-publish-dlx", "x-dead-letter-exchange", "amq.fanout"), "dead"},
		"reject-publish-dlx with no exchange": {arguments("x-overflow", "reject-publish-dlx"), "q"},
	} {
		c := newClient(t, command.DefaultLimits())
		c.must(declare("q", test.queue.Append("x-max-length", amqp.Int64(0))), declare("dead", nil), command.BindQueue{Source: "amq.fanout", Destination: "dead"},
			exchangeOf("x", routing.DelayedType, "x-delayed-type", "fanout"), command.BindQueue{Source: "x", Destination: "q"})
		c.sendWith("x", "", "m", "x-delay", 10)
		c.flush()
		c.wait(20)
		c.must(command.SetArguments{Queue: "q", Remove: []string{"x-max-length"}})
		if c.wait(firstRefusalWait); c.depth(test.arrives).Ready != 1 || c.depth("q").Ready+c.depth("dead").Ready != 1 {
			t.Errorf("%s: q has %v, and dead has %v", name, c.bodies("q"), c.bodies("dead"))
		}
	}
}

func TestADeadLetterThatReachesNoQueueLeavesATrace(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", arguments("x-max-length", 0, "x-dead-letter-exchange", "amq.direct", "x-dead-letter-routing-key", "nowhere",
		"x-dead-letter-strategy", "at-most-once")))
	c.send("", "q", nil)
	c.flush()
	v := c.vhosts.get("/")
	if samples := v.exchanges.get("amq.direct").Unroutable; len(samples) != 1 || samples[0].RoutingKey != "nowhere" || v.Counters[command.DroppedUnroutable] != 1 {
		t.Fatalf("%d counted, with the samples %+v", v.Counters[command.DroppedUnroutable], samples)
	}
}

func TestWhatCountsAsADelay(t *testing.T) {
	for _, test := range []struct {
		value amqp.Value
		want  command.Millis
	}{
		{amqp.Int16(1), 1}, {amqp.Int64(math.MaxUint32), math.MaxUint32}, {amqp.Float64(1.5), 2}, {amqp.String("250"), 250}, {amqp.String("2.5"), 3},
		{amqp.Int64(math.MaxUint32 + 1), 0}, {amqp.Int64(0), 0}, {amqp.Int64(-5), 0}, {amqp.Float64(math.NaN()), 0}, {amqp.Float64(math.Inf(1)), 0},
		{amqp.String("soon"), 0}, {amqp.String("1e999"), 0}, {amqp.Bool(true), 0}, {amqp.Value{}, 0},
	} {
		if got := parseDelay(test.value); got != test.want {
			t.Errorf("%s delays by %d, want %d", test.value, got, test.want)
		}
	}
}

func TestManyDelaysThatEndTogetherSpreadOverEntries(t *testing.T) {
	const messages = 4000
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", nil), exchangeOf("x", routing.DelayedType, "x-delayed-type", "fanout"), command.BindQueue{Source: "x", Destination: "q"})
	for _, body := range numbers(0, messages) {
		c.sendWith("x", "", body, "x-delay", 50)
	}
	c.flush()
	c.restore(c.Snapshot())
	if entries := c.wait(51); entries < 3 || !slices.Equal(c.bodies("q"), numbers(0, messages)) {
		t.Fatalf("%d messages came in %d entries, or out of order", len(c.bodies("q")), entries)
	}
}

func TestALongRedriveShowsProgressAndKeepsOrder(t *testing.T) {
	const messages = 3000
	c := newClient(t, command.DefaultLimits())
	c.must(declare("from", nil), declare("to", nil))
	for _, body := range numbers(0, messages) {
		c.send("", "from", []byte(body))
	}
	c.must(command.Redrive{Queue: "from", To: "to"})
	c.send("", "from", []byte("too late"))
	c.flush()
	for steps := 0; ; steps++ {
		r := c.queue("from").Extensions.Redrive
		if left, moved := c.depth("from").Ready, c.depth("to").Ready; left+moved != messages+1 || r.Moved != uint64(moved) || r.Total != messages {
			t.Fatalf("%d left and %d moved, with %+v", left, moved, r)
		}
		if r.State == command.RedriveDone && steps > 2 {
			break
		}
		c.restore(c.Snapshot())
		if c.wait(1) != 1 {
			t.Fatalf("step %d did not take one entry: %+v", steps, r)
		}
	}
	if !slices.Equal(c.bodies("to"), numbers(0, messages)) {
		t.Fatal("the order changed")
	}
}

type byteCounter int

func (n *byteCounter) Write(p []byte) (int, error) { *n += byteCounter(len(p)); return len(p), nil }

func TestAStreamsStateDoesNotHoldItsMessages(t *testing.T) {
	const messages = 64 << 10
	c := newClient(t, command.DefaultLimits())
	c.must(stream("s"))
	for i := range messages {
		c.send("", "nowhere", make([]byte, storeGapBytes)) // so that no page has spans
		if c.send("", "s", []byte(strconv.Itoa(i))); i%1024 == 1023 {
			c.flush()
			c.wait(1)
		}
	}
	var size byteCounter
	if err := c.Snapshot().Encode(&size); err != nil || size > messages/4 {
		t.Fatalf("the state takes %d bytes for %d messages: %v", size, messages, err)
	}
	c.restore(c.Snapshot())
	if !slices.Equal(c.bodies("s"), numbers(0, messages)) {
		t.Fatal("the stream reads back differently")
	}

	snapshot := c.Snapshot()
	clear(c.live)
	for range snapshot.Live() {
		continue
	}
	if snapshot.Err() == nil {
		t.Fatal("a live set without the unreadable pages' messages passed for whole")
	}
}

func TestAFilterThatSkipsMuchSpreadsOverEntries(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(stream("s"))
	for range 3 * workPerEntry {
		c.send("", "s", nil)
	}
	c.sendWith("", "s", "", "x-stream-filter-value", "rare")
	c.must(command.Qos{Prefetch: 1})
	c.wait(1)
	c.must(command.Consume{Queue: "s", Tag: "c", Arguments: arguments(offsetName, "first", "x-stream-filter", "rare")})
	if entries := c.wait(1); entries < 2 || c.depth("s").Unacked != 1 {
		t.Fatalf("%+v after %d entries", c.depth("s"), entries)
	}
}

func TestDeletingAVHostEndsItsDelays(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(exchangeOf("x", routing.DelayedType, "x-delayed-type", "direct"))
	c.sendWith("x", "", "", "x-delay", 1000)
	if c.flush(); c.View().Cluster().Extensions.Held != 1 {
		t.Fatal("nothing is held")
	}
	_ = c.do(command.DeleteVHost{Name: "/"}) // which closes the connection
	if _, pending := c.NextDeadline(); pending || c.View().Cluster().Extensions.Held != 0 {
		t.Fatal("the delay outlived its vhost")
	}
}
