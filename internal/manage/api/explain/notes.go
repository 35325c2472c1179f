package explain

import (
	"fmt"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

const repeatNote = "The %s %q has this x-deduplication-header in its window, and drops the message as a repeat."

// notesOn says where a message does not fare as the bindings alone suggest.
func notesOn(way *command.Explanation, headers amqp.Table) []string {
	notes := []string{}
	note := func(format string, args ...any) {
		if len(notes) < maxListed {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	header, _ := headers.Get("x-delay")
	delay, _ := header.Int()
	meetsDelayedExchange := false
	for _, visit := range way.Exchanges {
		x := &visit.Exchange
		meetsDelayedExchange = meetsDelayedExchange || x.Type == routing.DelayedType
		switch {
		case visit.Repeat:
			note(repeatNote, "exchange", x.Name)
		case visit.Delay > 0:
			note("The exchange %q holds it for %v, and then routes it by the bindings of that time.", x.Name, time.Duration(visit.Delay)*time.Millisecond)
		case x.Type != routing.DelayedType || visit.Released:
		case delay < 0:
			note("Its x-delay is negative, as after a delay that has passed, so the exchange %q routes it at once.", x.Name)
		default:
			note("The exchange %q routes it at once, for it has no x-delay from 1 to 4294967295 milliseconds.", x.Name)
		}
	}
	if first := &way.Exchanges[0].Exchange; first.Internal {
		note("The exchange %q is internal: it takes messages from other exchanges, and refuses a publisher's.", first.Name)
	}
	if delay > 0 && !meetsDelayedExchange {
		note("Its x-delay has no effect, for no exchange on its way has the type %s.", routing.DelayedType)
	}
	for _, queue := range way.Queues {
		if queue.Repeat {
			note(repeatNote, "queue", queue.Name)
		} else if queue.Full {
			note("The queue %q is full, and rejects messages until it has room.", queue.Name)
		}
	}
	return notes
}
