package definitions

import (
	"errors"
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
)

// maxFormerArguments is as many as a queue remembers.
const maxFormerArguments = 16

// FormerArguments are those that a queue had before they were changed, and that a declare may still give.
func FormerArguments(q *command.QueueInfo) (former []jsontable.Table) {
	for _, arguments := range q.Extensions.FormerArguments {
		former = append(former, jsontable.Table(arguments))
	}
	return former
}

// history gives the commands that take a new queue through its former arguments to those that it has.
func (p *plan) history(e Queue, defaultType string) ([]command.Command, error) {
	if len(e.FormerArguments) > maxFormerArguments {
		return nil, fmt.Errorf("former_arguments has more than the limit of %d", maxFormerArguments)
	}
	var commands []command.Command
	var before amqp.Table
	for i, arguments := range append(e.FormerArguments, e.Arguments) {
		queue := e.Declared()
		queue.Arguments = amqp.Table(arguments)
		queue.Arguments = withType(queue, e.Type, defaultType)
		if err := cause(p.Rules.CheckQueue(queue, defaultType)); err != nil {
			return nil, fmt.Errorf("former_arguments[%d]: %w", i, err)
		}
		switch {
		case i == 0:
			commands = append(commands, command.DeclareQueue{Queue: queue})
		case !sameIn(before, queue.Arguments, queueTypeArgument):
			return nil, errors.New("former_arguments: x-queue-type cannot change")
		default:
			commands = append(commands, change(e.Name, before, queue.Arguments))
		}
		before = queue.Arguments
	}
	return commands, nil
}

func change(queue string, before, after amqp.Table) command.SetArguments {
	set := command.SetArguments{Queue: queue}
	for name, value := range after.All() {
		if !sameIn(before, after, string(name)) {
			set.Arguments = set.Arguments.Append(string(name), value)
		}
	}
	for name := range before.All() {
		if _, kept := after.Get(string(name)); !kept {
			set.Remove = append(set.Remove, string(name))
		}
	}
	return set
}

func sameIn(a, b amqp.Table, name string) bool {
	first, inFirst := a.Get(name)
	second, inSecond := b.Get(name)
	return inFirst == inSecond && (!inFirst || first.Equivalent(second))
}
