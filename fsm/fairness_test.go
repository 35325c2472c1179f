package fsm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const (
	tenantQueues = 4000

	// mostWork is the bound on an entry, with one step and one fan-out to all the tenant's queues.
	mostWork = 56<<10 + 4*tenantQueues
)

// tenants has a heavy client on one node, and a quiet one in another vhost on a second.
type tenants struct {
	*client
	random      *rand.Rand
	second      *replica // is restored now and then, and must agree
	quiet       command.EpochID
	connections command.ConnectionID
	confirmed   bool
}

func newTenants(t *testing.T, seed uint64) *tenants {
	w := &tenants{client: &client{replica: newReplica(t)}, second: newReplica(t), random: rand.New(rand.NewPCG(seed, 0))}
	w.leader = newLeader(w.applyToBoth)
	w.epoch, w.quiet = w.openEpoch("a", 0, command.DefaultLimits()), w.openEpoch("b", 0, command.DefaultLimits())
	var b command.Buffer
	for _, c := range []command.Command{
		command.PutVHost{VHost: command.VHost{Name: "quiet"}, Creator: "guest"},
		command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "quiet"}},
		command.OpenChannel{}, command.SelectConfirms{}, declare("q", nil),
	} {
		b.Add(1, c)
	}
	w.commit(w.batch(w.quiet, 1, &b))
	return w
}

func (w *tenants) applyToBoth(index, term uint64, entry []byte) []command.Effect {
	effects := w.replica.apply(index, term, entry)
	w.second.apply(index, term, entry)
	if w.spent() > mostWork {
		w.t.Fatalf("entry %d did %d units of work, and the bound is %d", index, w.spent(), mostWork)
	}
	if w.spent() != w.second.spent() {
		w.t.Fatalf("entry %d did %d units of work on one replica, and %d on another", index, w.spent(), w.second.spent())
	}
	for _, e := range effects {
		w.confirmed = w.confirmed || e.Epoch == w.quiet && e.Kind == command.Confirm
		if e.Reply != nil && e.Reply.Err != nil {
			w.t.Fatal(e.Reply.Err)
		}
	}
	return effects
}

// connect starts another connection of the heavy client.
func (w *tenants) connect() {
	w.connections++
	w.add(command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/"}}, command.OpenChannel{})
}

func (w *tenants) add(commands ...command.Command) {
	for _, c := range commands {
		w.buffer.AddNoWait(1, c)
	}
}

// finish commits the heavy client's commands as one entry, and has the quiet one publish until all is done.
func (w *tenants) finish() {
	w.commit(w.batch(w.epoch, w.connections, &w.buffer))
	w.buffer.Reset()
	restoreIn := w.random.IntN(8)
	for due, pending := w.NextDeadline(); pending && due <= w.now; due, pending = w.NextDeadline() {
		var b command.Buffer
		b.Publish(1, 0, &command.Envelope{RoutingKey: []byte("q"), Properties: []byte{0, 0}})
		w.confirmed = false
		w.commit(w.batch(w.quiet, 1, &b))
		if !w.confirmed {
			w.t.Fatal("the quiet client had to wait")
		}
		w.commit(w.Tick())
		restoreIn--
		if restoreIn == 0 {
			w.agree()
		}
	}
}

func (w *tenants) agree() {
	checkInvariants(w.t, w.Machine)
	s := checkedSnapshot(w.t, w.Machine)
	if s.Hash() != w.second.Snapshot().Hash() {
		w.t.Fatalf("replicas differ at index %d", w.index)
	}
	w.second.restore(s)
}

func (w *tenants) declareWide() {
	w.add(exchangeOf("wide", "fanout"))
	for i := range tenantQueues {
		w.add(declare(fmt.Sprint("q", i), nil), command.BindQueue{Source: "wide", Destination: fmt.Sprint("q", i)})
	}
	w.finish()
}

// holdUnacked leaves the latest connection with so many deliveries of the queue "deep".
func (w *tenants) holdUnacked(count int) {
	w.add(declare("deep", nil), command.Consume{Queue: "deep", Tag: "c"})
	for i := range count {
		w.send("", "deep", []byte(strconv.Itoa(i)))
		if i%1000 == 0 {
			w.buffer.Written(1, command.DeliveryTag(i))
		}
	}
	w.finish()
}

func (w *tenants) requireAllBack(count int) {
	w.finish()
	bodies := w.bodies("deep")
	if len(bodies) != count || !slices.IsSortedFunc(bodies, func(a, b string) int { return must(strconv.Atoi(a)) - must(strconv.Atoi(b)) }) {
		w.t.Fatalf("%d of %d came back, or not in order", len(bodies), count)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *tenants) require(what string, got, want int) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%d %s, not %d", got, what, want)
	}
}

