package fsm

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

var seeds = flag.Int("seeds", 12, "how many random logs to simulate")

// world feeds one random log to two replicas, and keeps restoring the second
// from snapshots of the first. It also follows every message of the queue
// "kept", which has no limits and is never deleted, and those of its promises.
type world struct {
	t             testing.TB
	pick          func(n int) int
	first, second *replica
	leader        *leader
	epochs        [2]command.EpochID
	channels      [6]*simulatedChannel
	connections   command.ConnectionID
	lastEntry     []byte
	held          *Snapshot
	heldHash      [32]byte

	messages  int
	confirmed map[string]bool
	delivered map[string]bool
	promises
}

type simulatedChannel struct {
	epoch      command.EpochID
	connection command.ConnectionID
	failed     bool
	confirms   bool
	lastTag    command.DeliveryTag
	unacked    []command.DeliveryTag
	published  []string // by confirm number; empty for other queues
}

func newWorld(t testing.TB, pick func(n int) int) *world {
	version := uint32(1 + pick(command.MachineVersion))
	w := &world{t: t, pick: pick, first: newReplica(t), second: newReplica(t), confirmed: map[string]bool{}, delivered: map[string]bool{}}
	w.first.bounds = bounds{held: 1000, pageRecords: 4, pagesPerTick: 2, redriveStep: 3, work: defaultWorkBounds}
	if w.chance(2) {
		w.first.bounds.work = workBounds{shared: 120, quiet: 10, entry: 200, step: 8, turn: 30}
	}
	w.second.bounds = w.first.bounds
	w.leader = newLeaderAt(version, w.apply)
	for node := range w.epochs {
		w.restartNode(node)
	}
	w.submit(w.open(0), w.declareFixtures)
	w.outwait()
	return w
}

func (w *world) apply(index, term uint64, entry []byte) []command.Effect {
	effects := w.first.apply(index, term, entry)
	if others := w.second.apply(index, term, entry); !reflect.DeepEqual(effects, others) {
		w.t.Fatalf("entry %d: replicas differ in their effects:\n%+v\n%+v", index, effects, others)
	}
	for _, effect := range effects {
		w.observe(effect)
	}
	return effects
}

func (w *world) body(e command.Effect) string {
	envelope, err := command.Load(w.second, &e.Message, e.Headers)
	if err != nil {
		w.t.Fatal(err)
	}
	return string(envelope.Body)
}

func (w *world) observe(e command.Effect) {
	if e.Message.Extent.Index != 0 {
		if body := w.body(e); e.Kind != command.Return {
			w.delivered[body] = true
			w.checkPromises(e, body)
		}
	}
	i := slices.IndexFunc(w.channels[:], func(ch *simulatedChannel) bool { return ch != nil && ch.connection == e.Connection })
	if i < 0 {
		return
	}
	switch ch := w.channels[i]; e.Kind {
	case command.Deliver, command.GetOk:
		ch.lastTag++
		if ch.lastTag != command.DeliveryTag(e.Tag) {
			w.t.Fatalf("delivery tag %d, want %d", e.Tag, ch.lastTag)
		}
		if !e.NoAck {
			ch.unacked = append(ch.unacked, ch.lastTag)
		}
	case command.Confirm:
		for _, published := range ch.published[:e.Tag] {
			w.confirmed[published] = true
		}
	case command.ChannelFailed, command.ConnectionFailed:
		ch.failed = true
	}
}

func (w *world) restartNode(node int) {
	old := w.epochs[node]
	w.epochs[node] = w.leader.openEpoch(command.NodeID(strconv.Itoa(node)), old, command.DefaultLimits())
	for i, ch := range w.channels {
		if ch != nil && ch.epoch == old {
			w.channels[i] = nil
		}
	}
}

func (w *world) submit(ch *simulatedChannel, fill func(*command.Buffer)) {
	var b command.Buffer
	fill(&b)
	w.lastEntry = w.leader.batch(ch.epoch, ch.connection, &b)
	w.leader.commit(w.lastEntry)
}

