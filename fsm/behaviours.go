package fsm

// This file lists every difference between machine versions. Old logs are
// replayed, and old nodes run beside new ones, so any other change to state or
// effects parts the replicas. Code asks for a behaviour, never for a number.

// behaviour is the machine version that brings it.
type behaviour uint32

const (
	// A dead letter that no queue takes waits, unless its strategy is
	// at-most-once, and counts towards its queue's length limit meanwhile.
	deadLettersWait behaviour = 2

	// A delayed message that must reach a queue waits on if none is bound when it is due.
	delayedMessagesWait behaviour = 2

	// A message expires wherever it stands in its queue, and not only at the front.
	messagesExpireAnywhere behaviour = 2

	// Without a window, a queue frees a deduplication key when its message leaves.
	keysLeaveWithMessages behaviour = 2

	// A policy passes over the types of queue that it does on RabbitMQ.
	policiesFollowTypes behaviour = 2

	// Each drop is counted by its reason, and a redrive says why it skips.
	dropsCounted behaviour = 2

	// The only administrator cannot be deleted, or lose that tag.
	lastAdministratorStays behaviour = 2

	// A snapshot has waiting dead letters, and the keys of queued messages.
	secondSnapshotFormat behaviour = 2

	// A link gets a copy of each message of a consistent-hash exchange, and no share of its keys.
	linksCopyFromHash behaviour = 2

	// A publish may be itemized, and may carry the sections of AMQP 1.0.
	amqp10Messages behaviour = 2
)

// has tells whether a behaviour is in force.
func (m *Machine) has(b behaviour) bool { return m.state.has(b) }

func (s *machineRecord) has(b behaviour) bool { return s.MachineVersion >= uint32(b) }
