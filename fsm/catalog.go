package fsm

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/google/btree"
)

const treeDegree = 16

// sortedMap finds objects by key and lists them in order. The zero value is empty.
type sortedMap[K cmp.Ordered, T any] struct {
	byKey  map[K]T
	sorted *btree.BTreeG[keyed[K, T]]
}

// catalog is a sortedMap by name.
type catalog[T any] = sortedMap[string, T]

type keyed[K, T any] struct {
	key    K
	object T
}

func (c *sortedMap[K, T]) get(key K) T { return c.byKey[key] }

func (c *sortedMap[K, T]) len() int { return len(c.byKey) }

// first is the zero value if there is none.
func (c *sortedMap[K, T]) first() (object T) {
	if c.len() > 0 {
		first, _ := c.sorted.Min()
		object = first.object
	}
	return object
}

// put tells whether it replaced an object.
func (c *sortedMap[K, T]) put(key K, object T) bool {
	if c.byKey == nil {
		c.byKey = map[K]T{}
		c.sorted = btree.NewWithFreeListG(treeDegree, func(a, b keyed[K, T]) bool { return a.key < b.key }, btree.NewFreeListG[keyed[K, T]](0))
	}
	c.byKey[key] = object
	_, replaced := c.sorted.ReplaceOrInsert(keyed[K, T]{key, object})
	return replaced
}

// remove tells whether the object was there.
func (c *sortedMap[K, T]) remove(key K) bool {
	if _, found := c.byKey[key]; !found {
		return false
	}
	delete(c.byKey, key)
	c.sorted.Delete(keyed[K, T]{key: key})
	return true
}

// from yields the objects from a key on. The loop must not put or remove.
func (c *sortedMap[K, T]) from(key K) iter.Seq[T] {
	return func(yield func(T) bool) {
		if c.sorted != nil {
			c.sorted.AscendGreaterOrEqual(keyed[K, T]{key: key}, func(n keyed[K, T]) bool { return yield(n.object) })
		}
	}
}

// all needs keys that are not negative.
func (c *sortedMap[K, T]) all() iter.Seq[T] {
	var lowest K
	return c.from(lowest)
}

// listOf describes each object of a sortedMap.
func listOf[K cmp.Ordered, T, Info any](c *sortedMap[K, T], describe func(T) Info) []Info {
	list := make([]Info, 0, c.len())
	for object := range c.all() {
		list = append(list, describe(object))
	}
	return list
}

// inOrder returns a map's values by ascending key.
func inOrder[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
