package mqtttest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/mqtt"
)

// A check is named for the statements that it holds a server to, as MQTT 5 numbers them.
type check struct {
	name     string
	versions []mqtt.Version
	run      func(site)
}

var (
	all    = []mqtt.Version{mqtt.V31, mqtt.V311, mqtt.V5}
	oasis  = all[1:]
	before = all[:2]
	only5  = all[2:]
)

func TestOneNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, "--max-message-size", "1MiB")
	for _, each := range slices.Concat(connecting, sessions, wills, publishing, subscribing, faults(), beyondTheStandard) {
		for _, version := range each.versions {
			t.Run(fmt.Sprint(each.name, " in ", version), func(t *testing.T) {
				t.Parallel()
				each.run(c.newSite(t, c.Nodes[0], version))
			})
		}
	}
}

var connecting = []check{
	{"3.1.0-1 the first packet is CONNECT", all, func(s site) { s.dial().sendHex("c0 00").expect("closed") }},
	{"3.1.2-1 an unknown protocol name", before, func(s site) { s.dial().sendHex("10 0c 0004 4d515458 04 02 0000 0000").expect("closed") }},
	{"3.1.2-2 an unknown level", before, func(s site) { s.dial().sendHex("10 0c 0004 4d515454 06 02 0000 0000").expect("CONNACK 0x01", "closed") }},
	{"3.1.2-3 3.1.2-11 3.1.2-12 3.1.2-13 wrong flags", oasis, func(s site) {
		for _, flags := range []byte{0x01, 0x08, 0x1C, 0x20} {
			packet := s.connectPacket("c")
			packet[9] |= flags
			c := s.dial().send(packet)
			if s.version == mqtt.V5 {
				c.expect("CONNACK 0x81")
			}
			c.expect("closed")
		}
	}},
	{"3.1.3-5 3.1.3-8 client ids", oasis, func(s site) {
		s.connect("0123456789abcdefghijXYZ")
		s.connect(strings.Repeat("é", 116))
		s.try(strings.Repeat("x", 234)).expect(map[mqtt.Version]string{mqtt.V311: "CONNACK 0x02", mqtt.V5: "CONNACK 0x85"}[s.version], "closed")
	}},
	{"3.1.3-6 3.1.3-7 3.2.2-16 an empty client id", only5, func(s site) {
		first, _ := s.connect("", lasting).last.Connack.Properties.Get(mqtt.AssignedClientID)
		second, _ := s.connect("").last.Connack.Properties.Get(mqtt.AssignedClientID)
		if bytes.Equal(first.Data, second.Data) {
			s.t.Fatalf("two clients are called %q", first.Data)
		}
		s.resume(string(first.Data))
	}},
	{"an empty client id needs a clean session", before, func(s site) { s.try("", lasting).expect("CONNACK 0x02", "closed") }},
	{"3.1.4-3 3.1.2-8 a takeover", all, func(s site) {
		watcher := s.connect("watcher").subscribe("w", 0)
		old := s.connect("c", will(message("w", 0), "gone"))
		s.connect("c").expectNoMore()
		old.expectClose(mqtt.SessionTakenOver)
		watcher.expect("PUBLISH w gone").expectNoMore()
	}},
	{"3.1.4-6 3.2.2-6 nothing follows a refusal", all, func(s site) {
		watcher := s.connect("watcher").subscribe("#", 0)
		publish := message("t", 0)
		c := s.dial().send(publish.Append(s.connectPacket("c", login("guest", "wrong")), s.version))
		c.expect(map[bool]string{false: "CONNACK 0x04", true: "CONNACK 0x86"}[s.version == mqtt.V5], "closed")
		watcher.expectNoMore()
	}},
	{"3.2.0-1 3.12.4-1 CONNACK comes first", all, func(s site) {
		s.dial().send(append(s.connectPacket("c"), 0xC0, 0)).expect("CONNACK", "PINGRESP")
	}},
	{"3.1.2-22 keep alive", oasis, func(s site) {
		watcher, began := s.connect("watcher").subscribe("w", 0), time.Now()
		s.connect("c", will(message("w", 0), "silent"), func(c *mqtt.Connect) { c.KeepAliveSeconds = 1 }).expect("closed")
		if took := time.Since(began); took < 1500*time.Millisecond {
			s.t.Fatalf("closed after only %s", took)
		}
		watcher.expect("PUBLISH w silent")
	}},
	{"4.12.0-1 an unknown authentication method", only5, func(s site) {
		s.try("c", func(c *mqtt.Connect) { c.Properties = c.Properties.AppendData(mqtt.AuthenticationMethod, []byte("X")) }).expect("CONNACK 0x8C", "closed")
	}},
	{"a Receive Maximum of 0", only5, func(s site) { s.try("c", number(mqtt.ReceiveMaximum, 0)).expect("CONNACK 0x82", "closed") }},
}

