package fsm

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	maxFormerArguments  = 16
	maxChangedArguments = 64
	maxArgumentsBytes   = 128 << 10
)

// formerArguments are those that a queue has had, the original first. The list
// is replaced on each change, so snapshots and views share it.
type formerArguments []amqp.Table

func (f formerArguments) accepts(arguments amqp.Table) bool {
	return slices.ContainsFunc(f, func(former amqp.Table) bool {
		_, differs := queue.Inequivalent(arguments, former)
		return !differs
	})
}

// with forgets the oldest but for the original, when the list is full.
func (f formerArguments) with(arguments amqp.Table) formerArguments {
	switch {
	case f.accepts(arguments):
		return f
	case len(f) < maxFormerArguments:
		return slices.Concat(f, formerArguments{arguments})
	default:
		return slices.Concat(f[:1], f[2:], formerArguments{arguments})
	}
}

// checkArgumentsEquivalent lets in an application that has not heard of a change.
func (q *queueState) checkArgumentsEquivalent(wanted amqp.Table) *amqp.Error {
	name, differs := queue.Inequivalent(wanted, q.Arguments)
	if !differs || q.features != nil && q.features.Former.accepts(wanted) {
		return nil
	}
	err := inequivalentArgument(name, q.describe(), wanted, q.Arguments)
	err.Text += "; 'warren set-arguments' changes a live queue"
	return err
}

func (m *Machine) setArguments(ch *channel, c command.SetArguments) *amqp.Error {
	q, err := ch.useQueue(c.Queue, configure)
	if err != nil {
		return err
	}
	arguments, err := q.changedArguments(c)
	if err != nil {
		return err
	}
	if argumentDiffers("x-dead-letter-exchange", arguments, q.Arguments) || argumentDiffers("x-dead-letter-routing-key", arguments, q.Arguments) {
		if err := ch.connection.allowForwarding("queue", q.Name, arguments, "x-dead-letter-exchange"); err != nil {
			return err
		}
	}
	if _, differs := queue.Inequivalent(arguments, q.Arguments); differs {
		e := q.useFeatures()
		e.Former = e.Former.with(q.Arguments)
	}
	q.Arguments = arguments
	m.reconfigure(q)
	if !q.isTemporary() {
		m.blame(q, m.nextAct())
	}
	m.revision++
	return nil
}

func (q *queueState) changedArguments(c command.SetArguments) (amqp.Table, *amqp.Error) {
	if err := c.Arguments.Validate(); err != nil {
		return nil, amqp.ChannelError(amqp.PreconditionFailed, "invalid arguments for %s: %v", q.describe(), err)
	}
	changes := len(c.Remove)
	for name, value := range c.Arguments.All() {
		changes++
		if isPolicyKey, _ := queue.CheckPolicyKey(string(name), value, false); isPolicyKey {
			return nil, invalidArgument(string(name), q.describe(), "as an argument its name is x-"+string(name))
		}
	}
	if changes > maxChangedArguments || len(c.Arguments) > maxArgumentsBytes {
		return nil, tooManyArguments(q)
	}
	arguments := q.Arguments.Without(c.Remove...).Merge(nil, c.Arguments)
	if len(arguments) > maxArgumentsBytes {
		return nil, tooManyArguments(q)
	}
	if argumentDiffers("x-queue-type", arguments, q.Arguments) {
		return nil, invalidArgument("x-queue-type", q.describe(), "the type of a queue cannot change")
	}
	if argumentDiffers("x-single-active-consumer", arguments, q.Arguments) && len(q.consumers)+q.unacked > 0 {
		return nil, invalidArgument("x-single-active-consumer", q.describe(), "it cannot change while the queue has consumers or unacked messages")
	}
	if name, err := queue.CheckArguments(q.Type, arguments); err != nil {
		return nil, invalidArgument(name, q.describe(), err.Error())
	}
	return arguments, nil
}

func tooManyArguments(q *queueState) *amqp.Error {
	return amqp.ChannelError(amqp.PreconditionFailed, "a change to %s may name at most %d arguments, and leave it at most %d bytes of them",
		q.describe(), maxChangedArguments, maxArgumentsBytes)
}

func argumentDiffers(name string, a, b amqp.Table) bool {
	first, inFirst := a.Get(name)
	second, inSecond := b.Get(name)
	return inFirst != inSecond || inFirst && !first.Equivalent(second)
}
