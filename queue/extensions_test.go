package queue

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// reload is what a restart makes of a structure.
func reload[T any, P interface {
	*T
	Encode(wire.StreamWriter)
	Decode(*wire.StreamReader)
}](t *testing.T, frozen T) (restored T) {
	t.Helper()
	var encoded bytes.Buffer
	w := wire.NewStreamWriter(&encoded)
	P(&frozen).Encode(w)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	r := wire.NewStreamReader(&encoded)
	P(&restored).Decode(r)
	if err := r.End(); err != nil {
		t.Fatal(err)
	}
	return restored
}

func anyItem(random *rand.Rand, number uint64) Item {
	return Item{Number: number, Message: command.Message{
		Extent: command.Extent{Index: number / 7, Offset: random.Uint32N(1000), Length: 9}, BodyBytes: random.Uint32N(9),
	}}
}

func TestScheduleAgreesWithASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var s Schedule
	var model []timed
	var now command.Millis
	for step := range uint64(6000) {
		if step < 4000 {
			added := timed{anyItem(random, step+1), now + 1 + command.Millis(random.IntN(2000))}
			added.Deadline, added.Returns = command.Millis(random.IntN(3)), random.Uint32N(2)
			s.Add(&added.Item, added.due)
			i, _ := slices.BinarySearchFunc(model, added, compareTimed)
			model = slices.Insert(model, i, added)
		}
		for now++; len(model) > 0 && model[0].due <= now; model = model[1:] {
			due := s.Due()
			if got, ok := s.Pop(now); !ok || got != model[0].Item || due != model[0].due {
				t.Fatalf("step %d: %+v at %d, want %+v", step, got, due, model[0])
			}
		}
		if _, early := s.Pop(now); early || s.Len() != len(model) {
			t.Fatalf("step %d: %d items, want %d", step, s.Len(), len(model))
		}
		if step%500 == 0 {
			s = reload(t, s.Freeze())
			if listed := len(slices.Collect(s.All())); listed != len(model) {
				t.Fatalf("step %d: %d listed, want %d", step, listed, len(model))
			}
		}
	}
}

func TestWindowAgreesWithAListOfKeys(t *testing.T) {
	for _, limits := range []WindowLimits{{Size: 1}, {Size: 1500}, {Size: 1500, TTL: 900}, {Size: 50, TTL: 40}} {
		random := rand.New(rand.NewPCG(2, 0))
		var w Window
		var now command.Millis
		type addition struct {
			place int64
			at    command.Millis
		}
		latest, added := map[Key]addition{}, int64(0)
		for step := range 10_000 {
			if now += command.Millis(random.IntN(2)); step%3000 == 2999 {
				now += 800
				w = reload(t, w.Freeze())
			}
			key := KeyOf(amqp.Int64(random.Int64N(2 * limits.Size)))
			last, seen := latest[key]
			want := seen && added-last.place < limits.Size && (limits.TTL == 0 || now <= last.at+limits.TTL)
			if w.Has(key, limits, now) != want || int64(w.Len()) > limits.Size {
				t.Fatalf("%+v, step %d: want %v, with %d keys", limits, step, want, w.Len())
			}
			if !want {
				w.Add(key, limits, now)
				added++
				latest[key] = addition{added, now}
			}
		}
	}
}

func TestKeysFollowValuesAndNotTheirEncodings(t *testing.T) {
	one := KeyOf(amqp.Int64(1))
	if KeyOf(amqp.Int16(1)) != one || KeyOf(amqp.String("1")) == one || KeyOf(amqp.String(string(amqp.Int64(1).AppendCanonical(nil)))) == one {
		t.Error("an integer's key")
	}
	if KeyOf(amqp.String("a")) != KeyOf(amqp.Value{Kind: amqp.KindBytes, Data: []byte("a")}) || KeyOf(amqp.Void()) != (Key{}) {
		t.Error("a text's key, or a void's")
	}
}

func TestBackoffGrowsToItsMaximum(t *testing.T) {
	b := Backoff{Causes: Failed, Min: 100, Max: 250}
	got := []command.Millis{b.Delay(Failed, 1), b.Delay(Failed, 2), b.Delay(Failed, 3), b.Delay(Returned, 1)}
	if !slices.Equal(got, []command.Millis{100, 200, 250, 0}) {
		t.Error(got)
	}
	if got := (Backoff{Failed, MaxSpanMillis, MaxSpanMillis}).Delay(Failed, math.MaxUint32); got != MaxSpanMillis {
		t.Error(got)
	}
}

func TestRemovingFromTheMiddleAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	var r Ready
	var model []Item
	var last uint64
	listed := func(r *Ready, skip int) (items []Item) {
		for item := range r.From(skip) {
			items = append(items, *item)
		}
		return items
	}
	for round := range 60 {
		for range random.IntN(300) {
			last++
			item := anyItem(random, last)
			item.Priority = uint8(random.IntN(12) / 10 * (1 + random.IntN(2)))
			r.Push(&item)
			model = append(model, item)
		}
		var out []Item
		for range min(random.IntN(200), r.Len()) {
			out = append(out, r.Pop())
		}
		for i := range out {
			r.Return(&out[i])
		}
		frozen, before := r.Freeze(), listed(&r, 0)

		first := 1 + random.Uint64N(last)
		items, next := r.Between(first, first+400)
		from, _ := slices.BinarySearchFunc(model, first, func(i Item, n uint64) int { return cmp.Compare(i.Number, n) })
		to := from + len(items)
		if !slices.Equal(items, model[from:to]) || to < len(model) && (next != model[to].Number || next <= first+400) {
			t.Fatalf("round %d: %d items from %d, and then %d", round, len(items), first, next)
		}
		keepOneIn := 1 + random.IntN(4)*random.IntN(50)
		items = slices.DeleteFunc(items, func(Item) bool { return random.IntN(keepOneIn) == 0 })
		r.Remove(items)
		model = slices.DeleteFunc(model, func(i Item) bool { return slices.Contains(items, i) })

		if round%2 == 0 {
			r = reload(t, r.Freeze())
		}
		want := slices.SortedStableFunc(slices.Values(model), func(a, b Item) int { return cmp.Compare(b.Priority, a.Priority) })
		var size int64
		for _, item := range want {
			size += int64(item.Message.BodyBytes)
		}
		if skip := random.IntN(len(want) + 1); r.Len() != len(want) || r.Bytes() != size || !slices.Equal(listed(&r, skip), want[skip:]) {
			t.Fatalf("round %d: the queue differs from its model", round)
		}
		if !slices.Equal(listed(&frozen, 0), before) {
			t.Fatalf("round %d: a frozen copy changed", round)
		}
	}
	for n := r.Len(); n > 0; n-- {
		if r.Pop(); len(listed(&r, max(n-2, 0))) != min(n-1, 1) {
			t.Fatalf("miscounted with %d left", n-1)
		}
	}
}

type pageLog [][]byte

func (l pageLog) Read(e command.Extent) ([]byte, error) { return l[e.Index], nil }

func TestStreamAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	var s Stream
	var log pageLog
	var model []Record
	var cursor Cursor
	var at command.Millis
	var offset uint64
	for step := range 8000 {
		switch roll := random.IntN(20); {
		case roll < 9:
			at += command.Millis(random.IntN(3))
			r := Record{Item: anyItem(random, uint64(len(model)+1)), At: at, Wall: at + 7, Filter: random.Uint64N(3) << 60}
			if step%1000 < 3 {
				r.Message.Overlay = command.Overlay(strings.Repeat("x", MaxStoredPageBytes))
			}
			s.Append(r, 8)
			model = append(model, r)
		case roll < 10 && s.Unstored() > 0:
			page := s.UnstoredPage(0)
			if len(page) > MaxStoredPageBytes {
				t.Fatalf("step %d: a page of %d bytes is offered to the log", step, len(page))
			}
			s.Store(page, command.Extent{Index: uint64(len(log)), Length: uint32(len(page))}, true)
			log = append(log, page)
		case roll < 10+step/2000*4 && s.Len() > 0:
			if err := s.DropOldest(log); err != nil || s.Len() > 0 && s.OldestAt() != model[s.First()].At {
				t.Fatalf("step %d: the oldest is from %d: %v", step, s.OldestAt(), err)
			}
		case step%50 == 0:
			s = reload(t, *s.Freeze())
		}
		if s.Len() == 0 {
			continue
		}
		if offset++; offset < s.First() || offset >= s.Next() || random.IntN(20) == 0 {
			offset = s.First() + random.Uint64N(uint64(s.Len()))
		}
		if got, err := s.Record(offset, &cursor, log); err != nil || *got != model[offset] {
			t.Fatalf("step %d: offset %d differs: %v", step, offset, err)
		}
		since := model[offset].At
		want := s.First() + uint64(slices.IndexFunc(model[s.First():], func(r Record) bool { return r.At >= since }))
		if got, err := s.Since(0, since+7, log); err != nil || got != want {
			t.Fatalf("step %d: time %d starts at %d, want %d: %v", step, since, got, want, err)
		}
	}
	if len(log) < 50 || s.First() < 1000 {
		t.Fatalf("only %d pages were stored and %d records dropped", len(log), s.First())
	}
}
