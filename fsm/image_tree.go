package fsm

import (
	"iter"

	"github.com/google/btree"
)

// imageTree holds images in the order of their keys.
type imageTree[K, I any] struct{ tree *btree.BTreeG[keyed[K, *I]] }

func newImageTree[K, I any](less func(a, b K) bool) imageTree[K, I] {
	return imageTree[K, I]{btree.NewG(treeDegree, func(a, b keyed[K, *I]) bool { return less(a.key, b.key) })}
}

func (t imageTree[K, I]) put(key K, image *I) { t.tree.ReplaceOrInsert(keyed[K, *I]{key, image}) }

func (t imageTree[K, I]) remove(key K) { t.tree.Delete(keyed[K, *I]{key: key}) }

func (t imageTree[K, I]) len() int { return t.tree.Len() }

// freeze takes constant time, and returns a copy that another goroutine may read.
func (t imageTree[K, I]) freeze() imageTree[K, I] { return imageTree[K, I]{t.tree.Clone()} }

func (t imageTree[K, I]) from(key K) iter.Seq2[K, *I] {
	return func(yield func(K, *I) bool) {
		t.tree.AscendGreaterOrEqual(keyed[K, *I]{key: key}, func(n keyed[K, *I]) bool { return yield(n.key, n.object) })
	}
}

func (t imageTree[K, I]) all() iter.Seq[*I] {
	return func(yield func(*I) bool) {
		t.tree.Ascend(func(n keyed[K, *I]) bool { return yield(n.object) })
	}
}
