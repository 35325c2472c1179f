package fsm

import (
	"bufio"
	"bytes"
	"flag"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/routing"
)

var showSteps = flag.Bool("show-steps", false, "log the commands that a fuzzer's input stands for")

// maxFuzzSteps keeps an input quick. A busy state to start from makes up for it.
const maxFuzzSteps = 6

// allOps comes from the source, since the ops that are encoded by hand are in no table.
var allOps = sync.OnceValue(func() (ops []command.Op) {
	for _, digits := range sourceMatches(`\bOp\w+ +Op = (\d+)`, "../internal/command") {
		number, _ := strconv.Atoi(digits) // they are digits
		ops = append(ops, command.Op(number))
	}
	slices.Sort(ops)
	return ops
})

// fuzzOps has the traffic several times, as most other ops need some.
var fuzzOps = sync.OnceValue(func() []command.Op {
	return slices.Concat(allOps(), slices.Repeat([]command.Op{command.OpPublish, command.OpPublish, command.OpNack, command.OpStorePage}, 6))
})

// The connections that each input finds open. All have a channel 1.
const (
	fuzzConfirming command.ConnectionID = iota + 1
	fuzzTransacting
	fuzzBroker
	fuzzDevice   // since version 2
	fuzzCredited // since version 2, with a principal
)

// fuzzStart is a busy machine, from which inputs begin.
type fuzzStart struct {
	state  []byte
	reader *bufio.Reader // as large as the one that Restore would otherwise make for each input
	log    map[uint64][]byte
	leader leader
	epoch  command.EpochID
}

func newFuzzStart(t testing.TB, version uint32) *fuzzStart {
	r := newReplica(t)
	r.bounds = fuzzBounds(defaultWorkBounds)
	l := newLeaderAt(version, r.apply)
	epoch := l.openEpoch("a", 0, command.DefaultLimits())
	submit := func(conn command.ConnectionID, b *command.Buffer, commands ...command.Command) {
		for _, c := range commands {
			b.Add(1, c)
		}
		for _, e := range l.commit(l.batch(epoch, conn, b)) {
			if e.Reply != nil && e.Reply.Err != nil {
				t.Fatal(e.Reply.Err)
			}
		}
	}
	submit(fuzzConfirming, opening(fuzzConfirming),
		declare("q", arguments("x-dead-letter-exchange", "x", "x-max-priority", 2)),
		declare("limited", arguments("x-dead-letter-exchange", "new", "x-max-length", 2, "x-message-ttl", 50, "x-queue-type", "quorum")),
		stream("stream"), exchangeOf("x", "topic"), exchangeOf("delayed", routing.DelayedType, "x-delayed-type", "fanout"),
		command.BindQueue{Source: "x", Destination: "limited", RoutingKey: "#"}, command.BindQueue{Source: "delayed", Destination: "q"},
		command.Qos{Prefetch: 2}, command.Consume{Queue: "q", Tag: "c"})
	submit(fuzzTransacting, opening(fuzzTransacting))
	submit(fuzzBroker, opening(fuzzBroker), command.ClaimLink{Key: "link"})
	if version >= 2 {
		subscription := mqtt.Subscription{Filter: "a/+", Options: 2} // its QoS
		submit(fuzzDevice, opening(fuzzDevice), command.MQTTSubscribe{PacketID: 1, Subscriptions: []mqtt.Subscription{subscription}})
		submit(fuzzCredited, opening(fuzzCredited), command.Consume{Queue: "q", Tag: "credited", Credited: true}, command.Credit{Tag: "credited", Grant: 1})
	}
	var traffic command.Buffer
	for _, key := range []string{"q", "q", "q", "q", "q", "q", "limited", "stream", "stream", "stream", "stream", "stream"} {
		traffic.Publish(1, 0, &command.Envelope{RoutingKey: []byte(key), Properties: []byte{0, 0}, Body: []byte("body")})
	}
	traffic.Publish(1, 0, mqttEnvelope(mqtt.Publish{Topic: []byte("a/b"), QoS: 2}, "body"))
	submit(fuzzConfirming, &traffic)
	submit(fuzzTransacting, new(command.Buffer), command.Get{Queue: "q"})
	return &fuzzStart{state: encodeState(t, r.Machine), reader: bufio.NewReaderSize(nil, 64<<10), log: r.log, leader: *l, epoch: epoch}
}

func fuzzBounds(work workBounds) bounds {
	return bounds{held: 4, pageRecords: 4, pagesPerTick: 1, redriveStep: 2, work: work}
}

// opening has the commands that open one of the connections.
func opening(conn command.ConnectionID) *command.Buffer {
	open := command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/"}}
	var mode command.Command = command.SelectConfirms{}
	switch conn {
	case fuzzTransacting:
		mode = command.SelectTx{}
	case fuzzBroker:
		open.Peer.User, open.Internal = "", true
	case fuzzDevice:
		open.Peer.Protocol, open.Peer.ClientID = command.MQTTProtocol, "device"
		mode = command.MQTTConnect{ExpirySeconds: 1, ReceiveMaximum: 2}
	case fuzzCredited:
		open.Principal = &command.Principal{Grants: []command.Grant{{Access: command.Read, Name: ".*"}, {Access: command.Write, Name: ".*"}}}
	}
	var b command.Buffer
	b.Add(0, open)
	b.Add(1, command.OpenChannel{Number: 1})
	b.Add(1, mode)
	return &b
}