var sessions = []check{
	{"3.1.2-4 3.1.2-5 3.1.2-6 3.2.2-2 3.2.2-3 clean start and session present", oasis, func(s site) {
		s.connect("c", lasting).leave(mqtt.Disconnect{})
		s.resume("c").subscribe("t", 1).leave(mqtt.Disconnect{})
		s.connect("p").publish(message("t", 1), "old")
		s.connect("c").expectNoMore().leave(mqtt.Disconnect{})
		s.connect("c", lasting).expectNoMore()
	}},
	{"3.1.2-23 4.4.0-1 4.5.0-1 4.6.0-1 3.3.1-1 what is unacknowledged is sent again", oasis, func(s site) {
		c, p := s.connect("c", lasting).subscribe("t", 2), s.connect("p")
		p.publish(message("t", 2), "a", "b").publish(message("t", 1), "c", "d")
		c.expect("PUBLISH t qos=2 id=1 a", "PUBLISH t qos=2 id=2 b", "PUBLISH t qos=1 id=3 c", "PUBLISH t qos=1 id=4 d")
		c.ack(mqtt.PUBREC, 1).expect("PUBREL 1").ack(mqtt.PUBACK, 3).drop()
		p.publish(message("t", 1), "e")
		s.resume("c").expect("PUBREL 1", "PUBLISH t qos=2 id=2 dup b", "PUBLISH t qos=1 id=4 dup d", "PUBLISH t qos=1 id=5 e").expectNoMore()
	}},
	{"4.1.0-2 3.1.2-9 a session expires, and its will does not wait longer", only5, func(s site) {
		watcher, late := s.connect("watcher").subscribe("w", 0), message("w", 0)
		late.Properties = late.Properties.AppendNumber(mqtt.WillDelay, 3600)
		s.connect("c", number(mqtt.SessionExpiry, 1), will(late, "ended")).drop()
		watcher.expect("PUBLISH w ended")
		s.connect("c", lasting)
	}},
	{"DISCONNECT changes the expiry", only5, func(s site) {
		s.connect("c", lasting).leave(mqtt.Disconnect{Properties: mqtt.Properties{}.AppendNumber(mqtt.SessionExpiry, 0)})
		s.connect("c", lasting)
	}},
	{"the server says when it shortens the expiry", only5, func(s site) {
		if got := s.connect("c", number(mqtt.SessionExpiry, 1<<32-1)).last.Connack.Properties.Number(mqtt.SessionExpiry, 0); got != 10*365*86400 {
			s.t.Fatalf("granted %d seconds", got)
		}
	}},
}

