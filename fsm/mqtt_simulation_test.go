package fsm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

// checkMQTT recounts a vhost's totals, and adds what is in flight to unacked.
func checkMQTT(t testing.TB, m *Machine, v *vhost, unacked map[*queueState]int) {
	if v.mqtt == nil {
		return
	}
	connected, members := 0, map[uint64]int{}
	for s := range v.mqtt.sessions.all() {
		unsent, ids := 0, map[uint16]bool{}
		for i := range s.InFlight {
			f := &s.InFlight[i]
			ids[f.PacketID] = true
			if !f.Released {
				unacked[s.queueOf(f)]++
			}
			if !f.Released && f.Tag == 0 {
				unsent++
			}
		}
		if unsent != s.unsent || len(ids) != len(s.InFlight) || ids[0] {
			t.Fatalf("session %s counts %d unsent of %+v", s.ClientID, s.unsent, s.InFlight)
		}
		if listed := len(m.View().MQTTSubscriptions(v.Name, s.ClientID)); listed != s.subscriptions+len(s.Shares) {
			t.Fatalf("session %s has %d subscriptions, and counts otherwise", s.ClientID, listed)
		}
		if s.owner != nil {
			connected++
		} else if s.Due == 0 {
			t.Fatalf("session %s would never end", s.ClientID)
		}
		for _, share := range s.Shares {
			members[share.Queue]++
		}
	}
	if connected != v.mqtt.connected {
		t.Fatalf("%d sessions are counted as connected, not %d", v.mqtt.connected, connected)
	}
	for q := range v.queues.all() {
		if r := q.MQTT; r != nil && (r.Members != members[q.ID] || r.Members == 0 && v.mqtt.sessions.get(r.ClientID) == nil) {
			t.Fatalf("queue %s is %+v, with %d members", q.Name, r, members[q.ID])
		}
	}
}

// mqttWorld has a sender and a receiver that follow the protocol for QoS 2,
// while packets to them are lost with their connections. Other clients do anything at all.
type mqttWorld struct {
	*world
	devices []*device

	sent, taken, received []string
	unconfirmed           string // sent as packet 1, without a PUBREC yet
	releasing             bool   // packet 1 awaits its PUBCOMP
	seen                  map[uint16]bool
}

type device struct {
	id         string
	epoch      command.EpochID
	connection command.ConnectionID // 0 while it is away
	inbox      []command.Effect
	lastTag    command.DeliveryTag
}

func (w *mqttWorld) apply(index, term uint64, entry []byte) []command.Effect {
	effects := w.first.apply(index, term, entry)
	if others := w.second.apply(index, term, entry); !reflect.DeepEqual(effects, others) {
		w.t.Fatalf("entry %d: replicas differ in their effects:\n%+v\n%+v", index, effects, others)
	}
	for _, e := range effects {
		if e.Kind == command.Deliver {
			e.Headers = []byte(w.body(e)) // the body may be reclaimed before the device reads its inbox
		}
		for _, d := range w.devices {
			if d.connection == e.Connection {
				d.inbox = append(d.inbox, e)
			}
		}
	}
	return effects
}

func (w *mqttWorld) send(d *device, fill func(*command.Buffer)) {
	w.submit(&simulatedChannel{epoch: d.epoch, connection: d.connection}, fill)
}

func (w *mqttWorld) request(d *device, c command.Command) {
	w.send(d, func(b *command.Buffer) { b.Add(1, c) })
}

func (w *mqttWorld) ack(d *device, t mqtt.Type, id uint16) {
	w.request(d, command.MQTTAcknowledge{Type: t, PacketIDs: []uint16{id}})
}