// fuzzRun is one input under way.
type fuzzRun struct {
	choices
	*replica
	twin   *replica // restored from a snapshot on the way, if the input asks for that
	leader leader
	epoch  command.EpochID

	accepted func(command.Op) // is told of each op that reached the machine and was not refused
}

// runFuzzInput fails if the machine panics, stops or breaks an invariant, or if a restored one behaves otherwise.
func runFuzzInput(t testing.TB, starts []*fuzzStart, input []byte, accepted func(command.Op)) {
	r := &fuzzRun{choices: choices{rest: input}, accepted: accepted}
	start := starts[len(starts)-1]
	if r.rarely(4) {
		start = choose(&r.choices, starts...)
	}
	r.replica, r.leader, r.epoch = &replica{t: t, log: maps.Clone(start.log)}, start.leader, start.epoch
	r.leader.sequences, r.leader.apply = maps.Clone(start.leader.sequences), r.applyToBoth
	start.reader.Reset(bytes.NewReader(start.state))
	machine, err := Restore(start.reader, r.replica)
	if err != nil {
		t.Fatal(err)
	}
	r.Machine = machine
	r.observer.all, r.open[r.epoch].observed = true, true
	r.bounds = fuzzBounds(choose(&r.choices, defaultWorkBounds, workBounds{shared: 120, quiet: 10, entry: 200, step: 8, turn: 30}))
	restoreAfter := r.pick(16 * maxFuzzSteps) // a restore costs more than all the steps
	r.checksEachEntry = restoreAfter%64 == 63
	for step := 0; step < maxFuzzSteps && len(r.rest) > 0; step++ {
		r.step()
		if step == restoreAfter {
			r.makeTwin()
		}
	}
	checkInvariants(t, r.Machine)
	if r.twin != nil {
		r.wantSameState(r.twin.Machine)
	}
}

func (r *fuzzRun) makeTwin() {
	restored, err := Restore(bytes.NewReader(encodeState(r.t, r.Machine)), r.replica)
	if err != nil {
		r.t.Fatal(err)
	}
	r.wantSameState(restored) // it says more than a hash
	r.twin = &replica{t: r.t, log: r.log, Machine: r.Machine}
	r.twin.restore(r.Snapshot())
}

func encodeState(t testing.TB, m *Machine) []byte {
	var state bytes.Buffer
	if err := checkedSnapshot(t, m).Encode(&state); err != nil {
		t.Fatal(err)
	}
	return state.Bytes()
}

func (r *fuzzRun) wantSameState(restored *Machine) {
	want, got := encodeState(r.t, r.Machine), encodeState(r.t, restored)
	if bytes.Equal(want, got) {
		return
	}
	same := 0
	for same < min(len(want), len(got)) && want[same] == got[same] {
		same++
	}
	from := max(same-40, 0)
	r.t.Fatalf("a restored machine has another state, from byte %d:\n%.300q\n%.300q", same, want[from:], got[from:])
}

func (r *fuzzRun) applyToBoth(index, term uint64, entry []byte) []command.Effect {
	effects := r.apply(index, term, entry)
	if r.twin != nil {
		if others := r.twin.apply(index, term, entry); !reflect.DeepEqual(effects, others) {
			r.t.Fatalf("entry %d: a restored machine has other effects:\n%+v\n%+v", index, effects, others)
		}
	}
	return effects
}

func (r *fuzzRun) step() {
	r.now = r.leader.now
	switch op := choose(&r.choices, fuzzOps()...); {
	case op == command.OpStorePage:
		r.tick()
	case op >= command.OpFound && op < command.OpStorePage:
		r.commitToCluster(r.command(op))
	default:
		r.submit(op)
	}
}

// tick lets time pass. The machine itself says which pages to store.
func (r *fuzzRun) tick() {
	r.leader.now += choose[command.Millis](&r.choices, 0, 10, 60, 1100, 31*60*1000)
	entry := r.Tick()
	r.leader.commit(entry)
	if len(entry) > command.HeaderBytes {
		r.accepted(command.OpStorePage)
	}
}

func (r *fuzzRun) commitToCluster(c command.Command) {
	if raise, ok := c.(command.RaiseVersion); ok && raise.MachineVersion > command.MachineVersion || command.Since(c) > r.Version() {
		return // the machine stops at what it cannot know, on purpose
	}
	r.logCommand(c)
	r.leader.commit(command.ClusterEntry(c))
	r.accepted(c.Op())
	if r.open[r.epoch] == nil {
		latest, _ := r.Epoch("a")
		r.epoch = r.leader.openEpoch("a", latest.ID, command.DefaultLimits())
	}
}

func (r *fuzzRun) logCommand(c any) {
	if *showSteps {
		r.t.Logf("%T%+v", c, c)
	}
}

