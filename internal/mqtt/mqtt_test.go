package mqtt

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

func unhex(t testing.TB, text string) []byte {
	data, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// matches follows the standard's words, one level at a time.
func matches(filter, topic []string) bool {
	switch {
	case len(filter) > 0 && filter[0] == "#":
		return true
	case len(filter) == 0 || len(topic) == 0:
		return len(filter) == len(topic)
	default:
		return (filter[0] == "+" || filter[0] == topic[0]) && matches(filter[1:], topic[1:])
	}
}

func TestSeekFindsJustTheTopicsThatMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(words ...string) string {
		levels := make([]string, 1+random.IntN(4))
		for i := range levels {
			levels[i] = words[random.IntN(len(words))]
		}
		return strings.Join(levels, "/")
	}
	var topics []string
	for range 400 {
		topics = append(topics, join("a", "a.", "a0", "a!", "b", "", "$s"))
	}
	slices.Sort(topics)
	topics = slices.DeleteFunc(slices.Compact(topics), func(topic string) bool { return topic == "" })
	for range 1000 {
		filter := join("a", "a.", "b", "", "$s", "+", "+", "#")
		if !ValidFilter(filter) {
			continue
		}
		want := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool {
			return StartsWithWildcard(filter) && topic[0] == '$' || !matches(strings.Split(filter, "/"), strings.Split(topic, "/"))
		})
		var got []string
		for i := 0; i < len(topics); {
			found, next := Seek(filter, topics[i])
			if found {
				got, next = append(got, topics[i]), topics[i]+"\x00"
			}
			if next == "" {
				break
			}
			i, _ = slices.BinarySearch(topics, next)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q finds %q, not %q", filter, got, want)
		}
	}
}

func TestFilters(t *testing.T) {
	for filter, want := range map[string]bool{
		"#": true, "+": true, "/": true, "a/+/#": true, "$share/g/#": true, "$share": true,
		"": false, "a#": false, "#/a": false, "a/+b": false, "$share/g": false, "$share//a": false, "$share/+/a": false, "$share/g/": false,
	} {
		if _, _, valid := SplitShare(filter); valid != want {
			t.Errorf("%q: valid is %v", filter, valid)
		}
	}
}

