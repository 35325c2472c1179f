package fsm

import (
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// STOMP, and MQTT before version 5, can say no only by ending the connection.
// Their clients take all that they sent behind the refusal for void, so none of
// it may apply: an ack there would lose the message that the publish passed on.

var errNotTaken = amqp.ChannelError(amqp.ResourceError, "a message was not taken")

func (conn *connection) endsAtRefusal() bool {
	protocol := conn.Peer.Protocol
	return strings.Contains(protocol, "STOMP") || strings.HasPrefix(protocol, command.MQTTProtocol+" 3")
}

// afterRefusal is the error, if any, of a publish that has been nacked or returned.
func (ch *channel) afterRefusal() *amqp.Error {
	if ch.connection.endsAtRefusal() {
		return errNotTaken
	}
	return nil
}

// failSiblings follows the failure of one channel. A STOMP transaction has a channel of its own.
func (m *Machine) failSiblings(conn *connection, op command.Op, err *amqp.Error) {
	if !conn.endsAtRefusal() {
		return
	}
	for _, ch := range inOrder(conn.channels) {
		if !ch.Failed {
			m.failChannel(ch, op, err)
		}
	}
}

// keepsOrder tells that no channel may pass one whose publish waits, since that may yet be refused.
func (b *backlog) keepsOrder() bool {
	conn := b.epoch.connections.get(b.Connection)
	return conn != nil && conn.endsAtRefusal()
}

// holdsUpDeliveries is waitsForItself for a backlog that keeps its order.
func (b *backlog) holdsUpDeliveries(conn *connection) bool {
	return slices.ContainsFunc(b.Pieces, func(p piece) bool {
		ch := conn.channels[p.Channel]
		return p.Closes && ch != nil && ch.unacked.Len() > 0
	})
}
