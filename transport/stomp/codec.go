// Package stomp speaks STOMP 1.0, 1.1 and 1.2, with RabbitMQ's destinations and headers.
//
// A connection sends all but its transactions through one channel of its
// session, so a frame that the machine refuses stops those behind it. Every
// error ends the connection, as the specification asks.
//
// It may import transport, internal/amqp, internal/command and internal/session.
package stomp

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

// Protocol is STOMP over TCP, and WebProtocol is STOMP over a listener with WebSocket.
var (
	Protocol    = named("STOMP")
	WebProtocol = named("Web STOMP")
)

func named(name string) transport.Protocol {
	return transport.Protocol{Name: name, NewCodec: func(conn *transport.Conn) transport.Codec {
		return &codec{
			conn: conn, name: name,
			subscriptions: map[string]*subscription{},
			transactions:  map[string]*transaction{},
			known:         map[knownQueue]bool{},
			writer:        writer{consumers: map[string]*subscription{}, answers: map[*session.Channel]int{}},
		}
	}}
}

// version is the digit after "1.".
type version uint8

const (
	v10 version = iota
	v11
	v12
)

func (v version) String() string { return "1." + string('0'+rune(v)) }

// codec is one connection.
type codec struct {
	conn *transport.Conn
	name string

	// The handshake sets these.
	version   version
	sessionID string
	main      *session.Channel

	// The reader's own.
	parser        parser
	holding       bool // a SEND waits for an alarm to clear, and so does all behind it
	receipt       receipt
	sending       *session.Channel // takes the body that is being read
	published     uint64           // messages on main
	table         amqp.Table       // memory for a message's headers
	properties    []byte           // and for its properties
	subscriptions map[string]*subscription
	transactions  map[string]*transaction
	idle          []*session.Channel  // for the next transactions
	known         map[knownQueue]bool // true if it was declared as auto-delete

	// The reader adds to these, and the writer takes from them.
	receipts receipts
	starting fifo[*subscription]
	ending   fifo[ending]

	writer writer
}

// invalid refuses a frame that is well formed.
func invalid(format string, args ...any) error {
	return amqp.ConnectionError(amqp.PreconditionFailed, format, args...)
}
