package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/warren-broker/warren/internal/session"
)

// Protocol is a way to speak to clients.
type Protocol struct {
	Name string // for the log

	// Headers are the eight bytes that its clients may begin with, by which
	// protocols share a port. One that has none needs a port of its own.
	Headers []string

	NewCodec func(*Conn) Codec
}

// Codec speaks a protocol on one connection. The writer calls Encode, and the
// reader all else.
//
// An error from Handshake or Decode ends the connection. If it is or wraps an
// *amqp.Error, it is a refusal that the client is told.
type Codec interface {
	// Handshake logs the client in and calls Conn.Open. The writer does not run
	// yet, so it uses Conn.Read and Conn.Write.
	Handshake(ctx context.Context) error

	// Decode handles the whole frames in data, which the next read overwrites. It
	// returns what is left, and the size that this must reach before another
	// call is worth it, which is at most MaxReadBytes.
	Decode(data []byte) (rest []byte, need int, err error)

	// Resume tells that an alarm has cleared. What Conn.Hold kept is decoded next.
	Resume()

	// Encode appends the frames for an event.
	Encode(out *Output, e *session.Event) error

	// Goodbye returns the last frames. They tell the refusal, unless it is nil.
	// With confirm, they answer the client's own close: all before it has applied.
	Goodbye(refusal error, confirm bool) []byte

	// AwaitGoodbye reads until the client has answered a refusal, and returns
	// what is still to be said. After an error, input is dropped until it hangs up.
	AwaitGoodbye() (answer []byte, err error)
}

// ErrClientClosed is what a Codec returns when its client asks to close.
var ErrClientClosed = errors.New("closed by the client")

const headerBytes = 8

var (
	errNoHeader      = errors.New("the client sent no protocol header")
	errOtherProtocol = errors.New("the client speaks another protocol")
)

type protocolKey struct{}

// ProtocolOf tells an Authenticator the Name of the Protocol that a login came by, or "".
func ProtocolOf(ctx context.Context) string {
	name, _ := ctx.Value(protocolKey{}).(string)
	return name
}

// pickProtocol answers a header that it does not know with the first protocol's.
func (c *Conn) pickProtocol(protocols []Protocol) (Protocol, error) {
	first := protocols[0]
	if len(first.Headers) == 0 {
		return first, nil
	}
	for len(c.in.unread) < headerBytes {
		if err := c.readMore(headerBytes); err != nil {
			// A client that has named no protocol cannot be told a refusal.
			if isRefusal(err) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
				return first, errNoHeader
			}
			return first, fmt.Errorf("read the protocol header: %w", err)
		}
	}
	c.Header = string(c.in.unread[:headerBytes])
	c.in.unread = c.in.unread[headerBytes:]
	for _, protocol := range protocols {
		if slices.Contains(protocol.Headers, c.Header) {
			return protocol, nil
		}
	}
	_ = c.Write([]byte(first.Headers[0])) // the socket is closed either way
	return first, fmt.Errorf("%w: it began with %q", errOtherProtocol, c.Header)
}
