package transport

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// channel is the little that the node knows of an AMQP channel.
//
// However a channel ends, its deliveries stop, CloseChannel goes through the
// log, and the answer to that sends channel.close, close-ok or both.
type channel struct {
	id     command.ChannelID
	number uint16

	// The reader's own.
	content      *content            // the message being received
	knownOffered command.DeliveryTag // a copy of offered, which may lag
	replyTag     string              // of the direct reply-to consumer
	replyAddress []byte
	publishes    bool
	held         bool // its frames wait for an alarm to clear
	discarding   bool // the reader knows that it is ending

	// The writer's own.
	confirmed uint64 // the last publish that was acked or nacked
	reported  command.DeliveryTag
	toReport  command.DeliveryTag

	// Under the connection's lock.
	offered      command.DeliveryTag // the last that the writer has taken
	openConfirm  uint64              // the outbox position of a confirm that a later one may replace
	fault        *fault
	ending       bool // CloseChannel is on its way
	released     bool // and has been applied
	clientClosed bool
}

// end stops the channel's deliveries, and adds its CloseChannel unless one is
// on its way. The caller holds the lock.
func (ch *channel) end(commands *command.Buffer) {
	if !ch.ending {
		ch.ending = true
		commands.Add(ch.id, command.CloseChannel{Written: ch.offered})
	}
}

func (r *reader) handleUnopened(frame amqp.Frame, id amqp.MethodID) error {
	switch {
	case id == amqp.ChannelCloseOKID:
		return nil // left over from closes that crossed
	case id != amqp.ChannelOpenID:
		return amqp.ConnectionError(amqp.ChannelErrorCode, "expected 'channel.open' on channel %d", frame.Channel)
	case frame.Channel > r.peer.ChannelMax:
		return amqp.ConnectionError(amqp.NotAllowed,
			"channel number %d is above the negotiated channel_max (%d)", frame.Channel, r.peer.ChannelMax)
	}
	if err := new(amqp.ChannelOpen).Decode(frame.Payload); err != nil {
		return err
	}
	r.lastID++
	ch := &channel{id: r.lastID, number: frame.Channel}
	r.numbers[ch.number] = ch
	r.request(ch, command.OpenChannel{Number: ch.number}, !r.channelsLimited)

	r.mu.Lock()
	defer r.mu.Unlock()
	r.channels[ch.id] = ch
	if !r.channelsLimited {
		r.sendLocked(ch.number, &amqp.ChannelOpenOK{})
	}
	return nil
}

// handleClosing drops the frames of an ending channel, but for those that finish its close.
func (r *reader) handleClosing(ch *channel, frame amqp.Frame, id amqp.MethodID) error {
	switch id {
	case amqp.ChannelCloseID:
		r.closeChannel(ch)
	case amqp.ChannelCloseOKID:
		r.acceptCloseOK(ch)
	case amqp.ChannelOpenID:
		if !r.check(func() bool { return ch.clientClosed }) {
			return errSecondOpen
		}
		// The old channel's close-ok must go out before the new one's open-ok.
		if err := r.submit(); err != nil {
			return err
		}
		if !r.await(nil, func() bool { return ch.released || r.stop != nil }) || r.stopped() != nil {
			return r.stopped()
		}
		r.forgetChannel(ch)
		return r.handleUnopened(frame, id)
	default:
		if r.check(func() bool { return ch.released && ch.fault == nil }) {
			return r.handleUnopened(frame, id)
		}
	}
	return nil
}

var errSecondOpen = amqp.ConnectionError(amqp.ChannelErrorCode, "second 'channel.open' seen")

// closeChannel handles the client's channel.close.
func (r *reader) closeChannel(ch *channel) {
	r.discard(ch)
	r.mu.Lock()
	defer r.mu.Unlock()
	if ch.released {
		r.sendLocked(ch.number, &amqp.ChannelCloseOK{})
	}
	ch.clientClosed = true
	if !ch.ending {
		ch.end(r.buffer())
	}
}

// failChannel closes a channel for an error that the reader found.
func (r *reader) failChannel(ch *channel, f *fault) {
	r.discard(ch)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !ch.ending {
		ch.fault = f
		ch.end(r.buffer())
	}
}

// acceptCloseOK frees the channel's number. A close-ok that answers nothing is
// left over from an earlier channel whose closes crossed.
func (r *reader) acceptCloseOK(ch *channel) {
	if r.check(func() bool { return ch.released }) {
		r.forgetChannel(ch)
	}
}

func (r *reader) discard(ch *channel) {
	ch.discarding = true
	r.dropContent(ch)
	if ch.publishes {
		ch.publishes = false
		r.stats.PublishingChannels--
	}
}

func (r *reader) forgetChannel(ch *channel) {
	r.discard(ch)
	delete(r.numbers, ch.number)
	r.recent = nil
}

// releaseChannel tells the client, now that CloseChannel has been applied. The
// caller holds the lock.
func (c *connection) releaseChannel(ch *channel) {
	ch.released = true
	delete(c.channels, ch.id)
	signal(c.readerSignal)
	// A client that closes right after a bad publish learns of it only from this order.
	if f := ch.fault; f != nil {
		c.sendLocked(ch.number, &amqp.ChannelClose{
			ReplyCode: f.cause.Code, ReplyText: f.cause.ReplyText(), ClassID: f.method.Class(), MethodID: f.method.Method(),
		})
	}
	// A failed connection's last publishes were dropped, and close-ok would vouch for them.
	if ch.clientClosed && c.failure == nil {
		c.sendLocked(ch.number, &amqp.ChannelCloseOK{})
	}
}
