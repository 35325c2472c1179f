package amqp091

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/session"
)

var errSecondOpen = amqp.ConnectionError(amqp.ChannelErrorCode, "second 'channel.open' seen")

// channel is a session's channel under its number. The writer reads only that.
type channel struct {
	*session.Channel
	number uint16

	content      content // of the message being received
	held         bool    // its frames wait for an alarm to clear
	discarding   bool    // the reader knows that it is ending
	clientClosed bool
}

func (c *codec) handleUnopened(frame amqp.Frame, id amqp.MethodID) error {
	switch limit := c.conn.Peer.ChannelMax; {
	case id == amqp.ChannelCloseOKID:
		return nil // left over from closes that crossed
	case id != amqp.ChannelOpenID:
		return amqp.ConnectionError(amqp.ChannelErrorCode, "expected 'channel.open' on channel %d", frame.Channel)
	case frame.Channel > limit:
		return amqp.ConnectionError(amqp.NotAllowed, "channel number %d is above the negotiated channel_max (%d)", frame.Channel, limit)
	}
	if err := new(amqp.ChannelOpen).Decode(frame.Payload); err != nil {
		return err
	}
	ch := &channel{number: frame.Channel}
	ch.Channel = c.conn.Session.OpenChannel(ch.number, ch)
	c.channels[ch.number] = ch
	return nil
}

// handleClosing drops the frames of an ending channel, but for those that finish its close.
func (c *codec) handleClosing(ch *channel, frame amqp.Frame, id amqp.MethodID) error {
	switch id {
	case amqp.ChannelCloseID:
		ch.close()
	case amqp.ChannelCloseOKID:
		c.acceptCloseOK(ch)
	case amqp.ChannelOpenID:
		if !ch.clientClosed {
			return errSecondOpen
		}
		// The old channel's close-ok must go out before the new one's open-ok.
		if err := ch.AwaitReleased(); err != nil {
			return err
		}
		c.forget(ch)
		return c.handleUnopened(frame, id)
	default:
		if state := ch.State(); state.Released && state.Err == nil {
			return c.handleUnopened(frame, id)
		}
	}
	return nil
}

// close handles the client's channel.close.
func (ch *channel) close() {
	ch.discard()
	ch.clientClosed = true
	ch.Close()
}

// acceptCloseOK frees the channel's number. A close-ok that answers nothing is
// left over from an earlier channel whose closes crossed.
func (c *codec) acceptCloseOK(ch *channel) {
	if ch.State().Released {
		c.forget(ch)
	}
}

func (c *codec) forget(ch *channel) {
	ch.discard()
	delete(c.channels, ch.number)
	c.recent = nil
}

func (ch *channel) discard() {
	ch.discarding, ch.content = true, content{}
	ch.Discard()
}
