package command

import "github.com/warren-broker/warren/internal/wire"

// The ops of the audit trail.
const (
	OpAttributed Op = 108
	OpNoteAct    Op = 109
)

// Actor is who did something, and from where. The broker itself has no User.
type Actor struct {
	User     string `cbor:",omitempty"`
	Outside  bool   `cbor:",omitzero"` // the user logged in by a token or a directory, and is no stored one
	Host     string `cbor:",omitempty"`
	Protocol string `cbor:",omitempty"`
}

// Attributed is another command, which the audit trail puts down to an Actor
// and not to the connection that it comes on. It is answered as that command is.
type Attributed struct {
	Actor   Actor
	Inner   Op
	Payload []byte
}

// Attribute wraps a command.
func Attribute(c Command, actor Actor) Attributed {
	return Attributed{Actor: actor, Inner: c.Op(), Payload: wire.Marshal(c)}
}

// NoteAct is administration that records what a node has done outside the
// machine, such as sending a backup.
type NoteAct Act

func (Attributed) Op() Op { return OpAttributed }
func (NoteAct) Op() Op    { return OpNoteAct }

// Act is something that was done. It holds no secret.
type Act struct {
	Action   string // such as "queue.purge"
	VHost    string `cbor:",omitempty"`
	Object   string `cbor:",omitempty"`
	Detail   string `cbor:",omitempty"`
	Messages uint64 `cbor:",omitempty"` // that it has cost
}

// AuditRecord is one entry of the audit trail. The cost of a new limit goes on
// rising until its queues are within it.
type AuditRecord struct {
	ID   uint64 // counts from 1
	Wall Millis
	Actor
	Act
}