func (w *world) open(slot int) *simulatedChannel {
	w.connections++
	ch := &simulatedChannel{epoch: w.epochs[slot%2], connection: w.connections, confirms: w.pick(4) > 0}
	w.channels[slot] = ch
	w.submit(ch, func(b *command.Buffer) {
		b.Add(0, command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/"}, LiveQos: w.chance(4)})
		b.Add(1, command.OpenChannel{Number: 1})
		if ch.confirms {
			b.Add(1, command.SelectConfirms{})
		} else {
			b.Add(1, command.SelectTx{})
		}
	})
	return ch
}

func (w *world) close(slot int) {
	ch := w.channels[slot]
	w.channels[slot] = nil
	w.submit(ch, func(b *command.Buffer) {
		b.Add(1, command.CloseChannel{Written: command.DeliveryTag(w.pick(int(ch.lastTag) + 1))})
		b.Add(0, command.CloseConnection{})
	})
}

func (w *world) chance(oneIn int) bool { return w.pick(oneIn) == 0 }

func oneOf[T any](w *world, choices ...T) T { return choices[w.pick(len(choices))] }

func (w *world) step() {
	slot := w.pick(len(w.channels))
	switch ch, roll := w.channels[slot], w.pick(200); {
	case ch == nil:
		w.open(slot)
	case ch.failed || roll < 2:
		w.close(slot)
	case roll < 3:
		w.restartNode(slot % 2)
	case roll < 4:
		w.leader.term++
		if w.chance(3) {
			w.upgrade()
		}
	case roll < 5:
		w.leader.commit(command.ClusterEntry(command.SetAlarm{Epoch: w.epochs[0], Resource: command.Memory, Raised: w.chance(4)}))
	case roll < 8:
		w.leader.commit(slices.Clone(w.lastEntry)) // a resend, which must change nothing
	case roll < 20:
		w.leader.now += command.Millis(w.pick(40))
		w.tick()
	case roll < 26:
		w.snapshot()
	default:
		w.submit(ch, func(b *command.Buffer) {
			for range 1 + w.pick(4) {
				w.act(ch, b)
			}
		})
	}
	checkInvariants(w.t, w.first.Machine)
}

func (w *world) upgrade() {
	w.leader.commit(command.ClusterEntry(command.RaiseVersion{MachineVersion: command.MachineVersion}))
}

func (w *world) snapshot() {
	if w.held != nil && w.held.Hash() != w.heldHash {
		w.t.Fatal("a snapshot changed after it was taken")
	}
	w.held = checkedSnapshot(w.t, w.first.Machine)
	w.heldHash = w.held.Hash()
	if w.heldHash != w.second.Snapshot().Hash() {
		w.t.Fatalf("replicas differ at index %d", w.leader.index)
	}
	w.second.restore(w.held)
}

func (w *world) queueName() string { return "q" + strconv.Itoa(w.pick(5)) }

func (w *world) exchangeName() string { return "x" + strconv.Itoa(w.pick(3)) }

func (w *world) key() string { return oneOf(w, "a.b", "a.*", "#", "2", w.queueName()) }

func (w *world) anyQueue() string {
	if name := w.queueName(); w.first.vhosts.get("/").queue(name) != nil && !w.chance(4) {
		return name
	}
	return "kept"
}

func (w *world) act(ch *simulatedChannel, b *command.Buffer) {
	switch roll := w.pick(100); {
	case roll < 35:
		w.publish(ch, b)
	case roll < 60 && len(ch.unacked) > 0:
		w.settle(ch, b)
	case roll < 64:
		b.Written(1, ch.lastTag)
	case roll < 70 && !ch.confirms:
		b.Add(1, oneOf[command.Command](w, command.Commit{}, command.Commit{}, command.Rollback{}))
	case roll < 82:
		b.Add(1, w.consumption(ch))
	case roll < 85 && w.first.has(amqp10Messages):
		w.useCredit(ch, b)
	case roll < 87:
		w.useExtension(b)
	default:
		b.Add(1, w.topology())
	}
}

func (w *world) publish(ch *simulatedChannel, b *command.Buffer) {
	p := amqp.Properties{Flags: amqp.HasPriority | amqp.HasHeaders, Priority: uint8(w.pick(4))}
	w.messages++
	body, followed := strconv.Itoa(w.messages), ""
	e := command.Envelope{Body: []byte(body)}
	if w.chance(2) {
		followed = body
		w.addressFollowed(body, &e, &p)
	} else {
		e.RoutingKey = []byte(w.key())
		if name := w.exchangeName(); w.first.vhosts.get("/").exchanges.get(name) != nil && w.chance(2) {
			e.Exchange = []byte(name)
		}
		if w.chance(4) {
			p.Flags, p.Expiration = p.Flags|amqp.HasExpiration, []byte(strconv.Itoa(w.pick(60)))
		}
		p.Headers = w.table(map[string]amqp.Value{"CC": amqp.Array(amqp.String(w.key())), "BCC": amqp.Array(amqp.String(w.key()))})
		p.Headers = append(p.Headers, w.extensionHeaders()...)
	}
	if w.chance(8) {
		b.Stage(1, e.Body[:1])
		e.Body = e.Body[1:]
	}
	e.Properties = p.Append(nil)
	ch.published = append(ch.published, followed)
	b.Publish(1, command.PublishFlags(w.pick(2)), &e)
}

func (w *world) settle(ch *simulatedChannel, b *command.Buffer) {
	i := w.pick(len(ch.unacked))
	s := command.Settle{
		Op: oneOf(w, command.OpAck, command.OpNack, command.OpReject), Flags: oneOf(w, 0, command.Requeue),
		First: ch.unacked[i], Last: ch.unacked[i],
	}
	first := i
	if w.chance(3) {
		s.Flags, first = s.Flags|command.Multiple, 0
	}
	ch.unacked = slices.Delete(ch.unacked, first, i+1)
	b.Settle(1, s)
}

func (w *world) consumption(ch *simulatedChannel) command.Command {
	switch roll := w.pick(20); {
	case roll < 6:
		return command.Consume{
			Queue: w.anyQueue(), Tag: strconv.Itoa(w.pick(40)), NoAck: w.chance(5),
			Arguments: w.table(map[string]amqp.Value{"x-priority": amqp.Int64(int64(w.pick(3)))}),
		}
	case roll < 10:
		if running := w.first.View().Consumers(command.ConnectionRef{Epoch: ch.epoch, Connection: ch.connection}); len(running) > 0 {
			return command.Cancel{Tag: oneOf(w, running...).Tag}
		}
		return command.Consume{Queue: command.ReplyTo, Tag: "reply", NoAck: true, ReplyToken: fmt.Sprint(ch.connection)}
	case roll < 14:
		return command.Get{Queue: w.anyQueue(), NoAck: w.chance(3)}
	case roll < 18:
		return command.Qos{Prefetch: uint16(w.pick(4)), Global: w.chance(3)}
	case roll < 19:
		return command.Flow{Active: !w.chance(3)}
	default:
		ch.unacked = nil
		return command.Recover{Written: ch.lastTag}
	}
}

// table takes about a third of the fields.
func (w *world) table(fields map[string]amqp.Value) (table amqp.Table) {
	var names []string
	for name := range fields {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		if w.chance(3) {
			table = table.Append(name, fields[name])
		}
	}
	return table
}

func (w *world) queueSettings(prefix string) amqp.Table {
	number := func(from, span int) amqp.Value { return amqp.Int64(int64(from + w.pick(span))) }
	table := w.table(map[string]amqp.Value{
		prefix + "message-ttl": number(0, 80), prefix + "expires": number(50, 200), prefix + "max-length": number(0, 6),
		prefix + "max-length-bytes": number(0, 30), prefix + "delivery-limit": number(0, 3), prefix + "consumer-timeout": number(20, 200),
		prefix + "overflow":             amqp.String(oneOf(w, "drop-head", "reject-publish", "reject-publish-dlx")),
		prefix + "dead-letter-strategy": amqp.String(oneOf(w, "at-least-once", "at-most-once")),
	})
	table = append(table, w.windowSettings(prefix)...)
	if w.chance(3) {
		table = append(table, w.retrySettings(prefix)...)
	}
	if !w.chance(3) {
		table = table.Append(prefix+"dead-letter-exchange", amqp.String(oneOf(w, "", w.exchangeName())))
		table = append(table, w.table(map[string]amqp.Value{prefix + "dead-letter-routing-key": amqp.String(w.key())})...)
	}
	return table
}

func (w *world) topology() command.Command {
	v, queue, exchange := w.first.vhosts.get("/"), w.queueName(), w.exchangeName()
	binding := command.Binding{Source: exchange, Destination: queue, RoutingKey: w.key()}
	switch roll := w.pick(20); {
	case v.queue(queue) == nil && w.chance(6):
		return declare(queue, w.streamArguments())
	case v.queue(queue) == nil:
		arguments := append(w.queueSettings("x-"), w.table(map[string]amqp.Value{
			"x-max-priority": amqp.Int64(2), "x-single-active-consumer": amqp.Bool(true), "x-queue-type": amqp.String("quorum"),
		})...)
		return command.DeclareQueue{Queue: command.Queue{Name: queue, Durable: true, Exclusive: w.chance(10), AutoDelete: w.chance(6), Arguments: arguments}}
	case v.exchanges.get(exchange) == nil:
		kind, arguments := w.exchangeType()
		return command.DeclareExchange{Exchange: command.Exchange{
			Name: exchange, Type: kind, AutoDelete: w.chance(3),
			Arguments: append(arguments, w.table(map[string]amqp.Value{"alternate-exchange": amqp.String(w.exchangeName())})...),
		}}
	case roll < 8:
		return command.BindQueue(binding)
	case roll < 11:
		return command.UnbindQueue(binding)
	case roll < 13:
		binding.Destination = w.exchangeName()
		return oneOf[command.Command](w, command.BindExchange(binding), command.UnbindExchange(binding))
	case roll < 15:
		return command.PutPolicy{VHost: "/", Name: w.key(), Pattern: queue, ApplyTo: "all", Priority: int64(w.pick(2)), Definition: w.queueSettings("")}
	default:
		return oneOf[command.Command](w, command.DeletePolicy{VHost: "/", Name: w.key()}, command.DeleteQueue{Name: queue},
			command.DeleteExchange{Name: exchange}, command.PurgeQueue{Name: queue},
			command.SetLimit{Name: "/", Quota: oneOf(w, command.MaxStoredBytes, command.MaxPublishRate), Value: int64(oneOf(w, -1, -1, 200))})
	}
}

// finish checks that each confirmed message was delivered or is still there, in order.
func (w *world) finish() {
	w.upgrade()
	w.snapshot()
	for node := range w.epochs {
		w.restartNode(node)
	}
	w.submit(w.open(0), bindGrave)
	w.outwait()
	w.leader.commit(command.ClusterEntry(command.ColdStart{Seen: w.leader.index}))
	w.outwait()
	w.collect()
	for body := range w.confirmed {
		if body != "" && !w.delivered[body] {
			w.t.Fatalf("confirmed message %s is lost", body)
		}
	}
}

func TestReplicasAgreeAndLoseNothing(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, rand.New(rand.NewPCG(seed, 0)).IntN)
			w.first.checksEachEntry = seed%4 == 0
			for range 2000 {
				w.step()
			}
			w.finish()
			if len(w.confirmed) < 50 {
				t.Fatalf("only %d messages were confirmed", len(w.confirmed))
			}
			if used := w.first.state.Extensions; min(used.Delayed, used.Retried, used.Deduplicated, used.Redriven) == 0 || len(w.readers) == 0 {
				t.Fatalf("a feature went unused: %+v, and %d readers", used, len(w.readers))
			}
		})
	}
}

