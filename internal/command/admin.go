package command

import "github.com/warren-broker/warren/internal/amqp"

// The commands here need no open connection, and the caller checks who may
// send them. Each is answered by a Reply on whatever channel it names, with
// Existed or Err set. A missing vhost or user is an amqp.NotFound.

// VHost is a virtual host's own settings.
type VHost struct {
	Name             string
	Description      string
	Tags             []string
	DefaultQueueType string
	Protected        bool `cbor:",omitzero" since:"2"` // from deletion
	Tracing          bool `cbor:",omitzero" since:"2"` // publishes and deliveries are copied to TraceExchange
}

// User is a login. The machine stores the hash and never computes one.
type User struct {
	Name             string
	PasswordHash     []byte // empty: no login by password
	HashingAlgorithm string
	Tags             []string
}

// Permission holds a user's three patterns of resource names in a vhost.
type Permission struct {
	VHost, User            string
	Configure, Write, Read string
}

// TopicPermission holds a user's patterns of routing keys on a topic exchange.
type TopicPermission struct {
	VHost, User, Exchange string
	Write, Read           string
}

// Policy gives settings to the queues or exchanges whose names match Pattern.
type Policy struct {
	VHost, Name string
	Operator    bool
	Pattern     string
	ApplyTo     string // all, exchanges, queues, classic_queues, quorum_queues or streams
	Priority    int64
	Definition  amqp.Table
}

// Parameter is a named JSON value that the machine only keeps. A global one
// has no vhost and no component.
type Parameter struct {
	VHost, Component, Name string
	Value                  []byte

	// Maker is the user whose permissions a link has in this cluster. If empty, it has them all.
	Maker string `cbor:",omitempty" since:"2"`
}

// UnknownMaker is that of a parameter which a user with limited permissions
// may have set before makers were recorded. It has no permission at all.
const UnknownMaker = "(unknown)"

// HeirPurpose is the x-internal-purpose of a queue that holds the dead letters of one that is gone.
const HeirPurpose = "dead-letters"

// Quota is the name of a limit on one vhost or user.
type Quota string

// The quotas, by RabbitMQ's names.
const (
	MaxConnections Quota = "max-connections" // vhosts and users
	MaxQueues      Quota = "max-queues"      // vhosts
	MaxChannels    Quota = "max-channels"    // users

	// Of vhosts, and Warren's own. At either, the vhost's publishers are blocked.
	MaxStoredBytes Quota = "max-stored-bytes" // the messages in its queues, streams and delayed exchanges
	MaxPublishRate Quota = "max-publish-rate" // messages a second
)

// HighestPublishRate keeps the arithmetic of a MaxPublishRate from overflowing.
const HighestPublishRate = 1_000_000_000

// PutVHost creates a vhost or replaces its settings. Creator, if named, gets
// full permissions on a new one.
type PutVHost struct {
	VHost
	Creator string
}

// DeleteVHost deletes a vhost with all that is in it, and closes its connections.
type DeleteVHost struct{ Name string }

// PutUser creates or replaces a user.
type PutUser struct {
	User
	KeepPassword bool // an existing user keeps the stored hash
}

// DeleteUser deletes a user with their permissions, and closes their connections.
type DeleteUser struct{ Name string }

// PutPermission replaces a user's permission in a vhost. Channels with a
// consumer that it no longer allows are closed.
type PutPermission Permission

// DeletePermission takes a vhost from a user, and closes their connections to it.
type DeletePermission struct{ VHost, User string }

// PutTopicPermission replaces a user's permission on one topic exchange.
type PutTopicPermission TopicPermission

// DeleteTopicPermission removes a user's topic permission on one exchange, or on all.
type DeleteTopicPermission struct {
	VHost, User, Exchange string
	All                   bool
}

// PutPolicy creates or replaces a policy, which takes effect on live objects.
type PutPolicy Policy

// DeletePolicy deletes a policy.
type DeletePolicy struct {
	VHost, Name string
	Operator    bool
}

// PutParameter creates or replaces a parameter.
type PutParameter Parameter

// DeleteParameter deletes a parameter.
type DeleteParameter struct{ VHost, Component, Name string }

// SetLimit sets a quota of the vhost or user called Name. A negative value lifts it.
type SetLimit struct {
	OfUser bool
	Name   string
	Quota  Quota
	Value  int64
}

// KickConnection closes a client's connection, on whichever node, with 320.
type KickConnection struct {
	Connection ConnectionRef
	Reason     string
}