var wills = []check{
	{"3.1.2-8 3.1.2-10 3.1.2-14 3.1.2-15 3.14.4-3 only DISCONNECT withdraws a will", all, func(s site) {
		watcher := s.connect("watcher").subscribe("w/#", 2)
		s.connect("polite", will(retained("w/polite", 1), "x")).leave(mqtt.Disconnect{})
		s.connect("plain", will(message("w/plain", 2), "x")).drop()
		watcher.expect("PUBLISH w/plain qos=2 id=1 x")
		s.connect("kept", will(retained("w/kept", 1), "x")).sendHex("00 00")
		watcher.expect("PUBLISH w/kept qos=1 id=2 x").expectNoMore()
		s.connect("late").subscribe("w/#", 0).expect("PUBLISH w/kept retain x").expectNoMore()
	}},
	{"3.1.3-10 DISCONNECT can ask for the will", only5, func(s site) {
		watcher, last := s.connect("watcher").subscribe("w", 0), message("w", 0)
		last.Properties = userProperties("b", "1", "a", "2")
		s.connect("c", will(last, "x")).leave(mqtt.Disconnect{Reason: mqtt.DisconnectWithWill})
		watcher.expect("PUBLISH w x").expectProperties(last.Properties)
	}},
	{"3.1.3-9 a client that is back in time has no will published", only5, func(s site) {
		watcher, late := s.connect("watcher").subscribe("w", 0), message("w", 0)
		late.Properties = late.Properties.AppendNumber(mqtt.WillDelay, 3000)
		s.connect("c", lasting, will(late, "first")).drop()
		s.resume("c", will(late, "second")).drop()
		watcher.expectNoMore()
		s.connect("c")
		watcher.expect("PUBLISH w second").expectNoMore()
	}},
}

func userProperties(pairs ...string) (list mqtt.Properties) {
	for pair := range slices.Chunk(pairs, 2) {
		list = list.Append(mqtt.Property{ID: mqtt.UserProperty, Name: []byte(pair[0]), Data: []byte(pair[1])})
	}
	return list
}

func (c *client) expectProperties(want mqtt.Properties) *client {
	c.t.Helper()
	if got := c.last.Publish.Properties; !bytes.Equal(got, want) {
		c.t.Fatalf("got the properties %q, want %q", got, want)
	}
	return c
}

