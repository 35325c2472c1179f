// Package websocket carries a protocol's bytes over WebSocket.
//
// Its listener hands out sockets at once, and each answers the HTTP request in
// its first Read, as a TLS socket does its handshake. The server's limits on
// sockets and on the time to log in therefore cover that request too.
//
// It may import transport.
package websocket

import "net"

// Path is where clients ask for the upgrade.
const Path = "/ws"

// Options are what a protocol asks of WebSocket.
type Options struct {
	// Subprotocols are in order of preference.
	Subprotocols []string

	// Optional admits a client that offers none of them.
	Optional bool

	// NewFramer is for a protocol of text, whose clients may send text messages.
	// Without it, each Write is one binary message, and a text message is refused.
	NewFramer func() Framer
}

// Framer finds the frames in what a server writes, so that each is one message.
// That is a text message if the frame is UTF-8.
type Framer interface {
	// Next returns how much of data belongs to the present frame, and whether that ends it.
	Next(data []byte) (size int, end bool)
}

// The options of the binary protocols, as their standards name them.
var (
	MQTT   = Options{Subprotocols: []string{"mqtt", "mqttv3.1"}}
	AMQP10 = Options{Subprotocols: []string{"amqp", "AMQPWSB10"}}
)

// NewListener wraps a listener, which may come from tls.NewListener. Its sockets are transport.Tunnels.
func NewListener(inner net.Listener, options Options) net.Listener {
	return &listener{Listener: inner, options: options}
}

type listener struct {
	net.Listener
	options Options
}

func (l *listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return newSocket(inner, &l.options), nil
}
