package command

import (
	"iter"

	"github.com/warren-broker/warren/internal/amqp"
)

// View reads the replicated state. Lists come sorted. Those that can be long
// start at a cursor, which they include, so that a caller can stop after a page
// and go on in a later Query.
type View interface {
	LinkView
	DiagnosisView
	MQTTView

	Cluster() ClusterInfo
	Epochs() []EpochInfo // the latest of each node, open or ended
	Alarms() []Alarm
	Activity(node NodeID) Activity

	User(name string) (UserInfo, bool)
	Users() []UserInfo
	VHost(name string) (VHostInfo, bool)
	VHosts() []VHostInfo
	BlockedVHosts() []VHostInfo // those with QuotasReached; Changed tells of each change
	Permission(vhost, user string) (Permission, bool)
	Permissions(vhost string) []Permission
	TopicPermissions(vhost string) []TopicPermission
	Policies(vhost string) []Policy
	Parameters(vhost string) []Parameter
	GlobalParameters() []Parameter

	// Depth adds up at most so many of a vhost's queues. The next cursor is "" at the end.
	Depth(vhost, from string, most int) (sum Depth, next string)

	Queue(vhost, name string) (QueueInfo, bool)
	Queues(vhost, from string) iter.Seq[QueueInfo]
	QueueConsumers(vhost, name string) []ConsumerInfo
	Exchange(vhost, name string) (ExchangeInfo, bool)
	Exchanges(vhost, from string) iter.Seq[ExchangeInfo]

	// Bindings are ordered by source first, and leave out those of the default
	// exchange. A cursor with only Source set starts at that exchange.
	Bindings(vhost string, from BindingInfo) iter.Seq[BindingInfo]

	// BindingsTo lists those with the cursor's Destination and ToExchange.
	BindingsTo(vhost string, from BindingInfo) iter.Seq[BindingInfo]

	// Browse lists a queue's ready messages in the order of delivery, leaving
	// out the first skip. Pin the bodies before the Query.
	Browse(vhost, queue string, skip int) iter.Seq[QueuedMessage]

	// BrowseDeadLetters does the same for the dead letters that wait in a queue.
	BrowseDeadLetters(vhost, queue string, skip int) iter.Seq[QueuedMessage]

	// Explain runs the router with a message, at a wall time, and changes nothing.
	Explain(vhost, exchange, routingKey string, properties *amqp.Properties, wall Millis) Explanation

	Connections(from ConnectionRef) iter.Seq[ConnectionInfo]
	Channels(connection ConnectionRef) []ChannelInfo
	Consumers(connection ConnectionRef) []ConsumerInfo

	// InternalConsumers are those of links and shovels, whose connections are not listed.
	InternalConsumers(vhost string) []ConsumerInfo
}

// ClusterInfo describes the whole cluster at one log index.
type ClusterInfo struct {
	ID, Name       string // Name follows the global parameter cluster_name
	MachineVersion uint32
	Size           int // the number of members that Resize has set, or 0
	Index          uint64
	Wall           Millis

	Connections, Channels, Consumers int
	Queues, Exchanges, Bindings      int

	Churn   Churn
	Traffic [QueueTypes]Counters // what involves no queue counts under Classic

	Drops  Drops
	Deaths Deaths

	Extensions ClusterExtensions
}

// Churn counts objects since the cluster was founded.
type Churn struct {
	ConnectionsOpened, ConnectionsClosed         uint64
	ChannelsOpened, ChannelsClosed               uint64
	QueuesDeclared, QueuesCreated, QueuesDeleted uint64
}

// Counter is one kind of event in a message's life.
type Counter int

// The counters. A queue counts as Routed what enters it.
const (
	Published Counter = iota
	Confirmed
	Routed
	Returned
	DroppedUnroutable
	Delivered
	DeliveredNoAck
	Got
	GotNoAck
	GotEmpty
	Redelivered
	Acked
	DeadLettered
	counterKinds
)

// Counters are running totals, indexed by Counter.
type Counters [counterKinds]uint64

// QueueType is what a queue was declared as. All are replicated alike.
type QueueType uint8

// The queue types.
const (
	Classic QueueType = iota
	Quorum
	Stream
	QueueTypes
)

func (t QueueType) String() string { return [QueueTypes]string{"classic", "quorum", "stream"}[t] }

// EpochInfo describes a node's epoch.
type EpochInfo struct {
	ID       EpochID
	Node     NodeID
	NodeName string
	Token    uint64
	Open     bool
	Sequence uint64 // of the last batch applied
	OpenedAt Millis // wall time
}

// Activity describes the clients of one node.
type Activity struct {
	Connections, Channels, Consumers int
	OtherConsumers                   [len(OtherProtocols)]int // of Consumers
	ClientCounts
}

// ClientCounts are what a node's clients have done in its latest epoch.
type ClientCounts struct {
	ConnectionsOpened, ConnectionsClosed uint64
	ChannelsOpened, ChannelsClosed       uint64
	PublishedToConfirm                   uint64
	Traffic                              [QueueTypes]Counters // publishing counts under Classic

	Others [len(OtherProtocols)]ProtocolCounts `cbor:",omitzero" since:"2"`
}

