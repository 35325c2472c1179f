package fsm

// This file lists every difference between machine versions. Old logs are
// replayed, and old nodes run beside new ones, so any other change to state or
// effects parts the replicas. Code asks for a behaviour, never for a number.

// behaviour is the machine version that brings it.
type behaviour uint32

const (
	// A link gets a copy of each message of a consistent-hash exchange, and no share of its keys.
	linksCopyFromHash behaviour = 2

	// A link's message and its backlog stay until a queue has them.
	linksLoseNothing behaviour = 2
)

// has tells whether a behaviour is in force.
func (m *Machine) has(b behaviour) bool { return m.state.MachineVersion >= uint32(b) }
