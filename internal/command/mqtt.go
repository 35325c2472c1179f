package command

import (
	"encoding/binary"
	"iter"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/wire"
)

// An MQTT client has one channel. Its messages are plain publishes to
// mqtt.Exchange, of which the machine confirms those with QoS 1 or 2.
const (
	OpMQTTConnect       Op = 96
	OpMQTTDisconnect    Op = 97
	OpMQTTSubscribe     Op = 98
	OpMQTTUnsubscribe   Op = 99
	OpMQTTExactlyOnce   Op = 100
	OpMQTTAcknowledge   Op = 101
	OpClearMQTTSession  Op = 102
	OpClearMQTTRetained Op = 103
)

func (MQTTConnect) Op() Op       { return OpMQTTConnect }
func (MQTTDisconnect) Op() Op    { return OpMQTTDisconnect }
func (MQTTSubscribe) Op() Op     { return OpMQTTSubscribe }
func (MQTTUnsubscribe) Op() Op   { return OpMQTTUnsubscribe }
func (MQTTExactlyOnce) Op() Op   { return OpMQTTExactlyOnce }
func (MQTTAcknowledge) Op() Op   { return OpMQTTAcknowledge }
func (ClearMQTTSession) Op() Op  { return OpClearMQTTSession }
func (ClearMQTTRetained) Op() Op { return OpClearMQTTRetained }

const (
	// MQTTProtocol starts the Peer.Protocol of an MQTT client.
	MQTTProtocol = "MQTT"

	// MQTTQueuePrefix starts the name of each queue of a session or a shared subscription.
	MQTTQueuePrefix = "mqtt-subscription-"

	// MaxClientIDBytes leaves room for the rest of a queue's name.
	MaxClientIDBytes = 255 - len(MQTTQueuePrefix) - len("qos0")

	// MaxMQTTInFlight bounds the deliveries that a session has not acknowledged.
	MaxMQTTInFlight = 1024
)

// MQTTConnect makes the channel the one owner of the session of its connection's
// ClientID. If the channel has staged a chunk, that is the Envelope of its will.
// Reply.Existed tells whether a session was resumed.
type MQTTConnect struct {
	CleanStart       bool   `cbor:",omitzero"`
	ExpirySeconds    uint32 `cbor:",omitzero"` // how long the session outlives the connection
	WillDelaySeconds uint32 `cbor:",omitzero"`
	ReceiveMaximum   uint16
}

// MQTTDisconnect comes before the close of a client that said goodbye.
type MQTTDisconnect struct {
	KeepWill      bool   `cbor:",omitzero"`
	ExpirySeconds uint32 `cbor:",omitzero"`
}

// MQTTSubscribe adds or replaces subscriptions. Retained messages follow its reply.
type MQTTSubscribe struct {
	PacketID       uint16
	SubscriptionID uint32 `cbor:",omitzero"`
	Subscriptions  []mqtt.Subscription
}

// MQTTUnsubscribe removes subscriptions.
type MQTTUnsubscribe struct {
	PacketID uint16
	Filters  []string
}

// MQTTExactlyOnce gives the packet identifier of the channel's next publish, which
// has QoS 2. Until a PUBREL, a publish with the same one is only confirmed.
type MQTTExactlyOnce struct{ PacketID uint16 }

// MQTTAcknowledge stands for a run of the client's packets of one type. Those of
// PUBREC and PUBREL are answered. With Refused, the deliveries are dropped; identifier
// 0 then stands for one with QoS 0 that the client could not be sent.
type MQTTAcknowledge struct {
	Type      mqtt.Type
	PacketIDs []uint16
	Refused   bool `cbor:",omitzero"`
}

// ClearMQTTSession closes a client's connection, and ends its session.
type ClearMQTTSession struct{ VHost, ClientID string }

// ClearMQTTRetained drops retained messages that match a filter, from a topic on.
// Reply.Messages counts them, and Reply.Name is where to go on, or empty at the end.
type ClearMQTTRetained struct{ VHost, Filter, From string }

// MQTTReply is the part of a Reply that only MQTT has.
type MQTTReply struct {
	Acks   []mqtt.Ack // the PUBREL and PUBCOMP packets to send
	Suback mqtt.Suback
}

// MQTTDelivery says how to send a message to an MQTT client. An effect carries
// it in place of the consumer's name, so no other protocol pays for it.
type MQTTDelivery struct {
	PacketID        uint16   `cbor:",omitzero"`
	QoS             uint8    `cbor:",omitzero"`
	Retain          bool     `cbor:",omitzero"`
	ExpirySeconds   uint32   `cbor:",omitzero"` // that are left, if the message expires
	SubscriptionIDs []uint32 `cbor:",omitempty"`
}

const retainBit = 4

// Encode returns the form that ParseMQTTDelivery reads.
func (d *MQTTDelivery) Encode() string {
	var scratch [32]byte
	b := append(scratch[:0], d.QoS)
	if d.Retain {
		b[0] |= retainBit
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(d.PacketID)), uint64(d.ExpirySeconds))
	for _, id := range d.SubscriptionIDs {
		b = binary.AppendUvarint(b, uint64(id))
	}
	return string(b)
}

// ParseMQTTDelivery reads what Encode returned.
func ParseMQTTDelivery(encoded string) MQTTDelivery {
	r := wire.NewReader([]byte(encoded))
	flags := r.Byte()
	d := MQTTDelivery{QoS: flags &^ retainBit, Retain: flags&retainBit != 0, PacketID: uint16(r.Uint()), ExpirySeconds: uint32(r.Uint())}
	for r.Len() > 0 && r.Err() == nil {
		d.SubscriptionIDs = append(d.SubscriptionIDs, uint32(r.Uint()))
	}
	return d
}

// MQTTView is the part of View that reads MQTT's sessions and retained messages.
type MQTTView interface {
	MQTTTotals() MQTTTotals
	MQTTSession(vhost, clientID string) (MQTTSessionInfo, bool)
	MQTTSessions(vhost, from string) iter.Seq[MQTTSessionInfo]
	MQTTSubscriptions(vhost, clientID string) []mqtt.Subscription

	// MQTTRetained lists retained messages by topic. Pin the bodies before the Query.
	MQTTRetained(vhost, from string) iter.Seq[MQTTRetainedInfo]
}

// MQTTTotals count what the cluster holds for MQTT.
type MQTTTotals struct {
	Sessions, Connected int
	Subscriptions       int // a shared one counts once
	Retained            int
	RetainedBytes       int64 // of bodies
	WillsPublished      uint64
}

// MQTTSessionInfo describes a session.
type MQTTSessionInfo struct {
	VHost, ClientID string
	User            string          // who connected last
	Outside         bool            // User is no stored user
	Connection      *ConnectionInfo // nil while the client is away
	ExpirySeconds   uint32
	EndsAt          Millis // wall time, while the client is away
	Subscriptions   int
	Queued          int // in its own queues
	InFlight        int
	HasWill         bool
}

// MQTTRetainedInfo describes a retained message.
type MQTTRetainedInfo struct {
	VHost, Topic string
	QoS          uint8
	Message      Message
	StoredAt     Millis // wall time
	ExpiresAt    Millis // wall time, or 0
}
