package queue

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

func randomItem(random *rand.Rand, number uint64) Item {
	item := Item{Number: number, Priority: uint8(random.IntN(3) * 127), Message: command.Message{
		Extent:    command.Extent{Index: random.Uint64N(1 << 40), Offset: random.Uint32(), Length: random.Uint32()},
		BodyBytes: random.Uint32(),
	}}
	if random.IntN(4) == 0 {
		item.Deadline, item.Message.Overlay = command.Millis(random.Int64()), command.Overlay("overlay"[:random.IntN(8)])
	}
	return item
}

func collect(r *Ready, skip int) (items []Item) {
	for item := range r.From(skip) {
		items = append(items, *item)
	}
	return items
}

type encoded interface {
	Encode(wire.StreamWriter)
	Decode(*wire.StreamReader)
}

func recode(t *testing.T, from, to encoded) {
	t.Helper()
	var stream bytes.Buffer
	w := wire.NewStreamWriter(&stream)
	from.Encode(w)
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	r := wire.NewStreamReader(&stream)
	to.Decode(r)
	if err := r.End(); err != nil {
		t.Fatal(err)
	}
}

func TestReadyAgreesWithASortedSlice(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ready, frozen Ready
		var model, frozenModel, taken []Item
		insert := func(item Item) {
			i := slices.IndexFunc(model, func(other Item) bool { return precedes(item, other) })
			if i < 0 {
				i = len(model)
			}
			model = slices.Insert(model, i, item)
		}
		for step := range 8000 {
			pushes := 70 - 50*(step/2000%2) // grow past several runs, then drain
			switch roll := random.IntN(100); {
			case roll < pushes:
				item := randomItem(random, uint64(step))
				ready.Push(&item)
				insert(item)
			case roll < 90 && len(model) > 0:
				if front, got := ready.Front(), ready.Pop(); got != model[0] || front != got {
					t.Fatalf("seed %d, step %d: popped %+v, want %+v", seed, step, got, model[0])
				}
				taken, model = append(taken, model[0]), model[1:]
			case roll < 99 && len(taken) > 0:
				i := random.IntN(len(taken))
				taken[i].Returns++
				ready.Return(&taken[i])
				insert(taken[i])
				taken = slices.Delete(taken, i, i+1)
			case roll == 99:
				skip := random.IntN(len(frozenModel) + 1)
				if !slices.Equal(collect(&frozen, skip), frozenModel[skip:]) {
					t.Fatalf("seed %d, step %d: a frozen copy has changed", seed, step)
				}
				frozen, frozenModel = ready.Freeze(), slices.Clone(model)
				if random.IntN(2) == 0 {
					ready = Ready{}
					recode(t, &frozen, &ready)
				}
			}
			if ready.Len() != len(model) {
				t.Fatalf("seed %d, step %d: length %d, want %d", seed, step, ready.Len(), len(model))
			}
		}
	}
}

func TestABacklogTakesAFewBytesAMessage(t *testing.T) {
	var list List
	for i := range uint32(100 * runItems) {
		list.Push(&Item{Number: uint64(i), Message: command.Message{BodyBytes: 64, Extent: command.Extent{Index: uint64(i / 1000), Offset: i % 1000 * 104, Length: 100}}})
	}
	size := 0
	for _, sealed := range list.runs {
		size += cap(sealed.run)
	}
	if each := float64(size) / float64(len(list.runs)*runItems); each > 8 {
		t.Fatalf("%.1f bytes a message", each)
	}
}

func TestRotationServesPrioritiesThenTurns(t *testing.T) {
	var r Rotation[string]
	seats := []Turn[string]{{Consumer: "low"}, {Consumer: "a"}, {Consumer: "b"}, {Consumer: "c"}}
	for i := range seats {
		r.Join(&seats[i], int64(min(i, 1)))
	}
	r.Advance()
	seats[1].Leave()
	r.Join(&seats[1], 1)
	seats[2].Leave()
	if got := slices.Collect(r.All()); !slices.Equal(got, []string{"c", "a", "low"}) {
		t.Fatal(got)
	}
}

func TestOnlyAQuorumQueueWithSomewhereToSendHasADefaultDeliveryLimit(t *testing.T) {
	deadLetters := amqp.Table{}.Append("dead-letter-exchange", amqp.String("dlx"))
	for want, from := range map[int64][]Sources{
		20: {{Type: command.Quorum, Policy: deadLetters}},
		Unlimited: {
			{Type: command.Quorum}, {Type: command.Classic, Policy: deadLetters},
			{Type: command.Quorum, Policy: deadLetters, Arguments: amqp.Table{}.Append("x-delivery-limit", amqp.Int64(-1))},
		},
	} {
		for _, sources := range from {
			if got := sources.Settings().DeliveryLimit; got != want {
				t.Errorf("%+v: limit %d, want %d", sources, got, want)
			}
		}
	}
}