// FuzzMachine lets the fuzzer make the simulator's choices.
func FuzzMachine(f *testing.F) {
	for seed := range byte(4) {
		choices := make([]byte, 1500)
		_, _ = rand.NewChaCha8([32]byte{seed}).Read(choices)
		f.Add(choices)
	}
	f.Fuzz(func(t *testing.T, choices []byte) {
		w := newWorld(t, func(n int) (choice int) {
			if len(choices) > 0 {
				choice, choices = int(choices[0])%n, choices[1:]
			}
			return choice
		})
		for len(choices) > 0 {
			w.step()
		}
		w.finish()
	})
}

// FuzzEntry gives a busy machine arbitrary commands. It may refuse them, but not panic.
func FuzzEntry(f *testing.F) {
	w := newWorld(f, rand.New(rand.NewPCG(1, 0)).IntN)
	for range 300 {
		w.step()
	}
	ch := w.open(0)
	for range 100 {
		var b command.Buffer
		w.act(ch, &b)
		f.Add(b.Bytes())
	}
	for _, kind := range commandTypes {
		var b command.Buffer
		b.Add(1, reflect.Zero(kind).Interface().(command.Command))
		f.Add(b.Bytes())
	}
	busy := w.first.Snapshot()
	f.Fuzz(func(t *testing.T, commands []byte) {
		r := &replica{t: t, log: w.first.log, Machine: w.first.Machine}
		r.restore(busy)
		entry := command.AppendSection(command.AppendHeader(nil, ch.epoch, w.leader.sequences[ch.epoch]+1), ch.connection, commands)
		command.Stamp(entry, w.leader.now+10, w.leader.now+10)
		r.log[w.leader.index+1] = entry
		if _, err := r.Apply(w.leader.index+1, w.leader.term, entry, nil); err == nil {
			checkInvariants(t, r.Machine)
			r.restore(r.Snapshot())
		}
	})
}