func (w *mqttWorld) connect(d *device) {
	w.connections++
	*d = device{id: d.id, epoch: oneOf(w.world, w.epochs[:]...), connection: w.connections}
	c := command.MQTTConnect{ExpirySeconds: math.MaxUint32, ReceiveMaximum: uint16(1 + w.pick(4))}
	w.send(d, func(b *command.Buffer) {
		b.Add(0, command.OpenConnection{Peer: command.Peer{User: "guest", VHost: "/", Protocol: command.MQTTProtocol, ClientID: d.id}})
		b.Add(1, command.OpenChannel{Number: 1})
		if strings.HasPrefix(d.id, "any") {
			c.CleanStart, c.ExpirySeconds, c.WillDelaySeconds = w.chance(4), uint32(w.pick(3)), uint32(w.pick(2))
			stageWill(b, 1, w.anyMessage())
		}
		b.Add(1, c)
	})
	switch {
	case d.id != "sender":
	case w.releasing:
		w.ack(d, mqtt.PUBREL, 1)
	case w.unconfirmed != "":
		w.publishFollowed(d)
	}
}

func (w *mqttWorld) publishFollowed(d *device) {
	w.send(d, func(b *command.Buffer) {
		b.AddNoWait(1, command.MQTTExactlyOnce{PacketID: 1})
		b.Publish(1, 0, mqttEnvelope(mqtt.Publish{Topic: []byte("kept/v1.0"), QoS: 2}, w.unconfirmed))
	})
}

func (w *mqttWorld) anyMessage() *command.Envelope {
	p := mqtt.Publish{Topic: []byte(oneOf(w.world, "a", "a/b", "a.b", "a/b/c", "$a/b")), QoS: uint8(w.pick(3)), Retain: w.chance(3)}
	if w.chance(4) {
		p.Properties = p.Properties.AppendNumber(mqtt.MessageExpiry, uint32(w.pick(2)))
	}
	return mqttEnvelope(p, oneOf(w.world, "", "x", "y"))
}

// read handles the packets that have reached a device.
func (w *mqttWorld) read(d *device) {
	e := d.inbox[0]
	d.inbox = d.inbox[1:]
	switch {
	case e.Kind == command.ConnectionFailed, e.Kind == command.ChannelFailed, e.Kind == command.Cancelled:
		w.hangUp(d)
	case e.Kind == command.Deliver:
		d.lastTag = command.DeliveryTag(e.Tag)
		delivery := command.ParseMQTTDelivery(e.Name)
		if d.id == "receiver" && !w.seen[delivery.PacketID] {
			w.seen[delivery.PacketID], w.received = true, append(w.received, string(e.Headers))
		}
		if delivery.QoS > 0 {
			w.ack(d, mqtt.PUBACK+mqtt.Type(delivery.QoS-1), delivery.PacketID)
		}
	case e.Kind == command.Confirm && d.id == "sender":
		w.taken, w.unconfirmed, w.releasing = append(w.taken, w.unconfirmed), "", true
		w.ack(d, mqtt.PUBREL, 1)
	case e.Kind == command.Answer && e.Reply.MQTT != nil:
		for _, ack := range e.Reply.MQTT.Acks {
			w.finishExchange(d, ack)
		}
	}
}

func (w *mqttWorld) finishExchange(d *device, ack mqtt.Ack) {
	if ack.Type == mqtt.PUBCOMP {
		w.releasing = w.releasing && d.id != "sender"
		return
	}
	if d.id == "receiver" {
		delete(w.seen, ack.PacketID)
	}
	w.ack(d, mqtt.PUBCOMP, ack.PacketID)
}

func (w *mqttWorld) hangUp(d *device) {
	w.send(d, func(b *command.Buffer) {
		b.Add(1, command.CloseChannel{Written: d.lastTag + command.DeliveryTag(w.pick(3))})
		b.Add(0, command.CloseConnection{})
	})
	d.connection, d.inbox = 0, nil
}

