package routing

import (
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
)

// randomIndex sends each message to one target, picked by the message's Seed.
type randomIndex[T comparable] struct {
	name    func(T) string
	targets []randomTarget[T] // by name, so that all replicas pick alike
}

type randomTarget[T comparable] struct {
	target   T
	name     string
	bindings int
}

// AtRandom makes the index of a LocalRandom exchange. Targets have distinct names.
func AtRandom[T comparable](name func(T) string) Index[T] { return &randomIndex[T]{name: name} }

func (x *randomIndex[T]) find(name string) (int, bool) {
	return slices.BinarySearchFunc(x.targets, name, func(t randomTarget[T], name string) int { return strings.Compare(t.name, name) })
}

func (x *randomIndex[T]) Add(_ string, _ amqp.Table, target T) {
	name := x.name(target)
	i, found := x.find(name)
	if !found {
		x.targets = slices.Insert(x.targets, i, randomTarget[T]{target: target, name: name})
	}
	x.targets[i].bindings++
}

func (x *randomIndex[T]) Remove(_ string, _ amqp.Table, target T) {
	i, found := x.find(x.name(target))
	if !found {
		return
	}
	x.targets[i].bindings--
	if x.targets[i].bindings == 0 {
		x.targets = slices.Delete(x.targets, i, i+1)
	}
}

func (x *randomIndex[T]) Match(m *Message, out []T) []T {
	if len(x.targets) == 0 {
		return out
	}
	return append(out, x.targets[scramble(m.Seed)%uint64(len(x.targets))].target)
}