var publishing = []check{
	{"3.3.4-1 3.8.4-8 3.3.1-3 each QoS, at the lower of the two", all, func(s site) {
		p := s.connect("p")
		subscribers := []*client{s.connect("0").subscribe("t", 0), s.connect("1").subscribe("t", 1), s.connect("2").subscribe("t", 2)}
		p.offer(message("t", 0), "a").offer(mqtt.Publish{Topic: []byte("t"), QoS: 1, PacketID: 7, Dup: true}, "b").offer(message("t", 2), "c")
		p.expect("PUBACK 7", "PUBREC 1").ack(mqtt.PUBREL, 1).expect("PUBCOMP 1")
		subscribers[0].expect("PUBLISH t a", "PUBLISH t b", "PUBLISH t c")
		subscribers[1].expect("PUBLISH t a", "PUBLISH t qos=1 id=1 b", "PUBLISH t qos=1 id=2 c")
		subscribers[2].expect("PUBLISH t a", "PUBLISH t qos=1 id=1 b", "PUBLISH t qos=2 id=2 c")
	}},
	{"4.3.3-10 4.3.3-11 4.3.3-12 an identifier is one message until its PUBREL", all, func(s site) {
		c, p := s.connect("c").subscribe("t", 0), s.connect("p")
		p.offer(message("t", 2), "a").offer(message("t", 2), "a").expect("PUBREC 1", "PUBREC 1")
		p.ack(mqtt.PUBREL, 1).offer(message("t", 2), "b").expect("PUBCOMP 1", "PUBREC 1")
		c.expect("PUBLISH t a", "PUBLISH t b").expectNoMore()
	}},
	{"reasons of acknowledgements", only5, func(s site) {
		p := s.connect("p").offer(message("t", 1), "a").expect("PUBACK 1 0x10")
		p.ack(mqtt.PUBREL, 9).expect("PUBCOMP 9 0x92").ack(mqtt.PUBREC, 9).expect("PUBREL 9 0x92").ack(mqtt.PUBACK, 9).expectNoMore()
	}},
	{"4.6.0-2 4.6.0-5 4.6.0-6 order holds", all, func(s site) {
		const count = 1000
		c, p := s.connect("c").subscribe("t", 1), s.connect("p")
		for i := range uint16(count) {
			p.offer(mqtt.Publish{Topic: []byte("t"), QoS: 1, PacketID: i + 1}, fmt.Sprint(i))
		}
		for i := range uint16(count) {
			p.expect(fmt.Sprint("PUBACK ", i+1))
			c.expect(fmt.Sprintf("PUBLISH t qos=1 id=%d %d", i+1, i)).ack(mqtt.PUBACK, i+1)
		}
	}},
	{"3.3.1-5 3.3.1-6 3.3.1-7 3.3.1-8 3.3.1-9 3.3.1-12 retained messages", all, func(s site) {
		live, p := s.connect("live").subscribe("r/b", 0), s.connect("p")
		p.publish(retained("r/a", 1), "old", "new").publish(message("r/a", 1), "passing").publish(retained("r/b", 2), "x", "").publish(retained("r/c", 0), "y")
		live.expect("PUBLISH r/b x", "PUBLISH r/b")
		s.connect("late").subscribe("r/+", 2).expect("PUBLISH r/a qos=1 id=1 retain new", "PUBLISH r/c retain y").expectNoMore()
	}},
	{"3.3.1-10 3.3.1-11 3.3.1-13 retain handling", only5, func(s site) {
		c, p := s.connect("c"), s.connect("p").publish(retained("r", 1), "x")
		c.subscribe("r", mqtt.RetainedIfNew).expect("PUBLISH r retain x").subscribe("r", mqtt.RetainedIfNew).expectNoMore()
		c.subscribe("+", mqtt.RetainedNever|mqtt.RetainAsPublished).expectNoMore()
		p.publish(retained("r", 1), "y")
		c.expect("PUBLISH r retain y")
	}},
	{"3.3.2-4 3.3.2-15 3.3.2-16 3.3.2-17 3.3.2-18 3.3.2-20 properties pass unchanged", only5, func(s site) {
		c, sent := s.connect("c").subscribe("t", 0), message("t", 1)
		sent.Properties = append(mqtt.Properties{}.AppendData(mqtt.ContentType, []byte("text")).AppendData(mqtt.CorrelationData, []byte{0, 0xFF}).
			AppendNumber(mqtt.PayloadFormat, 1).AppendData(mqtt.ResponseTopic, []byte("re/v1.0")), userProperties("z", "1", "CC", "2", "z", "3")...)
		s.connect("p").publish(sent, "x")
		c.expect("PUBLISH t x").expectProperties(sent.Properties)
	}},
	{"3.3.2-5 3.3.2-6 messages expire", only5, func(s site) {
		s.connect("c", lasting).subscribe("t", 1).leave(mqtt.Disconnect{})
		brief, long, timer := retained("t", 1), message("t", 1), message("w", 0)
		brief.Properties = brief.Properties.AppendNumber(mqtt.MessageExpiry, 1)
		long.Properties = long.Properties.AppendNumber(mqtt.MessageExpiry, 1000)
		timer.Properties = timer.Properties.AppendNumber(mqtt.WillDelay, 2)
		p := s.connect("p").subscribe("w", 0).publish(brief, "brief").publish(long, "long")
		s.connect("timer", lasting, will(timer, "")).drop()
		p.expect("PUBLISH w")
		c := s.resume("c").expect("PUBLISH t qos=1 id=1 long")
		if left := c.last.Publish.Properties.Number(mqtt.MessageExpiry, 0); left > 998 || left < 800 {
			s.t.Fatalf("%d seconds are left", left)
		}
		c.subscribe("t", 1).expectNoMore()
	}},
	{"3.3.2-7 3.3.2-12 topic aliases last for a connection", only5, func(s site) {
		c, named := s.connect("c").subscribe("t", 0), message("t", 1)
		named.Properties = named.Properties.AppendNumber(mqtt.TopicAlias, 64)
		bare := mqtt.Publish{QoS: 1, Properties: named.Properties}
		s.connect("p", lasting).publish(named, "a").publish(bare, "b").drop()
		c.expect("PUBLISH t a", "PUBLISH t b").expectProperties(nil)
		s.resume("p").offer(bare, "c").expectClose(mqtt.ProtocolError)
	}},
	{"3.3.4-9 4.9.0-1 4.9.0-2 4.9.0-3 4.4.0-2 Receive Maximum", only5, func(s site) {
		c := s.connect("c", lasting, number(mqtt.ReceiveMaximum, 2)).subscribe("t", 2)
		s.connect("p").publish(message("t", 2), "a", "b", "c", "d")
		c.expect("PUBLISH t qos=2 id=1 a", "PUBLISH t qos=2 id=2 b").ack(mqtt.PUBREC, 1).expect("PUBREL 1").expectNoMore()
		c.ack(mqtt.PUBCOMP, 1).expect("PUBLISH t qos=2 id=3 c").drop()
		c = s.resume("c", number(mqtt.ReceiveMaximum, 1)).expect("PUBLISH t qos=2 id=2 dup b").expectNoMore()
		c.sendHex("50 03 0002 80").expect("PUBLISH t qos=2 id=3 dup c").expectNoMore()
	}},
	{"3.1.2-24 3.1.2-25 3.14.2-3 a client's Maximum Packet Size", only5, func(s site) {
		c := s.connect("c", number(mqtt.MaximumPacketSize, 20), number(mqtt.ReceiveMaximum, 1)).subscribe("t", 1)
		s.connect("p").publish(message("t", 1), "thirteen long", "twelve bytes")
		c.expect("PUBLISH t qos=1 id=2 twelve bytes").sendHex("00 00").expect("DISCONNECT 0x81")
		if list := c.last.Disconnect.Properties; len(list) > 0 {
			s.t.Fatalf("the DISCONNECT has %q", list)
		}
	}},
	{"1.5.4-3 4.7.3-4 topics are not changed", all, func(s site) {
		c, p := s.connect("c").subscribe("#", 0), s.connect("p")
		for _, topic := range []string{"\uFEFFa", "/", " a//B/", "a.b/*", strings.Repeat("é/", 20_000)} {
			p.publish(message(topic, 1), "")
			c.expect("PUBLISH " + topic)
		}
	}},
}