// Alarm is a node's shortage, which blocks publishers on all nodes.
type Alarm struct {
	NodeName string
	Resource Resource
}

// UserInfo is a user with their quotas.
type UserInfo struct {
	User
	Quotas map[Quota]int64
}

// ObjectCounts are the lengths of a vhost's lists. Channels and Consumers include any that are just closing.
type ObjectCounts struct {
	Queues, Exchanges                int
	Connections, Channels, Consumers int
}

// VHostInfo is a vhost with its quotas and totals.
type VHostInfo struct {
	StoredBytes int64 // of messages, counting each queue's copy
	Objects     ObjectCounts

	// QuotasReached block its publishers. At MaxStoredBytes their nodes must hold
	// them back. At MaxPublishRate the machine does, and they need only be told.
	QuotasReached []Quota

	VHost
	Quotas   map[Quota]int64
	Counters Counters
	Drops    Drops
}

// Depth is what one or more queues hold. Bytes count bodies only.
type Depth struct {
	Ready, Unacked               int64
	ReadyBytes, UnackedBytes     int64
	Retrying, RetryingBytes      int64 // neither ready nor unacked
	DeadLetters, DeadLetterBytes int64 // that no queue has taken yet
}

// Messages counts them in every state.
func (d *Depth) Messages() int64 { return d.Ready + d.Unacked + d.Retrying + d.DeadLetters }

// Bytes is the size of all their bodies.
func (d *Depth) Bytes() int64 {
	return d.ReadyBytes + d.UnackedBytes + d.RetryingBytes + d.DeadLetterBytes
}

// Add makes d the sum of both.
func (d *Depth) Add(other Depth) {
	d.Ready += other.Ready
	d.ReadyBytes += other.ReadyBytes
	d.Unacked += other.Unacked
	d.UnackedBytes += other.UnackedBytes
	d.Retrying += other.Retrying
	d.RetryingBytes += other.RetryingBytes
	d.DeadLetters += other.DeadLetters
	d.DeadLetterBytes += other.DeadLetterBytes
}

// QueueInfo describes a queue.
type QueueInfo struct {
	Queue
	Depth
	VHost            string
	ID               uint64 // never reused in this cluster
	Type             QueueType
	Owner            ConnectionRef // of an exclusive queue
	OfMQTT           bool          // it lives and ends with an MQTT session or shared subscription
	Consumers        int
	Policy           *Policy
	OperatorPolicy   *Policy
	AckTimeout       Millis // 0: that of the consumer's node
	Counters         Counters
	Drops            Drops
	LastDrop         LastDrop
	DeliveryLimit    int64   // negative for none
	ConsumerCapacity float64 // the share of its consumers that could take a message now
	OldestAt         Millis  // wall time at which the oldest ready message was published, or 0
	Strategy         DeadLetterStrategy
	DeadLetterWait   DeadLetterWait // of the oldest
	Extensions       QueueExtensions
}

// QueuedMessage is a message that waits in a queue.
type QueuedMessage struct {
	Message     Message
	Number      uint64
	Redelivered bool

	// Of a dead letter: why it died, as x-death spells it, and what it waits for.
	Death string
	Wait  DeadLetterWait
}

// ExchangeInfo describes an exchange.
type ExchangeInfo struct {
	Exchange
	VHost                 string
	Policy                *Policy
	Alternate             string // from its arguments or policy
	HasAlternate          bool
	PublishIn, PublishOut uint64
	Unroutable            []UnroutableSample // the newest last
	Drops                 Drops
	LastDrop              LastDrop
	Extensions            ExchangeExtensions
}

// UnroutableSample is a recent publish that reached no queue.
type UnroutableSample struct {
	Wall       Millis
	RoutingKey string
	Headers    amqp.Table
	Truncated  bool // the headers were too large to keep
}

// BindingInfo describes a binding.
type BindingInfo struct {
	Binding
	ToExchange bool
}

// ConnectionRef names a connection in the whole cluster.
type ConnectionRef struct {
	Epoch      EpochID
	Connection ConnectionID
}

// ConnectionInfo describes a client's connection.
type ConnectionInfo struct {
	Peer
	Ref         ConnectionRef
	NodeName    string
	ConnectedAt Millis // wall time
	Channels    int
	Outside     bool // User is the name of a Principal, not of a stored user
}

// ChannelInfo describes a channel.
type ChannelInfo struct {
	Number                   uint16
	Confirms, Transactional  bool
	Prefetch, GlobalPrefetch uint16
	Consumers, Unacked       int
	UncommittedPublishes     int
	UncommittedAcks          int
	Counters                 Counters
}

// ConsumerInfo describes a consumer.
type ConsumerInfo struct {
	Tag, VHost, Queue string
	Connection        ConnectionInfo
	Channel           uint16
	NoAck, Exclusive  bool
	Active            bool // false while it waits behind a single active consumer
	Prefetch          uint16
	AckTimeout        Millis
	Arguments         amqp.Table
	Offset            *uint64 // the next that a stream's reader gets
	Unacked           int
	UnackedSince      Millis // wall time of the oldest unacked delivery, or 0
	Acks              Meter
}
