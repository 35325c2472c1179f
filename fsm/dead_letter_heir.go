package fsm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// A queue that goes with its last consumer, its connection or its MQTT session
// leaves its dead letters to an heir: a queue that sends them on, and then goes
// too. Whoever gave a temporary queue a dead-letter exchange wants those kept.

// removeTemporary is removeQueue for one that nobody has ordered deleted.
func (m *Machine) removeTemporary(q *queueState) {
	if dead, _ := q.deadLetters(); dead > 0 && !q.deleted && !q.Reply && m.has(deadLettersWait) {
		m.bequeath(q, m.addHeir(q))
	}
	m.removeQueue(q)
}

// addHeir gives it arguments for what a policy may have set, since it has another name.
func (m *Machine) addHeir(q *queueState) *queueState {
	arguments := amqp.Table{}.Append("x-internal-purpose", amqp.String(command.HeirPurpose))
	if q.settings.HasDeadLetterExchange {
		arguments = arguments.Append("x-dead-letter-exchange", amqp.String(q.settings.DeadLetterExchange))
		if q.settings.HasDeadLetterKey {
			arguments = arguments.Append("x-dead-letter-routing-key", amqp.String(q.settings.DeadLetterKey))
		}
	}
	if q.settings.AtMostOnce {
		arguments = arguments.Append("x-dead-letter-strategy", amqp.String("at-most-once"))
	}
	record := queueRecord{Queue: command.Queue{Durable: q.Durable, Arguments: arguments}, Type: command.Classic, LastUsed: m.state.Now, HeirOf: q.Name}
	for record.Name == "" || q.vhost.queue(record.Name) != nil {
		record.ID = m.newID()
		record.Name = heirName(q.Name, record.ID)
	}
	m.state.Churn.QueuesCreated++
	return m.addQueue(q.vhost, record)
}

// heirName starts as the queue's does, so that permissions by prefix cover it.
func heirName(name string, id uint64) string {
	suffix := fmt.Sprint(".dead-letters.", id)
	return strings.ToValidUTF8(name[:min(len(name), amqp.MaxShortString-len(suffix))], "") + suffix
}

func (m *Machine) bequeath(q, heir *queueState) {
	heir.dead, q.dead = q.dead, queue.List{}
	if q.isBlocked() {
		to := heir.useFeatures()
		to.lines, q.features.lines = q.features.lines, nil
		to.Waiting = q.features.Waiting
	}
	m.schedule(heir)
}

// placeOfDeath is the queue that x-death names for this one's dead letters.
func (q *queueState) placeOfDeath() string { return cmp.Or(q.HeirOf, q.Name) }

// isSpentHeir also waits for the messages that a redrive has made ready in it.
func (q *queueState) isSpentHeir() bool {
	return q.HeirOf != "" && q.held()+q.unacked+len(q.consumers) == 0 && !q.isRedriving()
}
