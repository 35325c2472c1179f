package routing

import "github.com/warren-broker/warren/internal/amqp"

// fanoutIndex matches every message with every binding.
type fanoutIndex[T comparable] struct{ bound targetSet[T] }

func (x *fanoutIndex[T]) Add(_ string, _ amqp.Table, target T) { x.bound.add(target) }

func (x *fanoutIndex[T]) Remove(_ string, _ amqp.Table, target T) { x.bound.remove(target) }

func (x *fanoutIndex[T]) Match(_ *Message, out []T) []T { return append(out, x.bound.targets...) }
