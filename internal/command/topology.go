package command

import "github.com/warren-broker/warren/internal/amqp"

// The commands here act on the vhost of their connection, with its user's
// permissions. An empty queue name means the channel's last declared queue.

// Exchange is an exchange as it was declared.
type Exchange struct {
	Name       string
	Type       string
	Durable    bool
	AutoDelete bool
	Internal   bool
	Arguments  amqp.Table
}

// Queue is a queue as it was declared.
type Queue struct {
	Name       string
	Durable    bool
	Exclusive  bool
	AutoDelete bool
	Arguments  amqp.Table
}

// Binding joins an exchange to a queue or to another exchange.
type Binding struct {
	Source      string
	Destination string
	RoutingKey  string
	Arguments   amqp.Table
}

// DeclareExchange creates an exchange, or checks that it exists as described.
type DeclareExchange struct {
	Exchange
	Passive bool
}

// DeleteExchange deletes an exchange with the bindings from and to it.
type DeleteExchange struct {
	Name     string
	IfUnused bool
}

// DeclareQueue creates a queue, or checks that it exists as described.
type DeclareQueue struct {
	Queue
	Passive     bool
	ServerNamed bool // the node made the name up, so it may start with "amq."
}

// DeleteQueue deletes a queue and cancels its consumers.
type DeleteQueue struct {
	Name     string
	IfUnused bool
	IfEmpty  bool
}

// PurgeQueue drops a queue's ready messages, or else the dead letters that wait in it.
type PurgeQueue struct {
	Name        string
	DeadLetters bool `cbor:",omitzero" since:"2"`
}

// BindQueue binds a queue to an exchange.
type BindQueue Binding

// UnbindQueue undoes a BindQueue.
type UnbindQueue Binding

// BindExchange binds an exchange to an exchange.
type BindExchange Binding

// UnbindExchange undoes a BindExchange.
type UnbindExchange Binding

// SetArguments changes some of a queue's arguments and keeps the rest. A
// declare with the arguments that it had before is still accepted.
type SetArguments struct {
	Queue     string
	Arguments amqp.Table // added, or in place of those with the same names
	Remove    []string
}