var subscribing = []check{
	{"3.8.4-1 3.8.4-5 3.8.4-6 3.9.3-1 one SUBACK for many filters", all, func(s site) {
		s.connect("c").askFor(nil, mqtt.Subscription{Filter: "a", Options: 2}, mqtt.Subscription{Filter: "b"}, mqtt.Subscription{Filter: "a", Options: 1}).
			expect("SUBACK 0x02 0x00 0x01")
	}},
	{"3.8.4-3 3.8.4-4 a subscription replaces its like", all, func(s site) {
		c, p := s.connect("c").subscribe("t", 2), s.connect("p").publish(retained("t", 1), "a")
		c.expect("PUBLISH t qos=1 id=1 a").subscribe("t", 0).expect("PUBLISH t retain a")
		p.publish(message("t", 2), "b")
		c.expect("PUBLISH t b").expectNoMore()
	}},
	{"4.7.1-1 4.7.1-2 4.7.2-1 wildcards", oasis, func(s site) {
		topics := []string{"a", "a/", "/a", "a/b", "a/b/c", "a.b", "a/*", "$s/b"}
		for filter, want := range map[string]string{
			"#": "a a/ /a a/b a/b/c a.b a/*", "a/#": "a a/ a/b a/b/c a/*", "+": "a a.b", "+/+": "a/ /a a/b a/*", "a/b": "a/b",
			"a.b": "a.b", "a/*": "a/*", "$s/#": "$s/b", "+/b/#": "a/b a/b/c",
		} {
			c, p := s.connect("c").subscribe(filter, 0), s.connect("p")
			for _, topic := range topics {
				p.offer(message(topic, 0), "")
			}
			p.expectNoMore()
			for topic := range strings.FieldsSeq(want) {
				c.expect("PUBLISH " + topic)
			}
			c.expectNoMore()
		}
	}},
	{"3.3.4-2 3.3.4-3 3.3.4-4 overlapping filters", only5, func(s site) {
		id := func(n uint32) mqtt.Properties { return mqtt.Properties{}.AppendNumber(mqtt.SubscriptionID, n) }
		c := s.connect("c").askFor(id(mqtt.MaxVarint), mqtt.Subscription{Filter: "#"}).askFor(id(1), mqtt.Subscription{Filter: "+", Options: 1})
		c.expect("SUBACK 0x00", "SUBACK 0x01")
		s.connect("p").publish(message("t", 2), "x")
		c.expect("PUBLISH t qos=1 id=1 x").expectProperties(append(id(1), id(mqtt.MaxVarint)...)).expectNoMore()
	}},
	{"3.8.3-3 No Local", only5, func(s site) {
		c := s.connect("c").subscribe("t", mqtt.NoLocal).offer(message("t", 1), "own").expect("PUBACK 1 0x10")
		s.connect("p").publish(message("t", 1), "other")
		c.expect("PUBLISH t other")
	}},
	{"3.10.4-1 3.10.4-2 3.10.4-3 3.10.4-5 unsubscribing", only5, func(s site) {
		c, p := s.connect("c").subscribe("a/b", 2), s.connect("p")
		c.unsubscribe("a/+").expect("UNSUBACK 0x11").unsubscribe("a.b").expect("UNSUBACK 0x11")
		p.publish(message("a/b", 2), "before")
		c.expect("PUBLISH a/b qos=2 id=1 before").unsubscribe("a/b").expect("UNSUBACK 0x00")
		p.publish(message("a/b", 2), "after")
		c.ack(mqtt.PUBREC, 1).expect("PUBREL 1").expectNoMore()
	}},
	{"4.8.2-3 shared subscriptions", all, func(s site) {
		p := s.connect("p").publish(retained("t", 1), "retained")
		a, b, other := s.connect("a").subscribe("$share/g/t", 0), s.connect("b").subscribe("$share/g/t", 1), s.connect("other").subscribe("$share/h/+", 0)
		p.publish(message("t", 2), "1", "2")
		a.expect("PUBLISH t 1").unsubscribe("$share/g/t").next()
		p.publish(message("t", 2), "3")
		b.expect("PUBLISH t qos=1 id=1 2", "PUBLISH t qos=1 id=2 3").expectNoMore()
		other.expect("PUBLISH t 1", "PUBLISH t 2", "PUBLISH t 3")
	}},
	{"4.8.2-4 4.8.2-5 4.8.2-6 what a member leaves behind", only5, func(s site) {
		a := s.connect("a").subscribe("$share/g/t", 2)
		s.connect("p").publish(message("t", 2), "once").publish(message("t", 1), "refused", "again")
		b := s.connect("b").subscribe("$share/g/t", 2)
		a.expect("PUBLISH t qos=2 id=1 once", "PUBLISH t qos=1 id=2 refused", "PUBLISH t qos=1 id=3 again").sendHex("40 03 0002 80").drop()
		b.expect("PUBLISH t qos=1 id=1 again").expectNoMore()
	}},
}

