package transport

import (
	"crypto/tls"
	"net"
)

// Tunnel is a socket that a web page can open: a WebSocket.
type Tunnel interface {
	net.Conn

	// NetConn is the socket that carries the tunnel.
	NetConn() net.Conn

	// Page is known once the first read has returned data.
	Page() Page
}

// Page describes the web page that opened a socket. A browser opens sockets for
// any page, from its own address and with its own certificate, so neither of
// those vouches for the page. The zero value is a client that is no page.
type Page struct {
	Origin  string
	Foreign bool // it is not from the address that it connected to
	Remote  bool // it is not from the browser's own machine
}

func (c *Conn) page() Page {
	if tunnel, ok := c.socket.(Tunnel); ok {
		return tunnel.Page()
	}
	return Page{}
}

// secured returns the TLS layer of the socket, or nil.
func (c *Conn) secured() *tls.Conn {
	socket := c.socket
	if tunnel, ok := socket.(Tunnel); ok {
		socket = tunnel.NetConn()
	}
	secured, _ := socket.(*tls.Conn)
	return secured
}

// bareSocket is what lies below TLS and tunnels. Closing one of those sends a
// last message, which could block.
func (c *Conn) bareSocket() net.Conn {
	socket := c.socket
	for {
		layer, ok := socket.(interface{ NetConn() net.Conn })
		if !ok {
			return socket
		}
		socket = layer.NetConn()
	}
}
