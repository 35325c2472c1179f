package queue

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

type held struct {
	item   Item
	at     command.Millis
	source int
}

func (h held) Split() (held, Item, command.Millis)    { return held{source: h.source}, h.item, h.at }
func (h held) Join(item Item, at command.Millis) held { return held{item, at, h.source} }

func TestLedgerAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var ledger Ledger[held]
	model := map[command.DeliveryTag]held{}
	var last command.DeliveryTag
	for step := range 60_000 {
		tag := last - command.DeliveryTag(random.IntN(3*looseDeliveries))
		switch roll := random.IntN(10_000); {
		case roll < 6000:
			last++
			model[last] = held{randomItem(random, random.Uint64N(1e6)), command.Millis(step), random.IntN(3)}
			*ledger.Add(last) = model[last]
		case roll < 9996:
			e := ledger.Find(tag)
			if want, found := model[tag]; found != (e != nil) || found && e.Delivery != want {
				t.Fatalf("tag %d gave %+v", tag, e)
			}
			if e != nil {
				ledger.Remove(e)
				delete(model, tag)
			}
		case roll < 9997 && tag < last:
			for e := range ledger.Through(tag) {
				ledger.Remove(e)
			}
			maps.DeleteFunc(model, func(other command.DeliveryTag, _ held) bool { return other <= tag })
		default:
			var rebuilt Ledger[held]
			for _, tag := range slices.Sorted(maps.Keys(model)) {
				*rebuilt.Add(tag) = model[tag]
			}
			frozen := Freeze(&ledger, func(shape held) held { return shape })
			if ledger.Len() != len(model) || !reflect.DeepEqual(slices.Collect(frozen.Blocks()), slices.Collect(rebuilt.Blocks())) {
				t.Fatalf("step %d: the ledger has %d deliveries, and differs from one with the model's %d", step, ledger.Len(), len(model))
			}
		}
	}
}

func TestAnUnackedDeliveryTakesAFewBytes(t *testing.T) {
	var ledger Ledger[held]
	for i := range uint32(100_000) {
		extent := command.Extent{Index: uint64(i / 1000), Offset: i % 1000 * 104, Length: 100}
		*ledger.Add(command.DeliveryTag(i + 1)) = held{item: Item{Number: uint64(i), Message: command.Message{Extent: extent, BodyBytes: 64}}, at: 1e12}
	}
	size := 0
	for _, b := range ledger.blocks {
		size += cap(b.Data)
	}
	if size > 12*ledger.Len() || cap(ledger.latest.entries) > 2*looseDeliveries {
		t.Fatalf("%d packed bytes, and room for %d loose deliveries", size, cap(ledger.latest.entries))
	}
}

func TestLedgerStaysSmallBehindOneOldDelivery(t *testing.T) {
	var ledger Ledger[held]
	ledger.Add(1)
	for tag := command.DeliveryTag(2); tag < 100_000; tag++ {
		ledger.Add(tag)
		if tag > 6 {
			ledger.Remove(ledger.Find(tag - 5))
		}
	}
	if ledger.Len() != 6 || ledger.Find(1) == nil || cap(ledger.latest.entries) > 64 {
		t.Fatalf("%d deliveries in room for %d", ledger.Len(), cap(ledger.latest.entries))
	}
}