func (w *mqttWorld) doAnything(d *device, b *command.Buffer) {
	filter := oneOf(w.world, "#", "a", "a/+", "a/#", "a.b", "+/b", "$a/#", "$share/g/#", "$share/g/a/+")
	name := oneOf(w.world, sessionQueueName(d.id, 0), sessionQueueName(d.id, 1), sharedQueueName("$share/g/#"))
	switch roll := w.pick(40); {
	case roll < 18:
		b.Add(1, command.MQTTExactlyOnce{PacketID: uint16(w.pick(3))})
		b.Publish(1, 0, w.anyMessage())
	case roll < 28:
		options := mqtt.Options(w.pick(3)) | oneOf(w.world, 0, mqtt.NoLocal, mqtt.RetainAsPublished, mqtt.RetainedIfNew)
		b.Add(1, command.MQTTSubscribe{SubscriptionID: uint32(w.pick(3)), Subscriptions: []mqtt.Subscription{{Filter: filter, Options: options}}})
	case roll < 31:
		b.Add(1, command.MQTTUnsubscribe{Filters: []string{filter}})
	case roll < 34:
		b.Add(1, command.MQTTAcknowledge{Type: mqtt.PUBACK + mqtt.Type(w.pick(4)), PacketIDs: []uint16{uint16(w.pick(9))}, Refused: w.chance(2)})
	case roll < 36:
		b.Written(1, d.lastTag)
	default:
		limits := amqp.Table{}.Append("max-length", amqp.Int64(int64(w.pick(4)))).Append("dead-letter-exchange", amqp.String(mqtt.Exchange)).
			Append("dead-letter-routing-key", amqp.String("a.b")).Append("overflow", amqp.String(oneOf(w.world, "drop-head", "reject-publish")))
		b.Add(1, oneOf[command.Command](w.world,
			command.MQTTDisconnect{KeepWill: w.chance(2), ExpirySeconds: uint32(w.pick(2))}, command.DeleteQueue{Name: name}, declare(name, nil),
			command.BindQueue{Source: mqtt.Exchange, Destination: name, RoutingKey: "a.*"},
			command.ClearMQTTSession{VHost: "/", ClientID: d.id}, command.ClearMQTTRetained{VHost: "/", Filter: "a/#"},
			command.PutPolicy{VHost: "/", Name: "p", Pattern: "any0", ApplyTo: "queues", Definition: limits}))
	}
}

func (w *mqttWorld) step(calm bool) {
	switch d, roll := oneOf(w.world, w.devices...), w.pick(100); {
	case d.connection == 0:
		w.connect(d)
	case calm:
		w.tick()
		for len(d.inbox) > 0 {
			w.read(d)
		}
	case roll < 2:
		w.hangUp(d)
	case roll < 4:
		w.connect(d) // a takeover, after which the old connection stays unclosed
	case roll < 5:
		w.restartNode(slices.Index(w.epochs[:], d.epoch))
		for _, each := range w.devices {
			if !slices.Contains(w.epochs[:], each.epoch) {
				each.connection = 0
			}
		}
	case roll < 10:
		w.leader.now += command.Millis(w.pick(700))
		w.tick()
	case roll < 14:
		w.snapshot()
	case roll < 70 && len(d.inbox) > 0:
		for range min(len(d.inbox), 3) {
			if len(d.inbox) > 0 {
				w.read(d)
			}
		}
	case d.id == "sender" && w.unconfirmed == "" && !w.releasing:
		w.unconfirmed = strconv.Itoa(len(w.sent))
		w.sent = append(w.sent, w.unconfirmed)
		w.publishFollowed(d)
	case strings.HasPrefix(d.id, "any"):
		w.send(d, func(b *command.Buffer) { w.doAnything(d, b) })
	}
	checkInvariants(w.t, w.first.Machine)
}

// settleDown lets the machine finish what it has deferred.
func (w *mqttWorld) settleDown() {
	for due, pending := w.first.NextDeadline(); pending && due <= w.leader.now; due, pending = w.first.NextDeadline() {
		w.tick()
	}
}

