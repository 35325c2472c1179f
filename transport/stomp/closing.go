package stomp

import (
	"errors"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/session"
)

var errUnread = errors.New("the client hung up with receipts unread")

// ending is what a connection's last frame tells.
type ending struct {
	cause   error   // nil after DISCONNECT
	receipt receipt // of the frame that was refused, or of DISCONNECT

	// dropped tells that the cause stopped the frames behind it, so it answers the first receipt that is owed.
	dropped bool
}

// Goodbye implements transport.Codec. It leaves the last frame to the writer,
// which may yet find that a message before DISCONNECT was refused.
func (c *codec) Goodbye(refusal error, confirm bool) []byte {
	last := ending{cause: refusal, receipt: c.receipt}
	if failure := c.channelFailure(); failure != nil {
		last.cause, last.dropped = failure, true
	}
	if last.cause != nil || confirm {
		c.ending.push(last)
		c.conn.Session.Notify(nil)
	}
	return nil
}

// channelFailure finds a refusal that came while the session was closing, and so brought no event.
func (c *codec) channelFailure() error {
	if c.main == nil {
		return nil
	}
	channels := slices.Concat([]*session.Channel{c.main}, c.idle)
	for _, tx := range c.transactions {
		channels = append(channels, tx.channel)
	}
	for _, ch := range channels {
		if err := ch.State().Err; err != nil {
			return err
		}
	}
	return nil
}

// AwaitGoodbye implements transport.Codec. No client answers an ERROR.
func (c *codec) AwaitGoodbye() (answer []byte, err error) {
	c.conn.HangUp()
	return nil, nil
}

// fail is for the writer. No receipt follows, but deliveries do until the reader
// has closed the session: those that need no ACK would otherwise be lost.
func (c *codec) fail(failure ending) {
	if c.writer.failure.cause == nil {
		c.writer.failure = failure
		c.conn.Session.Stop(failure.cause)
	}
}

// failSend is fail for the message after the last one that was confirmed.
func (c *codec) failSend(cause error) {
	failure := ending{cause: cause}
	if r, _ := c.receipts.first(); r.publish == c.writer.confirmed+1 {
		failure.receipt = r
	}
	c.fail(failure)
}

func (c *codec) appendLastFrame(dst []byte) []byte {
	last := c.ending.pop()
	if c.writer.failure.cause != nil {
		last = c.writer.failure
	}
	if owed, found := c.receipts.first(); found && last.dropped {
		last.receipt = owed
	}
	switch {
	case last.cause != nil:
		return c.appendError(dst, last)
	case last.receipt.wanted:
		return c.appendReceipt(dst, last.receipt.id)
	}
	return dst
}

// appendError has RabbitMQ's words in the header message, and the cause in the body.
func (c *codec) appendError(dst []byte, last ending) []byte {
	cause, _ := errors.AsType[*amqp.Error](last.cause)
	summary := strings.ToLower(cause.Code.String())
	if c.main == nil {
		summary = "Bad CONNECT"
	}
	dst = appendHeader(append(dst, "ERROR\n"...), c.version, "message", summary)
	if last.receipt.wanted {
		dst = appendHeader(dst, c.version, "receipt-id", last.receipt.id)
	}
	dst = append(dst, "version:"+allVersions+"\ncontent-type:text/plain\n"...)
	text := strings.ToValidUTF8(strings.ReplaceAll(cause.Error(), "\x00", "\uFFFD"), "\uFFFD")
	return append(append(appendLength(dst, uint64(len(text))), text...), 0)
}
