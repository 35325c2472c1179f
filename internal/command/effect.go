package command

import "github.com/warren-broker/warren/internal/amqp"

// EffectKind tells which fields of an Effect are set.
type EffectKind uint8

// The kinds of effect.
const (
	// Deliver hands Message to the consumer Name, under the delivery tag Tag.
	Deliver EffectKind = iota + 1

	// GetOk answers a Get with Message and Tag. Reply.Messages are left.
	GetOk

	// Confirm acks every publish up to number Tag that has had no answer yet.
	Confirm

	// Refuse nacks publish number Tag. All before it have had their answer.
	// For an Itemized one, Reply has the reason, unless a queue was full.
	Refuse

	// Return gives back Message, a mandatory publish that reached no queue.
	Return

	// Answer carries the Reply to a command.
	Answer

	// Cancelled tells that the consumer Name has lost its queue.
	Cancelled

	// ChannelFailed carries a Reply with the error and the Op that caused it,
	// if one did. The machine has cancelled the channel's consumers and ignores
	// its commands, but holds its deliveries until the node sends CloseChannel.
	ChannelFailed

	// ConnectionFailed is the same for every channel of a connection. The node
	// must close each, and then send CloseConnection.
	ConnectionFailed
)

// Effect is something that a node must tell one of its connections.
type Effect struct {
	Epoch      EpochID
	Connection ConnectionID
	Channel    ChannelID
	Kind       EffectKind

	Redelivered bool
	NoAck       bool   // report the delivery Written to free it
	Returns     uint32 // how often the message has come back, for a Credited consumer
	Tag         uint64
	Name        string
	Message     Message
	Headers     amqp.Table // what this delivery adds to the message's headers

	Reply *Reply
}

// Reply is the outcome of a command.
type Reply struct {
	Op  Op
	Err *amqp.Error // for failures, and for refused administration

	Name      string // of the declared queue, or a consumer's tag
	Messages  uint64 // ready, purged or deleted
	Consumers uint64
	Existed   bool   // the object was there before the command
	Active    bool   // Flow
	Claim     uint64 // ClaimLink

	// ChannelsLimited, in the reply to OpenConnection, tells that an
	// OpenChannel may be refused, so the client must wait for its reply.
	ChannelsLimited bool

	Credit *CreditState // nil if the consumer is gone
	MQTT   *MQTTReply
}
