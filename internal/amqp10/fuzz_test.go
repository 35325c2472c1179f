package amqp10

import (
	"bytes"
	"slices"
	"testing"
	"time"

	library "github.com/Azure/go-amqp"

	"github.com/warren-broker/warren/internal/amqp"
)

// libraryMessages come from another encoder than ours.
func libraryMessages(t testing.TB) (encoded [][]byte) {
	values := map[string]any{
		"x-a": int8(-1), "b": int16(-2), "c": int32(3), "d": int64(-400), "e": uint8(5), "f": uint16(6), "g": uint32(0), "h": uint64(1 << 63),
		"i": float32(1.5), "j": 2.5, "k": true, "l": nil, "m": []byte{1}, "n": time.UnixMilli(5000), "o": library.UUID{7},
	}
	for _, m := range []*library.Message{
		{Data: [][]byte{[]byte("one")}, Header: &library.MessageHeader{Durable: true, TTL: time.Second}, ApplicationProperties: values},
		{Data: [][]byte{{1}, {2}}, Footer: library.Annotations{"x-sum": 1}, DeliveryAnnotations: library.Annotations{"x-hop": 1}},
		{Value: values, Annotations: library.Annotations{"x-cc": []string{"a"}, "x-map": values, "x-list": []any{1, []bool{true}}, int64(1): 2}},
		{Sequence: [][]any{{1}, {"two"}}, Properties: &library.MessageProperties{MessageID: []byte{1}, CorrelationID: library.UUID{1}, ReplyTo: new("/queues/a%20")}},
	} {
		data, err := m.MarshalBinary()
		if err != nil {
			t.Fatal(err)
		}
		encoded = append(encoded, data)
	}
	return encoded
}

func TestNumbersKeepTheirValuesIn091(t *testing.T) {
	var m Message
	if err := m.Parse(libraryMessages(t)[0]); err != nil {
		t.Fatal(err)
	}
	table := Content(m.Application).Table()
	for name, want := range map[string]int64{"x-a": -1, "b": -2, "c": 3, "d": -400, "e": 5, "f": 6, "g": 0} {
		field, _ := table.Get(name)
		there, ok := field.Int()
		back, _ := FromField(field).Int()
		if !ok || there != want || back != want {
			t.Errorf("%s is %d in 0-9-1 and %d back in 1.0, want %d", name, there, back, want)
		}
	}
	if field, found := table.Get("h"); found {
		t.Errorf("a ulong that fits no type of 0-9-1 became %s", field)
	}
}

func TestAMessageIsReadAndWrittenWithoutAllocating(t *testing.T) {
	payload, err := (&library.Message{
		Header: &library.MessageHeader{Durable: true}, Properties: &library.MessageProperties{MessageID: uint64(1)},
		ApplicationProperties: map[string]any{"tenant": "a"}, Data: [][]byte{make([]byte, 1024)},
	}).MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	var converter Converter
	frame := append((&Transfer{DeliveryID: Some(1)}).AppendFrame(nil, 0, len(payload)), payload...)
	out := make([]byte, 0, 4096)
	if allocations := testing.AllocsPerRun(100, func() {
		var transfer Transfer
		var m Message
		f, _, _ := ParseFrame(frame, len(frame))
		_, _ = transfer.Parse(f.Fields), m.Parse(f.Payload)
		properties, _ := converter.Convert(&m)
		d := Delivery{Original: m, HasOriginal: true}
		_ = d.Properties.Parse(properties)
		d.AppendHead(transfer.AppendFrame(m.AppendStored(out), 0, 0))
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// FuzzMessage checks that what is accepted is valid in 0-9-1, and is delivered with its bare message unchanged.
func FuzzMessage(f *testing.F) {
	for _, seed := range libraryMessages(f) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var m, stored, delivered Message
		var converter Converter
		if m.Parse(payload) != nil {
			return
		}
		properties, refusal := converter.Convert(&m)
		if refusal != nil {
			return
		}
		stored.ParseStored(m.AppendStored(nil))
		d := Delivery{Original: stored, HasOriginal: true}
		if err := d.Properties.Parse(properties); err != nil || d.Properties.Headers.Validate() != nil {
			t.Fatalf("the properties are malformed: %q", properties)
		}
		err := delivered.Parse(slices.Concat(d.AppendHead(nil), stored.BodyPrefix, m.Body, stored.Footer))
		if err != nil && Content(m.Annotations).Len() < MaxEntries-2 {
			t.Fatal(err)
		}
		bare := slices.Concat(delivered.Properties, delivered.Application, delivered.BodyPrefix, delivered.Body, delivered.Footer)
		if !bytes.HasSuffix(payload, bare) {
			t.Fatalf("the bare message became %q", bare)
		}
	})
}

// FuzzFrom091 checks that any properties make a message that another decoder can read.
func FuzzFrom091(f *testing.F) {
	headers := amqp.Table{}.Append("x-é", amqp.Array(amqp.Void())).Append("\xff", amqp.String("\xff")).Append("t", amqp.Timestamp(1<<63))
	f.Add((&amqp.Properties{Flags: 0xfffc, Headers: headers, ContentType: []byte("é"), ReplyTo: []byte("a b"), MessageID: []byte{0xff}}).Append(nil))
	f.Fuzz(func(t *testing.T, properties []byte) {
		var d Delivery
		if d.Properties.Parse(properties) != nil || d.Properties.Headers.Validate() != nil {
			return
		}
		var m library.Message
		if err := m.UnmarshalBinary(AppendDataPrefix(d.AppendHead(nil), 0)); err != nil {
			t.Fatal(err)
		}
	})
}

// FuzzFrame reads any frame as each performative.
func FuzzFrame(f *testing.F) {
	source := Terminus{Type: SourceType, Address: "/queues/q", Capabilities: Symbols("a")}
	f.Add((&Open{ContainerID: "c", Properties: FromTable(amqp.Table{}.Append("a", amqp.Bool(true)))}).AppendFrame(nil))
	f.Add((&Attach{Name: "n", Source: source.Value()}).AppendFrame(nil, 1))
	f.Add((&Transfer{Tag: []byte{1}, State: InTransaction([]byte{1}, Accepted)}).AppendFrame(nil, 1, 0))
	f.Add((&Detach{Cause: Errorf(NotFound, "gone")}).AppendFrame(nil, 1))
	f.Add([]byte("\x00\x00\x00\x10\x02\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, _, err := ParseFrame(data, 1<<17)
		if err != nil {
			return
		}
		for _, performative := range []interface{ Parse(Value) *Error }{&Open{}, &Begin{}, &Flow{}, &Transfer{}, &Disposition{}, &Detach{}} {
			_ = performative.Parse(frame.Fields)
		}
		var attach Attach
		if attach.Parse(frame.Fields) != nil || source.Parse(attach.Source, SourceType) != nil {
			return
		}
		attach.Source = source.Value()
		if _, _, err := ParseFrame(attach.AppendFrame(nil, 0), 1<<20); err != nil {
			t.Fatalf("the answer to an attach is malformed: %v", err)
		}
	})
}
