package fsm

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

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
