package command

// Found gives a new cluster its name, the vhost "/" and its first user, who
// may do everything there. A second Found is ignored.
type Found struct {
	ClusterID      string
	ClusterName    string
	MachineVersion uint32
	User           User
	VHost          string `cbor:",omitzero" since:"2"` // the first; empty for "/"
}

// Refound gives a restored or recovered cluster its new id, and clears its size.
type Refound struct{ ClusterID string }

// RaiseVersion puts a newer behaviour in force. The version never falls.
type RaiseVersion struct{ MachineVersion uint32 }

// Resize records how many members the operator wants, or 0 for any number.
type Resize struct{ Size int }

// OpenEpoch starts an epoch for a node's process, and ends the one that it
// replaces. It is ignored unless Replaces is that node's latest epoch, open or
// ended, or 0 for a node that never had one.
type OpenEpoch struct {
	Node     NodeID
	NodeName string
	Replaces EpochID
	Token    uint64 // random, so that the process knows its own epoch
	Limits   Limits
}

// EndEpoch closes an epoch's connections. It is ignored if the epoch has ended.
type EndEpoch struct{ Epoch EpochID }

// ColdStart ends all epochs and drops what is not durable. It is ignored if an
// epoch was opened after the entry at index Seen.
type ColdStart struct{ Seen uint64 }

// SetAlarm raises or clears an alarm for an open epoch, whose end clears it too.
type SetAlarm struct {
	Epoch    EpochID
	Resource Resource
	Raised   bool
}

// Resource is what a node can run low on.
type Resource string

// The resources that raise alarms, by RabbitMQ's names.
const (
	Disk   Resource = "disk"
	Memory Resource = "memory"
)

// Limits are a node's settings that change what a command does. They enter the
// log with its epoch, and hold for that epoch's commands on every replica.
type Limits struct {
	Queues              int // in the cluster
	Exchanges           int // in the cluster
	Bindings            int // in the cluster
	ConsumersPerChannel int
	UnackedPerChannel   int    // at the limit, deliveries wait and basic.get is refused
	FanOut              int    // queues that one publish may reach
	TransactionSize     int    // publishes and settled deliveries in one commit
	AckTimeout          Millis // unless the queue sets its own; 0 for none
}

// DefaultLimits are the limits of a node that sets none.
func DefaultLimits() Limits {
	return Limits{
		Queues:              1_000_000,
		Exchanges:           1_000_000,
		Bindings:            5_000_000,
		ConsumersPerChannel: 10_000,
		UnackedPerChannel:   250_000,
		FanOut:              100_000,
		TransactionSize:     100_000,
		AckTimeout:          30 * 60 * 1000,
	}
}
