package command

import "github.com/warren-broker/warren/internal/amqp"

// OpenConnection joins a session to a vhost, once the node has checked the
// login. Send it, and CloseConnection, on channel 0.
type OpenConnection struct {
	Peer Peer

	// LiveQos makes a per-consumer prefetch reach running consumers. Celery
	// relies on that from any broker that is not called RabbitMQ.
	LiveQos bool

	// Internal marks the node's own connections, which are not listed or counted.
	Internal bool

	// Principal stands in for the permissions of the stored user Peer.User.
	Principal *Principal `cbor:",omitzero" since:"2"`
}

// IsBroker tells whether the connection is the broker's own, and has every permission.
func (c *OpenConnection) IsBroker() bool {
	return c.Internal && c.Peer.User == "" && c.Principal == nil
}

// Peer describes a connection.
type Peer struct {
	Name             string // "client address -> server address"
	User             string
	VHost            string
	Mechanism        string
	Host             string
	Port             uint16
	PeerHost         string
	PeerPort         uint16
	TLS              bool
	ChannelMax       uint16
	FrameMax         uint32
	HeartbeatSeconds uint16
	ClientProperties amqp.Table

	Protocol string `cbor:",omitzero" since:"2"` // as lists show it; empty for AMQP 0-9-1
	ClientID string `cbor:",omitzero" since:"2"` // what the client calls itself, such as its container id
}

// CloseConnection drops the connection's exclusive queues. Close its channels
// first: one that is still open has all its deliveries marked redelivered.
type CloseConnection struct{}

// OpenChannel starts a channel. Commands for a channel that is not open are ignored.
type OpenChannel struct {
	Number uint16

	// Contained makes an error end just this channel, where AMQP 0-9-1 would end the connection.
	Contained bool `cbor:",omitzero" since:"2"`
}

// CloseChannel requeues the channel's deliveries; those above Written return
// unmarked. It is answered whatever the state of the channel.
type CloseChannel struct{ Written DeliveryTag }

// Flow pauses or resumes deliveries to the channel's consumers.
type Flow struct{ Active bool }

// Qos sets the prefetch of later consumers, or with Global of the whole channel.
type Qos struct {
	Prefetch uint16
	Global   bool
}

// Consume starts a consumer. Its Reply comes before its first delivery.
type Consume struct {
	Queue     string
	Tag       string // made up by the node if the client gave none
	NoAck     bool
	Exclusive bool
	Arguments amqp.Table

	// ReplyToken is random text, without dots, that the node adds when Queue
	// is ReplyTo. The channel's private address is ReplyAddress(ReplyToken),
	// which the node puts in place of ReplyTo in the reply_to of its publishes.
	ReplyToken string

	// Credited gives the consumer only what Credit commands allow, in place of a prefetch.
	Credited bool `cbor:",omitzero" since:"2"`
}

// ReplyTo is the pseudo-queue of direct reply-to.
const ReplyTo = "amq.rabbitmq.reply-to"

// ReplyAddress is the routing key that reaches one consumer of ReplyTo.
func ReplyAddress(token string) string { return ReplyTo + "." + token }

// Cancel stops a consumer. An unknown tag is no error.
type Cancel struct{ Tag string }

// Get takes one message. It is answered by a GetOk effect, or by a Reply if
// the queue is empty.
type Get struct {
	Queue string
	NoAck bool
}

// Recover requeues the channel's deliveries up to Written.
type Recover struct{ Written DeliveryTag }

// SelectConfirms makes the machine confirm the channel's later publishes.
type SelectConfirms struct{}

// SelectTx holds the channel's later publishes and settlements until a Commit.
type SelectTx struct{}

// Commit applies all of a transaction in one entry, or fails and applies none of it.
type Commit struct{}

// Rollback forgets a transaction.
type Rollback struct{}