// faults are packets that end their own connection, with a reason in version 5.
func faults() (checks []check) {
	for _, fault := range []struct {
		name     string
		in3, in5 string
		reason   mqtt.Reason
	}{
		{"1.5.4-1 a surrogate", "30 05 0003 eda080", "30 06 0003 eda080 00", mqtt.MalformedPacket},
		{"1.5.4-2 U+0000", "30 03 0001 00", "30 04 0001 00 00", mqtt.MalformedPacket},
		{"1.5.5-1 a long length", "c0 8000", "c0 8000", mqtt.MalformedPacket},
		{"a length of five bytes", "30 ffffffff01", "30 ffffffff01", mqtt.MalformedPacket},
		{"2.1.3-1 3.6.1-1 flags of PUBREL", "60 02 0001", "60 02 0001", mqtt.MalformedPacket},
		{"3.8.1-1 flags of SUBSCRIBE", "80 06 0001 000161 00", "80 07 0001 00 000161 00", mqtt.MalformedPacket},
		{"3.10.1-1 flags of UNSUBSCRIBE", "a0 05 0001 000161", "a0 06 0001 00 000161", mqtt.MalformedPacket},
		{"3.14.1-1 flags of DISCONNECT", "e1 00", "e1 00", mqtt.MalformedPacket},
		{"2.2.1-3 identifier 0", "32 05 000161 0000", "32 06 000161 0000 00", mqtt.ProtocolError},
		{"3.1.0-2 a second CONNECT", "10 0c 0004 4d515454 04 02 0000 0000", "10 0d 0004 4d515454 05 02 0000 00 0000", mqtt.ProtocolError},
		{"3.3.1-2 DUP with QoS 0", "38 03 000161", "38 04 000161 00", mqtt.ProtocolError},
		{"3.3.1-4 QoS 3", "36 05 000161 0001", "36 06 000161 0001 00", mqtt.MalformedPacket},
		{"3.3.2-2 a wildcard in a topic", "30 03 000123", "30 04 000123 00", mqtt.TopicNameInvalid},
		{"4.7.3-1 an empty topic", "30 02 0000", "30 03 0000 00", mqtt.ProtocolError},
		{"a topic past its packet", "30 02 0005", "30 02 0005", mqtt.MalformedPacket},
		{"3.8.3-2 no filter", "82 02 0001", "82 03 0001 00", mqtt.ProtocolError},
		{"3.10.3-2 nothing to unsubscribe", "a2 02 0001", "a2 03 0001 00", mqtt.ProtocolError},
		{"3.8.3-5 reserved options", "82 06 0001 000161 04", "82 07 0001 00 000161 40", mqtt.MalformedPacket},
		{"4.7.1-1 a wildcard within a level", "82 07 0001 00026123 00", "82 08 0001 00 00026123 00", mqtt.TopicFilterInvalid},
		{"a server's packet", "d0 00", "d0 00", mqtt.ProtocolError},
		{"4.12.1-1 AUTH without a method", "f0 00", "f0 00", mqtt.ProtocolError},
		{"3.2.2-15 too large", "30 ffffff7f", "30 ffffff7f", mqtt.PacketTooLarge},
		{"3.3.2-8 alias 0", "", "30 07 000161 03 230000", mqtt.TopicAliasInvalid},
		{"3.3.2-9 an alias too high", "", "30 07 000161 03 230041", mqtt.TopicAliasInvalid},
		{"3.3.2-14 a wildcard in a response topic", "", "30 08 000161 04 08000123", mqtt.ProtocolError},
		{"3.3.4-6 a subscription identifier", "", "30 06 000161 02 0b01", mqtt.ProtocolError},
		{"a property twice", "", "30 08 000161 04 0100 0100", mqtt.ProtocolError},
		{"another packet's property", "", "30 07 000161 03 210001", mqtt.MalformedPacket},
		{"3.8.3-4 a shared No Local", "", "82 10 0001 00 000a 2473686172652f672f61 04", mqtt.ProtocolError},
		{"4.8.2-1 a share without a filter", "", "82 0e 0001 00 0008 2473686172652f67 00", mqtt.TopicFilterInvalid},
		{"an expiry for a session that had none", "", "e0 07 00 05 1100000001", mqtt.ProtocolError},
	} {
		versions := oasis
		if fault.in3 == "" {
			versions = only5
		}
		checks = append(checks, check{fault.name, versions, func(s site) {
			s.connect("c").sendHex(map[mqtt.Version]string{mqtt.V311: fault.in3, mqtt.V5: fault.in5}[s.version]).expectClose(fault.reason)
		}})
	}
	return checks
}
