package fedtest

import (
	"slices"
	"strings"
	"testing"
)

// Another Warren stands for RabbitMQ here: a migration's links need only AMQP of it.
func TestMigrationDrainsLoseNothing(t *testing.T) {
	t.Parallel()
	old, home := Start(t, "old", 1), Start(t, "home", 1)
	enter := func(phase string, bounds Object) {
		home.Put("parameters/migration/%2F/rabbitmq", Object{"value": Object{"phase": phase, "uri": old.URI(), "bounds": bounds}})
	}
	awaitFailure := func(queue, text string) {
		type link struct{ Queue, Error string }
		AwaitList(home, "federation-links", "a link says "+text, func(all []link) bool {
			return slices.ContainsFunc(all, func(l link) bool { return l.Queue == queue && strings.Contains(l.Error, text) })
		})
	}
	unlink := func() {
		home.Delete("parameters/migration/%2F/rabbitmq")
		AwaitList(home, "federation-links", "no link is left", func(all []any) bool { return len(all) == 0 })
	}

	// Each drain of a queue that deletes itself is cut short by a length limit.
	old.Put(Route("queues", "fleeting"), Object{"durable": true, "auto_delete": true})
	home.Put(Route("queues", "fleeting"), Object{"durable": true, "auto_delete": true, "arguments": Object{"x-max-length": 10}})
	old.Send("", "fleeting", Numbers(1, 30)...)
	enter("finishing", Object{})
	home.AwaitReady("fleeting", 10)
	unlink()
	old.AwaitReady("fleeting", 20)

	for _, site := range []*Site{old, home} {
		site.Queue("heavy", Object{"x-max-length-bytes": 10})
	}
	old.Send("", "heavy", "oldest")
	home.Send("", "heavy", "newest")
	bounds := Object{"fleeting": Object{"max-length": old.Ready("fleeting") + 4, "max-length-bytes": 1 << 53}}
	enter("undoing", bounds)
	awaitFailure("fleeting", "full")
	home.AwaitReady("fleeting", 6)

	awaitFailure("heavy", "yet to report")
	bounds["heavy"] = Object{"max-length": 1 << 53, "max-length-bytes": 10, "messages": 1, "bytes": 6}
	enter("undoing", bounds)
	awaitFailure("heavy", "12 bytes")
	old.Expect("heavy", "oldest")
	old.Expect("heavy", "newest")
}
