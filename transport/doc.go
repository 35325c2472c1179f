// Package transport is what all client protocols share: listeners, connection
// limits, logins, heartbeats, holding back publishers during an alarm, and the
// order in which a connection closes.
//
// A protocol is a package below this one. Its Codec turns frames into calls of
// a session.Session, and the session's events into frames. A connection has two
// goroutines: the reader runs the handshake and Decode, and the writer runs Encode.
//
// It may import internal/amqp, internal/command and internal/session.
package transport