func TestNoEntryExceedsItsBoundOfWork(t *testing.T) {
	const deep = 30_000
	manyBindings := func(w *tenants) {
		w.add(exchangeOf("x", "topic"), declare("one", nil))
		for i := range 10_000 {
			w.add(command.BindQueue{Source: "x", Destination: "one", RoutingKey: fmt.Sprint("a.", i)})
		}
		w.finish()
	}
	for name, act := range map[string]func(w *tenants){
		"a burst to a wide fanout": func(w *tenants) {
			w.declareWide()
			for range 40 {
				w.send("wide", "", nil)
			}
			w.finish()
			w.require("messages", int(w.depth("q7").Ready), 40)
		},
		"a policy among many": func(w *tenants) {
			for i := range 50 {
				w.add(command.PutPolicy{VHost: "/", Name: fmt.Sprint(i), Pattern: "^other", ApplyTo: "all", Definition: arguments("max-length", 9)})
			}
			w.declareWide()
			w.send("wide", "", nil)
			w.add(command.PutPolicy{VHost: "/", Name: "all", Pattern: "^q", ApplyTo: "all", Definition: arguments("max-length", 0)})
			w.add(command.DeletePolicy{VHost: "/", Name: "all"})
			w.send("wide", "", nil)
			w.finish()
			w.require("dropped", int(w.state.Drops[command.DropMaxLength]), tenantQueues)
			w.require("messages", int(w.depth("q999").Ready), 1)
		},
		"the deletion of an exchange with many bindings": func(w *tenants) {
			manyBindings(w)
			w.add(command.DeleteExchange{Name: "x"}, exchangeOf("x", "topic"), command.BindQueue{Source: "x", Destination: "one", RoutingKey: "a.9999"})
			w.send("x", "a.9998", nil)
			w.send("x", "a.9999", nil)
			w.finish()
			w.require("bindings", len(slices.Collect(w.View().Bindings("/", command.BindingInfo{}))), 1)
			w.require("messages", int(w.depth("one").Ready), 1)
		},
		"the deletion of a queue with many bindings": func(w *tenants) {
			manyBindings(w)
			w.add(command.DeleteQueue{Name: "one"}, declare("one", nil))
			w.send("x", "a.9999", nil)
			w.finish()
			w.require("unroutable", int(w.state.Drops[command.DropUnroutable]), 1)
		},
		"the deletion of a vhost with many queues": func(w *tenants) {
			w.declareWide()
			w.send("wide", "", nil)
			w.add(command.CloseConnection{})
			w.finish()
			w.connections++ // an administrator, who is in no vhost
			w.buffer.Add(0, command.DeleteVHost{Name: "/"})
			w.buffer.Add(0, command.PutVHost{VHost: command.VHost{Name: "/"}})
			began := w.index
			w.finish()
			if w.index-began < 10 {
				w.t.Fatalf("it took %d entries", w.index-began)
			}
			w.require("queues", w.totals.queues, 1)
			w.require("bindings", w.totals.bindings, 0)
			w.require("exchanges", w.totals.exchanges, 2*len(predeclared))
			records := w.View().Audit(0)
			deletion := slices.IndexFunc(records, func(r command.AuditRecord) bool { return r.Action == "vhost.delete" })
			w.require("messages on record", int(records[deletion].Messages), tenantQueues)
		},
		"the deletion of a vhost with many MQTT sessions": func(w *tenants) {
			w.addDevices(3000)
			w.epoch = w.openEpoch("a", w.epoch, command.DefaultLimits())
			w.finish()
			w.connections++
			w.buffer.Add(0, command.DeleteVHost{Name: "/"})
			w.finish()
			w.require("vhosts", w.vhosts.len(), 1)
			w.require("timers", w.timers.byDue.Len(), 0)
		},
		"a close with many unacked": func(w *tenants) {
			w.holdUnacked(deep)
			w.add(command.CloseConnection{})
			w.requireAllBack(deep)
		},
		"a nack of many, and a range of them": func(w *tenants) {
			w.holdUnacked(deep)
			w.add(command.Cancel{Tag: "c"})
			w.buffer.Settle(1, command.Settle{Op: command.OpNack, Flags: command.Requeue, First: deep/2 + 1, Last: deep})
			w.buffer.Settle(1, command.Settle{Op: command.OpNack, Flags: command.Requeue | command.Multiple, First: deep / 2, Last: deep / 2})
			w.requireAllBack(deep)
		},
		"a get behind many that have expired": func(w *tenants) {
			w.add(declare("deep", arguments("x-message-ttl", 10)))
			for range 4 * deep {
				w.send("", "deep", nil)
			}
			w.finish()
			w.now += 20
			w.add(command.Get{Queue: "deep"})
			w.requireAllBack(0)
		},
		"the death of a node with many subscribers": func(w *tenants) {
			w.holdUnacked(deep)
			for i := range 2000 {
				if i%500 == 0 {
					w.finish()
					w.connect()
				}
				name := fmt.Sprint("own", i)
				w.add(command.DeclareQueue{Queue: command.Queue{Name: name, Exclusive: true}}, command.Consume{Queue: name, Tag: name})
			}
			w.finish()
			w.epoch = w.openEpoch("a", w.epoch, command.DefaultLimits())
			w.agree()
			w.connect()
			w.add(command.DeclareQueue{Queue: command.Queue{Name: "own1999", Exclusive: true}}) // the old one is in nobody's way
			w.requireAllBack(deep)
			w.require("queues", w.totals.queues, 3)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newTenants(t, uint64(len(name)))
			w.connect()
			act(w)
			w.agree()
		})
	}
}

