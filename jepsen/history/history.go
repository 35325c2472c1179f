// Package history records what clients and faults did during a run.
//
// It imports nothing of the project.
package history

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"os"
	"time"
)

// Kind names an operation. A workload may declare kinds of its own.
type Kind string

// Operations of clients.
const (
	Publish Kind = "publish"
	Deliver Kind = "deliver" // starts when the consumer was asked for: the broker may have sent it any time since
	Ack     Kind = "ack"     // is OK only once it is known to be committed
	Requeue Kind = "requeue" // likewise
	Reject  Kind = "reject"  // likewise; it does not requeue
	Drained Kind = "drained" // the workload's queues were seen empty
	Seek    Kind = "seek"    // a channel asks for a stream, from an offset
	Redrive Kind = "redrive"
	Change  Kind = "change" // of a live queue's arguments or policies
	Declare Kind = "declare"
	Delete  Kind = "delete"
	Get     Kind = "get"
	Hold    Kind = "hold" // a stretch in which a connection is known to have owned an exclusive queue
	Reclaim Kind = "reclaim"

	Measure  Kind = "measure"  // of the messages that are ready in a queue
	Waiting  Kind = "waiting"  // dead letters were seen to wait in a queue
	Blocked  Kind = "blocked"  // a quota held a publisher back
	Absent   Kind = "absent"   // a new subscriber was served, and got no value of a topic
	Backup   Kind = "backup"   // the taking of one that was later restored
	Restored Kind = "restored" // a message in the restored backup of the same Channel
)

// Operations of the suite itself.
const (
	Round   Kind = "round" // from a group of faults' start until service is back
	Fault   Kind = "fault"
	Recover Kind = "recover"
	Hashes  Kind = "hashes"
	Start   Kind = "start" // of a node's process
	Crash   Kind = "crash" // an exit that no fault explains

	Dropped Kind = "dropped" // a queue's final count of drops for one reason
	Folded  Kind = "folded"  // stands for Count messages that were each confirmed, delivered once and acked
)

// Outcome is what the client knows of an operation's effect.
type Outcome string

const (
	OK      Outcome = "ok"      // it took effect between Start and End
	Failed  Outcome = "failed"  // it never takes effect
	Unknown Outcome = "unknown" // it may take effect at any time after Start, or never
)

// Message identifies one publish. None is sent twice, but by MQTT's QoS 2, which must take it once.
type Message struct {
	Channel int `json:"channel"` // unique in the run
	Number  int `json:"number"`  // counts up on its channel
}

// Preloaded is the empty message that a stream has at an offset before the run starts. No operation publishes it.
func Preloaded(offset int64) Message { return Message{Channel: -1, Number: int(offset)} }

// IsPreloaded tells whether the message is one of those.
func (m Message) IsPreloaded() bool { return m.Channel < 0 }

// Op is one operation. Times count from the start of the run, on one monotonic clock.
type Op struct {
	Workload string        `json:"workload,omitempty"`
	Kind     Kind          `json:"kind"`
	Outcome  Outcome       `json:"outcome"`
	Start    time.Duration `json:"start_ns"`
	End      time.Duration `json:"end_ns"`
	Node     string        `json:"node,omitempty"`
	Channel  int           `json:"channel,omitempty"`

	Queue       string   `json:"queue,omitempty"`
	Targets     []string `json:"targets,omitempty"` // the queues in which a publish must end up
	Message     Message  `json:"message,omitzero"`
	Commit      Message  `json:"commit,omitzero"` // the first message of a publish's transaction
	Source      Message  `json:"source,omitzero"` // the delivery that the same transaction acks
	Redelivered bool     `json:"redelivered,omitempty"`
	Damaged     bool     `json:"damaged,omitempty"` // the body is not the one that was sent
	Missing     bool     `json:"missing,omitempty"` // the broker knew no such queue
	Settled     bool     `json:"settled,omitempty"` // a get's ack is known to be committed
	Count       int      `json:"count,omitempty"`

	Wait     time.Duration `json:"wait_ns,omitempty"` // before which a publish must not arrive
	Key      string        `json:"key,omitempty"`     // by which a publish is deduplicated or hashed
	Offset   int64         `json:"offset,omitempty"`  // in a stream
	Priority uint8         `json:"priority,omitempty"`

	Name   string            `json:"name,omitempty"` // of a fault, or the reason of a drop
	Note   string            `json:"note,omitempty"`
	Hashes map[string]string `json:"hashes,omitempty"` // by node
}

// History is a run's operations, ordered by End.
type History []Op

// Of returns the operations of one kind.
func (h History) Of(kind Kind) History {
	return h.Where(func(op Op) bool { return op.Kind == kind })
}

// Where returns the operations that keep accepts.
func (h History) Where(keep func(Op) bool) (kept History) {
	for _, op := range h {
		if keep(op) {
			kept = append(kept, op)
		}
	}
	return kept
}

// Confirmed counts the operations of one kind that are OK.
func (h History) Confirmed(kind Kind) (count int) {
	for _, op := range h {
		count += op.Confirms(kind)
	}
	return count
}

// Confirms counts the operations of one kind that are OK, among those that op stands for.
func (op Op) Confirms(kind Kind) int {
	switch {
	case op.Kind == kind && op.Outcome == OK:
		return 1
	case op.Kind == Folded && (kind == Publish || kind == Deliver):
		return op.Count
	default:
		return 0
	}
}

// Save writes the history as compressed JSON lines.
func (h History) Save(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	compressed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // the level is valid
	encoder := json.NewEncoder(compressed)
	for _, op := range h {
		err = encoder.Encode(op)
		if err != nil {
			break
		}
	}
	return errors.Join(err, compressed.Close(), file.Close())
}