// The bytes are laid out by hand from the standard, since a round trip would hide a mistake made both ways.
func TestPacketsHaveTheStandardsBytes(t *testing.T) {
	will := &Publish{Topic: []byte("w"), QoS: 1, Retain: true, Properties: Properties{}.AppendNumber(WillDelay, 5)}
	connect := Connect{Version: V5, CleanStart: true, KeepAliveSeconds: 10, ClientID: "c", Will: will, WillPayload: []byte("x"), User: []byte("u")}
	publish := Publish{Topic: []byte("a/b"), QoS: 2, Dup: true, PacketID: 10, Properties: Properties{}.AppendNumber(SubscriptionID, 200), PayloadBytes: 200}
	subscribe := Subscribe{Type: SUBSCRIBE, PacketID: 1, Subscriptions: []Subscription{{"a", 1 | NoLocal}}}
	for want, got := range map[string][]byte{
		"10 1d 0004 4d515454 05 ae 000a 00 000163 05 1800000005 000177 000178 000175": connect.Append(nil),
		"3c d301 0003 612f62 000a 03 0bc801":                                          publish.Append(nil, V5),
		"82 07 0001 00 000161 05":                                                     subscribe.Append(nil, V5),
		"62 03 0102 92":                                                               Ack{PUBREL, 258, PacketIDNotFound}.Append(nil, V5),
		"62 02 0102":                                                                  Ack{PUBREL, 258, PacketIDNotFound}.Append(nil, V311),
		"90 04 0001 02 80":                                                            Suback{SUBACK, 1, []Reason{2, NotAuthorized}}.Append(nil, V311),
		"b0 02 0001":                                                                  Suback{UNSUBACK, 1, []Reason{0}}.Append(nil, V311),
		"20 02 00 00":                                                                 Connack{SessionPresent: true}.Append(nil, V31),
	} {
		if !bytes.Equal(got, unhex(t, want)) {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

// checkStored stores a publish, and checks that a subscriber would get the same.
func checkStored(t *testing.T, p *Publish) {
	key, encoded := new(Storer).Store(p, time.Now)
	var stored amqp.Properties
	if err := stored.Parse(encoded); err != nil || stored.Headers.Validate() != nil || len(key) > amqp.MaxShortString {
		t.Fatalf("%+v is stored as %q and %x", p, key, encoded)
	}
	if topic := AppendTopic(nil, key, stored.Headers); !bytes.Equal(topic, p.Topic) || QoSOf(&stored) != p.QoS || RetainOf(&stored) != p.Retain {
		t.Fatalf("%+v comes back as %q with %+v", p, topic, stored)
	}
	passedOn := func(list Properties) (kept []Property) {
		for each := range list.All() {
			if ofMessage.has(each.ID) && each.ID != MessageExpiry {
				kept = append(kept, each)
			}
		}
		slices.SortStableFunc(kept, func(a, b Property) int { return int(a.ID) - int(b.ID) })
		return kept
	}
	if got, want := passedOn(Properties{}.AppendStored(&stored)), passedOn(p.Properties); !reflect.DeepEqual(got, want) {
		t.Fatalf("the properties %+v come back as %+v", want, got)
	}
}

func FuzzPackets(f *testing.F) {
	long := []byte(strings.Repeat("é.", 100))
	awkward := Properties{}.AppendData(ContentType, long).AppendData(CorrelationData, []byte{0xFF}).AppendData(ResponseTopic, long).
		AppendNumber(PayloadFormat, 0).AppendNumber(MessageExpiry, 1<<32-1)
	for _, name := range []string{"a", "CC", "a", topicHeader, string(long)} {
		awkward = awkward.Append(Property{ID: UserProperty, Name: []byte(name), Data: []byte("v")})
	}
	for _, version := range []Version{V31, V311, V5} {
		for _, packet := range [][]byte{
			(&Publish{Topic: long, QoS: 2, Retain: true, PacketID: 1, Properties: awkward}).Append(nil, version),
			(&Publish{Topic: []byte("a/*"), Properties: Properties{}.AppendData(CorrelationData, nil)}).Append(nil, version),
			(&Connect{Version: version, Will: &Publish{Topic: long, Properties: awkward}, User: long, Password: long}).Append(nil),
			Subscribe{Type: SUBSCRIBE, PacketID: 1, Subscriptions: []Subscription{{"$share/g/+/#", 2}}}.Append(nil, version),
			Ack{PUBREC, 1, QuotaExceeded}.Append(nil, version),
			Disconnect{Properties: Properties{}.AppendNumber(SessionExpiry, 1)}.Append(nil, version),
		} {
			f.Add(packet, uint8(version-V31))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, pick uint8) {
		version := V31 + Version(pick%3)
		h, err := ParseHeader(data, version)
		if err != nil || h.Bytes == 0 {
			return
		}
		body := data[h.Bytes:min(len(data), h.PacketBytes())]
		switch h.Type {
		case PUBLISH:
			var p Publish
			payloadAt, err := p.Parse(h, body, version)
			if err != nil || payloadAt == 0 || !ValidTopic(p.Topic) {
				return
			}
			if again := p.Append(nil, version); !bytes.Equal(again, data[:h.Bytes+payloadAt]) {
				t.Fatalf("%x is encoded again as %x", data, again)
			}
			checkStored(t, &p)
		case CONNECT:
			var c Connect
			if c.Parse(body) == nil && c.Will != nil && ValidTopic(c.Will.Topic) {
				checkStored(t, c.Will)
			}
		case SUBSCRIBE, UNSUBSCRIBE:
			s, err := ParseSubscribe(h.Type, body, version)
			if err == nil && !bytes.HasSuffix(s.Append(nil, version), body) {
				t.Fatalf("%x is read as %+v", body, s)
			}
		default:
			_, _ = ParseAck(h.Type, body, version)
			_, _ = ParseDisconnect(body, version)
			_, _ = ParseConnack(body, version)
			_, _ = ParseSuback(h.Type, body, version)
		}
	})
}

// Whatever another protocol publishes must reach a subscriber as a well-formed packet.
func FuzzStoredMessages(f *testing.F) {
	headers := amqp.Table{}.Append(topicHeader, amqp.String("a.b")).Append(replyKeyHeader, amqp.String("#")).Append("n", amqp.Int64(1)).
		Append(userHeader, amqp.String("\x26\x00")).Append(formatHeader, amqp.Int64(7)).Append("\xff", amqp.String("\x00"))
	f.Add([]byte("a.b"), (&amqp.Properties{Flags: amqp.HasHeaders | amqp.HasContentType, Headers: headers, ContentType: []byte{0}}).Append(nil))
	f.Add([]byte("\xff+#\x00"), []byte{0, 0})
	f.Fuzz(func(t *testing.T, key, encoded []byte) {
		var stored amqp.Properties
		if stored.Parse(encoded) != nil || stored.Headers.Validate() != nil {
			return
		}
		topic, list := AppendTopic(nil, key, stored.Headers), Properties{}.AppendStored(&stored)
		if err := list.check(ofMessage); err != nil || !ValidTopic(topic) || !ValidText(topic) {
			t.Fatalf("topic %q, properties %x: %v", topic, list, err)
		}
	})
}
