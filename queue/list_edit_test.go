package queue

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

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
