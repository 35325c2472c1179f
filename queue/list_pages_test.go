package queue

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/wire"
)

// pagedQueue is a Ready with a log for its pages, and a plain slice that must agree with it.
type pagedQueue struct {
	Ready
	log   pageLog
	model []Item
	last  uint64
}

func (q *pagedQueue) push(count int, deadline func() command.Millis) {
	for range count {
		q.last++
		extent := command.Extent{Index: 1e6 + q.last/1000, Offset: uint32(q.last % 1000 * 104), Length: 100}
		item := Item{Number: q.last, Deadline: deadline(), Message: command.Message{Extent: extent, BodyBytes: 64}}
		q.Push(&item)
		q.model = append(q.model, item)
	}
	for _, page := range slices.Collect(q.EachUnstoredPage) {
		at := command.Extent{Index: uint64(len(q.log)), Length: uint32(len(page))}
		q.log = append(q.log, page)
		q.Store(page, at, q.log)
	}
}

func (q *pagedQueue) restore(t *testing.T) {
	var stream bytes.Buffer
	w, frozen := wire.NewStreamWriter(&stream), q.Freeze()
	frozen.Encode(w)
	frozen.EncodePaging(w)
	r := wire.NewStreamReader(&stream)
	r.Fail(w.Flush())
	q.Ready = Ready{}
	q.Decode(r)
	q.DecodePaging(r, q.log)
	if err := r.End(); err != nil {
		t.Fatal(err)
	}
}

func TestALongQueueKeepsFewOfItsRunsInMemory(t *testing.T) {
	q := pagedQueue{log: pageLog{}}
	q.push(200_000, func() command.Millis { return 0 })
	if len(q.plain.runs) > 3*pageRuns || q.UnstoredPages() != 0 {
		t.Fatalf("%d runs, and %d pages to store", len(q.plain.runs), q.UnstoredPages())
	}
	clear(q.log) // the spans must do
	var covered uint64
	q.Walk(func(extents ...command.Extent) {
		if e := extents[0]; e.Index >= 1e6 {
			covered += uint64(e.Length+4) / 104
		}
	}, func(*command.Message) { covered++ })
	if covered != q.last {
		t.Fatalf("a walk covers %d of %d messages", covered, q.last)
	}
}

func TestAPagedQueueAgreesWithASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	q := pagedQueue{log: pageLog{}}
	var now command.Millis
	var out []Item
	for range 12 {
		q.push(12_000, func() command.Millis {
			if random.IntN(3000) > 0 {
				return 0
			}
			return now + 1 + command.Millis(random.IntN(4))
		})
		for range random.IntN(12_000) {
			if item := q.Pop(); item != q.model[0] {
				t.Fatalf("popped %+v, not %+v", item, q.model[0])
			}
			out, q.model = append(out, q.model[0]), q.model[1:]
		}
		random.Shuffle(len(out), func(i, k int) { out[i], out[k] = out[k], out[i] })
		back := out[:len(out)/2]
		for i := range back {
			q.Return(&back[i])
			q.PackReturned()
		}
		q.model, out = sortedByNumber(q.model, back), out[len(back):]
		now++
		for len(q.TakeExpired(now)) > 0 {
		}
		q.model = slices.DeleteFunc(q.model, func(item Item) bool { return item.Expired(now) })
		q.restore(t)
		skip := random.IntN(len(q.model))
		if got := collect(&q.Ready, skip); !slices.Equal(got, q.model[skip:]) || q.Len() != len(q.model) {
			t.Fatalf("after %d the queue lists %d of %d, and the model has %d", skip, len(got), q.Len(), len(q.model))
		}
	}
	if len(q.log) == 0 {
		t.Fatal("no page was stored")
	}
}