func TestDeferredCommandsTakeTurnsByVHostAndThenByConnection(t *testing.T) {
	w := newTenants(t, 1)
	w.connect()
	w.declareWide()
	for range 20 {
		w.connect()
		for range 30 {
			w.send("wide", "", nil)
		}
		w.commit(w.batch(w.epoch, w.connections, &w.buffer))
		w.buffer.Reset()
	}
	var b command.Buffer
	for range 20_000 {
		b.Publish(1, 0, &command.Envelope{RoutingKey: []byte("q"), Properties: []byte{0, 0}})
	}
	w.commit(w.batch(w.quiet, 1, &b))
	for len(w.open[w.quiet].backlogs) > 0 {
		w.commit(w.Tick())
	}
	w.require("of the heavy connections still wait", len(w.open[w.epoch].backlogs), 20)
}

func TestAVHostsTimersNeitherWaitForAnothersNorRunInItsEntries(t *testing.T) {
	w := newTenants(t, 1)
	w.connect()
	for i := range tenantQueues {
		w.add(declare(fmt.Sprint("q", i), arguments("x-message-ttl", 10)), command.BindQueue{Source: "amq.fanout", Destination: fmt.Sprint("q", i)})
	}
	for range 50 {
		w.send("amq.fanout", "", nil)
	}
	w.finish()
	w.now += 20
	heavy, quiet := w.vhosts.get("/"), w.vhosts.get("quiet")
	var b command.Buffer
	b.Add(1, declare("mortal", arguments("x-message-ttl", 10)))
	b.Publish(1, 0, &command.Envelope{RoutingKey: []byte("mortal"), Properties: []byte{0, 0}})
	w.commit(w.batch(w.quiet, 1, &b))
	w.require("of the heavy client's messages expired in the quiet one's entry", int(heavy.Drops[command.DropExpired]), 0)
	w.now += 20
	w.commit(w.Tick())
	w.require("of the quiet client's messages expired", int(quiet.Drops[command.DropExpired]), 1)
	if !w.Contended() || heavy.Drops[command.DropExpired] > 25*tenantQueues {
		t.Fatalf("contended: %t, with %d expired", w.Contended(), heavy.Drops[command.DropExpired])
	}
}

func (c *client) setMemoryAlarm(raised bool) {
	c.commit(command.ClusterEntry(command.SetAlarm{Epoch: c.epoch, Resource: command.Memory, Raised: raised}))
}

