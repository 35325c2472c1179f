package fsm

import (
	"iter"

	"github.com/google/btree"
)

const treeDegree = 16

// catalog finds objects by name and lists them in order. The zero value is empty.
type catalog[T any] struct {
	byName map[string]T
	sorted *btree.BTreeG[named[T]]
}

type named[T any] struct {
	name   string
	object T
}

func (c *catalog[T]) get(name string) T { return c.byName[name] }

func (c *catalog[T]) len() int { return len(c.byName) }

// put tells whether it replaced an object.
func (c *catalog[T]) put(name string, object T) bool {
	if c.byName == nil {
		c.byName = map[string]T{}
		c.sorted = btree.NewG(treeDegree, func(a, b named[T]) bool { return a.name < b.name })
	}
	c.byName[name] = object
	_, replaced := c.sorted.ReplaceOrInsert(named[T]{name, object})
	return replaced
}

// remove tells whether the object was there.
func (c *catalog[T]) remove(name string) bool {
	if _, found := c.byName[name]; !found {
		return false
	}
	delete(c.byName, name)
	c.sorted.Delete(named[T]{name: name})
	return true
}

// from yields the objects from a name on. The loop must not put or remove.
func (c *catalog[T]) from(name string) iter.Seq[T] {
	return func(yield func(T) bool) {
		if c.sorted != nil {
			c.sorted.AscendGreaterOrEqual(named[T]{name: name}, func(n named[T]) bool { return yield(n.object) })
		}
	}
}

func (c *catalog[T]) all() iter.Seq[T] { return c.from("") }

// listOf describes each object of a catalog.
func listOf[T, Info any](c *catalog[T], describe func(T) Info) []Info {
	list := make([]Info, 0, c.len())
	for object := range c.all() {
		list = append(list, describe(object))
	}
	return list
}
