package fsm

// This file lists every difference between machine versions. Old logs are
// replayed, and old nodes run beside new ones, so any other change to state or
// effects parts the replicas. Code asks for a behaviour, never for a number.

// behaviour is the machine version that brings it.
type behaviour uint32

const (
	// A dead letter that no queue takes waits, unless its strategy is
	// at-most-once, and counts towards its queue's length limit meanwhile.
	// It outlasts a temporary queue.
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

	// An entry's work is bounded. Commands past the bound are deferred, and long ones run in steps.
	// Vhosts take turns with their timers, and a command runs only those of its own.
	workIsShared behaviour = 2

	// While a node is short of memory, what would take more waits or is refused. Many returned messages are packed.
	memoryLimitHolds behaviour = 2

	// A long queue keeps most of its index in the log, and a stored page has spans.
	queuesArePaged behaviour = 2

	// A vhost can be limited in its stored bytes and its rate of publishing.
	publishQuotas behaviour = 2

	// An operator's length limits count the messages that wait for a retry, and bound streams.
	operatorLimitsHold behaviour = 2

	// A snapshot has waiting dead letters, the keys of queued messages, packed deliveries and deferred commands.
	secondSnapshotFormat behaviour = 2

	// A federated message waits at its source while its exchange has no binding.
	linksAwaitBindings behaviour = 2

	// Administrative and destructive acts are recorded.
	actsAreAudited behaviour = 2

	// The machine remembers when its entries were applied, and so the age of each message.
	entriesAreDated behaviour = 2

	// A pattern may have look-around anywhere.
	lookAroundAnywhere behaviour = 2

	// A link may put messages straight into a queue, and have an upstream queue hand some over to its buffer.
	queuesAreLinked behaviour = 2

	// A link gets a copy of each message of a consistent-hash exchange, and no share of its keys.
	linksCopyFromHash behaviour = 2

	// A link that a user with limited permissions may have set under an earlier version has no permissions.
	linksHaveMakers behaviour = 2

	// A publish may be itemized, and may carry the sections of AMQP 1.0.
	amqp10Messages behaviour = 2

	// An exchange may have the type x-local-random.
	randomExchanges behaviour = 2
)

// has tells whether a behaviour is in force.
func (m *Machine) has(b behaviour) bool { return m.state.has(b) }

func (s *machineRecord) has(b behaviour) bool { return s.MachineVersion >= uint32(b) }
