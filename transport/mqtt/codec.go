// Package mqtt speaks MQTT 3.1, 3.1.1 and 5: it turns packets into calls of a
// session, and the session's events into packets. The wire format is in
// internal/mqtt. Sessions, subscriptions, wills and retained messages are the
// state machine's, so a connection holds nothing that a failover could lose.
//
// It may import transport, internal/amqp, internal/command, internal/mqtt and internal/session.
package mqtt

import (
	"cmp"
	"math"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

const (
	// maxControlBytes bounds a packet, but for the payload of a PUBLISH.
	maxControlBytes = 192 << 10

	maxFiltersPerPacket = 1000
	maxTopicAliases     = 64

	// defaultInFlight is for a client that states no Receive Maximum. Many handle
	// messages on the thread that pings, and must get through these in time.
	defaultInFlight = 128
)

// Name is that of the transport.Protocol.
const Name = "MQTT"

// Options are MQTT's own settings. One that is left at zero takes its default.
type Options struct {
	VHost            string        // of a client that nothing else gives one: "/"
	MaxSessionExpiry time.Duration // the longest that a session outlives its connection
}

// NewProtocol returns MQTT, which needs a port of its own.
func NewProtocol(options Options) transport.Protocol {
	options.VHost = cmp.Or(options.VHost, "/")
	options.MaxSessionExpiry = cmp.Or(options.MaxSessionExpiry, longestSessionExpiry)
	return transport.Protocol{
		Name: Name,
		NewCodec: func(conn *transport.Conn) transport.Codec {
			return &codec{conn: conn, options: &options, clientMaxPacket: math.MaxUint32}
		},
	}
}

// codec is one connection's transport.Codec.
type codec struct {
	conn    *transport.Conn
	options *Options

	// These are fixed by the end of the handshake.
	version         mqtt.Version // 0 until the client has named one that we speak
	channel         *session.Channel
	accepted        bool   // the CONNACK has said so
	expirySeconds   uint32 // of the session
	clientMaxPacket uint32

	// The reader's own.
	acks        command.MQTTAcknowledge // a run of the client's that is not sent on yet
	aliases     map[uint32][]byte
	payloadLeft int // of a PUBLISH that is passed on in parts
	holdLeft    int // of one that waits for an alarm to clear

	unanswered unanswered
	unroutable bool // the writer's own: the next confirm is of a message that reached nobody
}

// refusal is an error that the client is told, with MQTT's reason.
type refusal struct {
	reason mqtt.Reason
	cause  error // an *amqp.Error, by which the transport knows a refusal
}

func (r *refusal) Error() string { return r.cause.Error() }
func (r *refusal) Unwrap() error { return r.cause }

// longestSessionExpiry is the default, since a shorter one would drop messages that a client has asked to keep.
const longestSessionExpiry = 10 * 365 * 24 * time.Hour