func TestMQTTDeliversExactlyOnceWhateverElseHappens(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			w := &mqttWorld{seen: map[uint16]bool{}, world: &world{t: t, pick: rand.New(rand.NewPCG(seed, 0)).IntN, first: newReplica(t), second: newReplica(t)}}
			w.first.checksEachEntry = seed%4 == 0
			if seed%2 == 1 { // commands are deferred, and connections close in steps
				w.first.bounds.work = workBounds{shared: 60, quiet: 10, entry: 120, step: 30, turn: 20}
				w.second.bounds = w.first.bounds
			}
			w.leader = newLeader(w.apply)
			w.restartNode(0)
			w.restartNode(1)
			w.devices = []*device{{id: "receiver"}, {id: "sender"}, {id: "any0"}, {id: "any1"}, {id: "any2"}}
			w.connect(w.devices[0])
			w.request(w.devices[0], command.MQTTSubscribe{Subscriptions: []mqtt.Subscription{{Filter: "kept/+", Options: 2}, {Filter: "kept/v1.0", Options: 1}}})
			w.settleDown()
			for range 2000 {
				w.step(false)
			}
			for range 100 {
				w.step(true)
			}
			if len(w.taken) < 10 || !slices.Equal(w.received, w.taken) {
				t.Fatalf("the sender was confirmed %v, and the receiver got %v", w.taken, w.received)
			}
			w.request(w.devices[0], command.DeleteVHost{Name: "/"})
			w.settleDown()
			if _, pending := w.first.NextDeadline(); pending {
				t.Fatal("a timer has outlived its vhost")
			}
		})
	}
}

func TestPacketIDsPassOverThoseInFlight(t *testing.T) {
	s := &mqttSession{}
	s.LastPacketID = math.MaxUint16 - 2
	for _, id := range []uint16{math.MaxUint16, 1, 3} {
		s.InFlight = append(s.InFlight, mqttFlight{MQTTDelivery: command.MQTTDelivery{PacketID: id}})
	}
	got := []uint16{s.nextPacketID(), s.nextPacketID(), s.nextPacketID(), s.nextPacketID()}
	if want := []uint16{math.MaxUint16 - 1, 2, 4, 5}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestManyRetainedMessagesAreReplayedAndClearedInSteps(t *testing.T) {
	const topics = 5000
	s := newScript(t, command.MachineVersion)
	var publishes strings.Builder
	for i := range topics {
		fmt.Fprintf(&publishes, "mqtt-publish topic=t/%d body=x retain\n", i)
	}
	s.step("mqtt-connect client=c\n" + publishes.String() + "wait ms=1")
	first := strings.Count(s.step("mqtt-subscribe filter=t/+ qos=0"), "PUBLISH")
	rest := strings.Count(s.step("wait ms=1\nwritten tag=4096"), "PUBLISH")
	if first == 0 || first > topics/2 || first+rest != topics {
		t.Fatalf("%d came with the subscription and %d later, of %d", first, rest, topics)
	}
	s.step("ClearMQTTRetained VHost=/ Filter=#")
	if left := s.View().MQTTTotals().Retained; left != topics-workPerEntry/workPerRetained {
		t.Fatalf("%d are left after one step", left)
	}
}

func TestASlowQoS0SubscriberCostsABoundedQueue(t *testing.T) {
	const extra = 10
	s := newScript(t, command.MachineVersion)
	s.step("mqtt-connect client=slow ExpirySeconds=60\nmqtt-subscribe filter=t qos=0\nCloseConnection")
	s.step("mqtt-connect on=2.1 client=fast\nmqtt-publish on=2.1 topic=t body=x" + strings.Repeat(",x", maxQoS0Messages+extra-1) + "\nwait ms=1")
	q, _ := s.View().Queue("/", "mqtt-subscription-slowqos0")
	if q.Ready != maxQoS0Messages || q.Drops[command.DropMaxLength] != extra {
		t.Fatalf("it holds %d, and has dropped %v", q.Ready, q.Drops)
	}
}