func TestWhatTakesMemoryWaitsWhileItIsShort(t *testing.T) {
	c := newClient(t, command.DefaultLimits())
	c.must(exchangeOf("wide", "fanout"), exchangeOf("later", "x-delayed-message", "x-delayed-type", "fanout"),
		command.BindExchange{Source: "later", Destination: "wide"}, declare("mortal", arguments("x-message-ttl", 10, "x-dead-letter-exchange", "wide")))
	for i := range 2 * publishCopiesWhileShort {
		c.must(declare(fmt.Sprint("q", i), nil), command.BindQueue{Source: "wide", Destination: fmt.Sprint("q", i)})
	}
	c.buffer.Add(2, command.OpenChannel{Number: 2})
	c.setMemoryAlarm(true)
	for range 100 {
		c.send("", "mortal", nil)
		c.sendWith("later", "", "m", "x-delay", 10)
	}
	for range 100 {
		c.send("wide", "", nil)
	}
	c.buffer.Add(2, command.PurgeQueue{Name: "q0"})
	c.flush()
	c.wait(3000)
	c.restore(c.Snapshot())
	if purged, other := c.depth("q0").Ready, c.depth("q1").Ready; purged != 0 || other != backedUpMessages {
		t.Fatalf("during the alarm, the purged queue has %d and another %d", purged, other)
	}
	c.setMemoryAlarm(false)
	c.wait(3000)
	if got := c.depth("q1").Ready; got != 300 {
		t.Fatalf("after the alarm, a queue has %d", got)
	}
}

func TestACloseNeverDropsAWaitingPublishInSilence(t *testing.T) {
	for _, holdsADelivery := range []bool{false, true} {
		c := newClient(t, command.DefaultLimits())
		for i := range 2 * publishCopiesWhileShort {
			c.must(declare(fmt.Sprint("q", i), nil), command.BindQueue{Source: "amq.fanout", Destination: fmt.Sprint("q", i)})
		}
		c.setMemoryAlarm(true)
		c.send("amq.fanout", "", nil)
		if holdsADelivery {
			c.must(command.Get{Queue: "q0"})
		}
		for range 99 {
			c.send("amq.fanout", "", nil)
		}
		err := c.do(command.CloseChannel{})
		unacked := c.depth("q0").Unacked
		c.setMemoryAlarm(false)
		c.wait(3000)
		switch arrived := c.depth("q1").Ready; {
		case holdsADelivery && (err == nil || err.Code != amqp.ResourceError || unacked != 0):
			t.Errorf("a close that frees memory left %d unacked, and the client was told %v", unacked, err)
		case !holdsADelivery && (err != nil || arrived != 100):
			t.Errorf("%d of 100 arrived, and the client was told %v", arrived, err)
		}
	}
}

func TestOnlyWhatIsNewIsRefusedWhileMemoryIsShort(t *testing.T) {
	bind := command.BindQueue{Source: "amq.direct", Destination: "q"}
	for _, test := range []struct {
		command command.Command
		refused bool
	}{
		{declare("q", nil), false}, {bind, false}, {command.DeleteQueue{Name: "q"}, false}, {command.Consume{Queue: "q"}, false},
		{declare("new", nil), true}, {exchangeOf("new", "fanout"), true}, {command.BindQueue{Source: "amq.topic", Destination: "q"}, true},
	} {
		c := newClient(t, command.DefaultLimits())
		c.must(declare("q", nil), bind)
		c.setMemoryAlarm(true)
		if err := c.do(test.command); (err != nil) != test.refused || err != nil && err.Code != amqp.ResourceError {
			t.Errorf("%+v: %v", test.command, err)
		}
	}
}

func TestDeliveriesWaitWhileMemoryIsShort(t *testing.T) {
	const sent = unackedWhileShort + 500
	c := newClient(t, command.DefaultLimits())
	c.must(declare("q", nil), command.Consume{Queue: "q"})
	c.setMemoryAlarm(true)
	for i := range sent {
		c.send("", "q", nil)
		c.buffer.Written(1, command.DeliveryTag(i))
	}
	c.flush()
	c.wait(1)
	if got := c.depth("q").Unacked; got != unackedWhileShort {
		t.Fatalf("%d are unacked during the alarm", got)
	}
	c.setMemoryAlarm(false)
	if got := c.depth("q").Unacked; got != sent {
		t.Fatalf("%d are unacked after it", got)
	}
}

func TestALongQueueIsPagedOutAndComesBackInOrder(t *testing.T) {
	const count = 60_000
	w := newTenants(t, 1)
	w.bounds.pagesPerTick, w.second.bounds.pagesPerTick = 1, 1
	w.connect()
	w.add(declare("deep", nil))
	for i := range count {
		w.send("", "deep", []byte(strconv.Itoa(i)))
	}
	w.finish()
	w.agree()
	var size byteCounter
	if err := w.Snapshot().Encode(&size); err != nil || size > 3*count {
		t.Fatalf("the state has %d bytes: %v", size, err)
	}
	w.requireAllBack(count)
	w.add(command.Consume{Queue: "deep", NoAck: true})
	for i := range count / 1000 {
		w.buffer.Written(1, command.DeliveryTag(i*1000))
	}
	w.requireAllBack(0)
	w.agree()
}