// submit sends one command, on a connection that it first opens again if that has ended.
func (r *fuzzRun) submit(op command.Op) {
	conn := r.connectionFor(op)
	if ch := r.open[r.epoch].channel(conn, 1); ch == nil || ch.Failed {
		var closing command.Buffer
		closing.Add(0, command.CloseConnection{})
		r.leader.commit(r.leader.batch(r.epoch, conn, &closing))
		r.leader.commit(r.leader.batch(r.epoch, conn, opening(conn)))
	}
	ch := r.open[r.epoch].channel(conn, 1)
	var b command.Buffer
	switch op {
	case command.OpOpenConnection:
		b.Add(0, command.CloseConnection{})
		r.add(&b, 0, r.command(op))
		b.Add(1, command.OpenChannel{Number: 1})
	case command.OpOpenChannel:
		r.add(&b, 2, r.command(op))
	case command.OpMQTTConnect:
		b.Add(1, command.CloseChannel{})
		b.Add(1, command.OpenChannel{Number: 1})
		if r.rarely(2) {
			stageWill(&b, 1, r.mqttEnvelope())
		}
		r.add(&b, 1, r.command(op))
	default:
		r.addOnChannel(&b, op, conn)
	}
	if b.Empty() || b.Needs() > r.Version() {
		return
	}
	wasOpen := ch != nil && !ch.Failed
	effects := r.leader.commit(r.leader.batch(r.epoch, conn, &b))
	isRefusal := func(e command.Effect) bool { return e.Reply != nil && e.Reply.Op == op && e.Reply.Err != nil }
	if wasOpen && !slices.ContainsFunc(effects, isRefusal) {
		r.accepted(op)
	}
}

func (r *fuzzRun) connectionFor(op command.Op) command.ConnectionID {
	isMQTT := op >= command.OpMQTTConnect && op <= command.OpMQTTAcknowledge
	switch {
	case r.Version() < 2:
		return choose(&r.choices, fuzzConfirming, fuzzTransacting, fuzzBroker)
	case op == command.OpRenewPrincipal:
		return fuzzCredited
	case isMQTT || op == command.OpPublish && r.rarely(4):
		return fuzzDevice
	default:
		return choose(&r.choices, fuzzConfirming, fuzzTransacting, fuzzBroker, fuzzCredited)
	}
}

func (r *fuzzRun) add(b *command.Buffer, channel command.ChannelID, c command.Command) {
	r.logCommand(c)
	b.Add(channel, c)
}

func (r *fuzzRun) addOnChannel(b *command.Buffer, op command.Op, conn command.ConnectionID) {
	r.logCommand(conn)
	switch op {
	case command.OpPublish:
		e := r.envelope()
		if conn == fuzzDevice {
			e = r.mqttEnvelope()
		}
		flags := command.PublishFlags(r.pick(8))
		r.logCommand([]any{flags, *e})
		for range choose(&r.choices, 1, 1, 1, 6) {
			b.Publish(1, flags, e)
		}
	case command.OpStage:
		b.Stage(1, r.bytes())
	case command.OpAck, command.OpNack, command.OpReject:
		settle := r.settle(op)
		r.logCommand(settle)
		b.Settle(1, settle)
	case command.OpWritten:
		b.Written(1, command.DeliveryTag(r.number()))
	default:
		r.add(b, 1, r.command(op))
	}
}

func fuzzStarts(t testing.TB) (starts []*fuzzStart) {
	for version := range uint32(command.MachineVersion) {
		starts = append(starts, newFuzzStart(t, version+1))
	}
	return starts
}

func randomInput(source *rand.ChaCha8) []byte {
	input := make([]byte, 80)
	_, _ = source.Read(input) // it never fails
	return input
}

// FuzzCommands gives a busy machine a few commands, of any op and with any values.
func FuzzCommands(f *testing.F) {
	starts, source := fuzzStarts(f), rand.NewChaCha8([32]byte{})
	for range 20 {
		f.Add(randomInput(source))
	}
	f.Fuzz(func(t *testing.T, input []byte) { runFuzzInput(t, starts, input, func(command.Op) {}) })
}

func TestTheFuzzerReachesEveryOp(t *testing.T) {
	t.Parallel()
	missing := slices.Clone(allOps())
	for op := range commandTypes {
		if !slices.Contains(missing, op) {
			t.Fatalf("op %d was not found in the source", op)
		}
	}
	starts, source := fuzzStarts(t), rand.NewChaCha8([32]byte{1})
	for inputs := 0; len(missing) > 0; inputs++ {
		if inputs == 20_000 {
			t.Fatalf("the machine has accepted no command with the ops %v: teach the fuzzer what they need", missing)
		}
		// These bytes choose the newest version, and the first step's op.
		input := randomInput(source)
		input[0], input[3] = 0, byte(slices.Index(fuzzOps(), missing[inputs%len(missing)]))
		runFuzzInput(t, starts, input, func(op command.Op) {
			missing = slices.DeleteFunc(missing, func(other command.Op) bool { return other == op })
		})
	}
}
