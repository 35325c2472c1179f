package routing

import "github.com/warren-broker/warren/internal/amqp"

// headersIndex looks up each header of a message to find the conditions that it
// meets. An "any" binding hangs on each of its conditions. An "all" binding is a
// path through a trie, its conditions in name order, so that a condition which
// many bindings share is one edge, and only paths that are met so far are walked.
type headersIndex[T comparable] struct {
	conditions branches[string, branches[string, condition[T]]] // by name, then canonical value
	all        allNode[T]

	round round
	met   []*condition[T]
	value []byte
}

// condition asks for a header with a certain value or, if that is void, with any value.
type condition[T comparable] struct {
	uses  int
	metIn round
	any   targetSet[T]
}

type allNode[T comparable] struct {
	next  branches[*condition[T], allNode[T]]
	bound targetSet[T]
}

type conditionKey struct{ name, value string }

// anyValue is void in canonical form.
const anyValue = string(amqp.KindVoid)

// conditionKeys gives a binding's conditions in name order.
func conditionKeys(arguments amqp.Table) (matchMode, []conditionKey) {
	mode, err := parseMatchMode(arguments)
	if err != nil {
		return matchMode{any: true}, nil // any of none, which no message meets
	}
	var keys []conditionKey
	for name, value := range arguments.Canonical().All() {
		if mode.isCondition(name) {
			keys = append(keys, conditionKey{string(name), string(bytesAsText(value).AppendCanonical(nil))})
		}
	}
	return mode, keys
}

func (x *headersIndex[T]) Add(_ string, arguments amqp.Table, target T) {
	mode, keys := conditionKeys(arguments)
	node := &x.all
	for _, key := range keys {
		c := x.conditions.ensure(key.name).ensure(key.value)
		c.uses++
		if mode.any {
			c.any.add(target)
		} else {
			node = node.next.ensure(c)
		}
	}
	if !mode.any {
		node.bound.add(target)
	}
}

func (x *headersIndex[T]) Remove(_ string, arguments amqp.Table, target T) {
	mode, keys := conditionKeys(arguments)
	path := make([]*condition[T], len(keys))
	for i, key := range keys {
		path[i] = x.release(key)
	}
	if mode.any {
		for _, c := range path {
			c.any.remove(target)
		}
	} else {
		x.all.remove(path, target)
	}
	x.met, x.value = nil, nil // met would keep removed conditions alive
}

// release gives up one use of a condition, and forgets it after the last.
func (x *headersIndex[T]) release(key conditionKey) *condition[T] {
	values := x.conditions.ensure(key.name)
	c := values.ensure(key.value)
	c.uses--
	if c.uses <= 0 {
		values.remove(key.value)
	}
	if values.empty() {
		x.conditions.remove(key.name)
	}
	return c
}

// remove reports whether it left n with no binding at or below it.
func (n *allNode[T]) remove(path []*condition[T], target T) (unused bool) {
	if len(path) == 0 {
		n.bound.remove(target)
	} else if child := n.next.get(path[0]); child != nil && child.remove(path[1:], target) {
		n.next.remove(path[0])
	}
	return n.bound.empty() && n.next.empty()
}

func (x *headersIndex[T]) Match(m *Message, out []T) []T {
	x.round++
	x.met = x.met[:0]
	for name, value := range m.Headers.All() {
		if values := lookup(&x.conditions, name); values != nil {
			x.value = bytesAsText(value).AppendCanonical(x.value[:0])
			x.meet(lookup(values, x.value))
			x.meet(values.get(anyValue))
		}
	}
	for _, c := range x.met {
		out = append(out, c.any.targets...)
	}
	return x.collectAll(&x.all, out)
}

func (x *headersIndex[T]) meet(c *condition[T]) {
	if c != nil && c.metIn != x.round {
		c.metIn = x.round
		x.met = append(x.met, c)
	}
}

// collectAll appends the targets at n, and below it along the edges that are met.
// It goes through the edges or the met conditions, whichever are fewer.
func (x *headersIndex[T]) collectAll(n *allNode[T], out []T) []T {
	out = append(out, n.bound.targets...)
	switch {
	case n.next.many == nil:
		if n.next.only != nil && n.next.onlyKey.metIn == x.round {
			out = x.collectAll(n.next.only, out)
		}
	case len(n.next.many) < len(x.met):
		for c, child := range n.next.many {
			if c.metIn == x.round {
				out = x.collectAll(child, out)
			}
		}
	default:
		for _, c := range x.met {
			if child := n.next.many[c]; child != nil {
				out = x.collectAll(child, out)
			}
		}
	}
	return out
}
