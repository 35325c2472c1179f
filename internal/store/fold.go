package store

import (
	"cmp"
	"iter"
	"slices"
)

const (
	// Extents at most this far apart become one range, so that a batch of messages costs one
	// range and not one each. Raising it would ask older packs for bytes that they left out.
	maxGapBytes = 64
	// foldBatch is how many ranges are held uncompressed at a time.
	foldBatch = 1 << 16
)

// fold reduces extents, in any order and with repeats, to a rangeSet. It works like a merge
// sort whose runs are compressed, so memory follows the size of the result.
func fold(extents iter.Seq[Extent]) *rangeSet {
	var batch []Extent
	var runs []*rangeSet // each is more than twice as long as the next
	mergeLastTwo := func() {
		n := len(runs)
		runs[n-2], runs[n-1] = union(runs[n-2], runs[n-1]), nil
		runs = runs[:n-1]
	}
	flush := func() {
		slices.SortFunc(batch, compareExtents)
		var run rangeJoiner
		for _, e := range batch {
			run.add(e)
		}
		batch, runs = batch[:0], append(runs, run.finish())
		for len(runs) > 1 && runs[len(runs)-2].count <= 2*runs[len(runs)-1].count {
			mergeLastTwo()
		}
	}
	for e := range extents {
		if e.Length == 0 || len(batch) > 0 && batch[len(batch)-1].absorb(e) {
			continue
		}
		batch = append(batch, e)
		if len(batch) == foldBatch {
			flush()
		}
	}
	flush()
	for len(runs) > 1 {
		mergeLastTwo()
	}
	return runs[0]
}

func compareExtents(a, b Extent) int {
	if a.Index != b.Index {
		return cmp.Compare(a.Index, b.Index)
	}
	return cmp.Compare(a.Offset, b.Offset)
}

// absorb grows e over next, if that starts inside it or shortly after it.
func (e *Extent) absorb(next Extent) bool {
	if next.Index != e.Index || next.Offset < e.Offset || uint64(next.Offset) > e.end()+maxGapBytes {
		return false
	}
	e.Length = uint32(max(e.end(), next.end())) - e.Offset
	return true
}

func union(a, b *rangeSet) *rangeSet {
	var result rangeJoiner
	result.set.encoded = make([]byte, 0, len(a.encoded)+len(b.encoded))
	left, right := a.seek(0, 0), b.seek(0, 0)
	for left.valid() || right.valid() {
		next := &right
		if !right.valid() || left.valid() && compareExtents(left.current, right.current) < 0 {
			next = &left
		}
		result.add(next.current)
		next.advance()
	}
	return result.finish()
}

// rangeJoiner builds a rangeSet from ascending extents that may overlap.
type rangeJoiner struct {
	set     rangeSet
	pending Extent
}

func (j *rangeJoiner) add(e Extent) {
	if j.pending.Length > 0 {
		if j.pending.absorb(e) {
			return
		}
		j.set.add(j.pending)
	}
	j.pending = e
}

func (j *rangeJoiner) finish() *rangeSet {
	if j.pending.Length > 0 {
		j.set.add(j.pending)
	}
	return &j.set
}
