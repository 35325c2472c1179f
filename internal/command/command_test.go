package command

import (
	"reflect"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/wire"
)

func entryOf(b *Buffer) []byte { return AppendSection(AppendHeader(nil, 3, 4), 7, b.Bytes()) }

func TestNeighbouringAcksBecomeOneRange(t *testing.T) {
	var b Buffer
	for _, tag := range []DeliveryTag{1, 2, 3, 5} {
		b.Settle(1, Settle{Op: OpAck, First: tag, Last: tag})
	}
	b.Settle(1, Settle{Op: OpReject, First: 6, Last: 6})
	b.Settle(2, Settle{Op: OpReject, First: 7, Last: 7})
	var got []Settle
	for s := NewScanner(entryOf(&b)); s.Next(); {
		settle, err := ParseSettle(s.Op, s.Payload)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, settle)
	}
	if want := []Settle{{OpAck, 0, 1, 3}, {OpAck, 0, 5, 5}, {OpReject, 0, 6, 6}, {OpReject, 0, 7, 7}}; !reflect.DeepEqual(got, want) {
		t.Fatalf("%+v", got)
	}
}

func TestEachCommandDecodesAsItsOwnOp(t *testing.T) {
	for op := range opTable {
		if c, err := Decode(op, wire.Marshal(struct{}{})); err != nil || c.Op() != op {
			t.Errorf("op %d: %T, %v", op, c, err)
		}
	}
}

func TestNamesNeedNotBeText(t *testing.T) {
	want := BindQueue{Source: "\xff\x00", Arguments: amqp.Table{}.Append("k", amqp.Int16(1))}
	if got, err := Decode(want.Op(), wire.Marshal(want)); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%+v, %v", got, err)
	}
}

func TestWhatANewerBuildWroteIsRefused(t *testing.T) {
	if _, err := Decode(OpQos, wire.Marshal(struct{ Novel bool }{})); err == nil {
		t.Error("an unknown field was accepted")
	}
	entry := ClusterEntry()
	entry[0]++
	if _, err := ParseHeader(entry); err == nil {
		t.Error("an unknown format was accepted")
	}
}

func FuzzDecode(f *testing.F) {
	var b Buffer
	b.Add(1, DeclareQueue{Queue: Queue{Name: "q"}})
	b.Stage(1, []byte((&Changes{Chunks: []Extent{{1, 2, 3}}, Deaths: []Death{{Queue: "q", RoutingKeys: []string{"k"}}}}).Overlay()))
	b.Publish(1, Mandatory, &Envelope{RoutingKey: []byte("q"), Properties: []byte{0, 0}, Body: []byte("body")})
	b.Settle(1, Settle{Op: OpNack, First: 1, Last: 9})
	b.Written(1, 9)
	f.Add(entryOf(&b))
	f.Fuzz(func(t *testing.T, entry []byte) {
		if _, err := ParseHeader(entry); err != nil {
			return
		}
		for s := NewScanner(entry); s.Next(); {
			if string(entry[int(s.End)-len(s.Payload):s.End]) != string(s.Payload) {
				t.Fatal("End does not locate the payload")
			}
			_, _ = ParseSettle(s.Op, s.Payload)
			_, _ = ParseWritten(s.Payload)
			Overlay(s.Payload).Changes()
			if _, stored, err := ParsePublish(s.Payload); err == nil {
				_ = new(Content).Open(&Message{}, stored, amqp.Table{}.Append("added", amqp.Void()))
			}
			if c, err := Decode(s.Op, s.Payload); err == nil {
				if _, err := Decode(s.Op, wire.Marshal(c)); err != nil {
					t.Fatalf("%+v does not survive encoding: %v", c, err)
				}
			}
		}
	})
}
