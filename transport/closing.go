package transport

import (
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

const (
	// releaseWait bounds how long an error waits for the log, so that it comes
	// after earlier confirms and finds the connection's queues gone.
	releaseWait = 5 * time.Second

	// farewellWait is how long a client has to read our last frames and to
	// answer. It gets briefFarewellWait at a shutdown, if we cannot parse its
	// answer, and to hang up.
	farewellWait      = 10 * time.Second
	briefFarewellWait = time.Second
)

// finish ends the connection, for the error that stopped the handshake or the reader.
func (r *reader) finish(cause error, awaitWriter func()) {
	byClient, f := errors.Is(cause, errClientClosed), faultOf(cause)
	otherProtocol := errors.Is(cause, errOtherProtocol)
	if !byClient && f == nil && !otherProtocol {
		_ = r.socket.SetWriteDeadline(time.Unix(1, 0)) // nobody is left to write to
	}
	r.release()
	if byClient || f != nil {
		f = r.awaitRelease(f)
	}
	r.stopHeartbeats()
	r.sendLast(f, byClient)
	r.logClose(cause, f)

	wait := farewellWait
	if r.server.serving.Err() != nil || f != nil && f.cause.Code == amqp.FrameError {
		wait = briefFarewellWait
	}
	defer time.AfterFunc(wait, r.abort).Stop()
	crossed := f != nil && !byClient && r.awaitCloseOK()
	awaitWriter()
	if crossed {
		_ = r.writeMethod(&amqp.ConnectionCloseOK{}) // the socket is closed either way
	}
	if byClient || otherProtocol {
		// The client hangs up first. Some go on writing after their close, and a reset would cost them our answer.
		defer time.AfterFunc(briefFarewellWait, r.abort).Stop()
		r.drain()
	}
	if byClient || f != nil {
		_ = r.socket.Close()
	}
	r.in.shrink()
}

// release submits what the client has sent, and gives back all that the
// connection holds. Frames that an alarm held back are dropped: nothing vouched
// for them, and hanging up must not be a way round the alarm.
func (r *reader) release() {
	r.dropHeld()
	for _, ch := range r.numbers {
		r.discard(ch)
	}
	r.releaseSpare()
	r.server.fold(&r.stats)
	if r.admitted {
		defer r.server.dismiss()
	}
	if r.session == nil {
		return
	}
	closes := r.endChannels()
	_ = r.submit() // awaitRelease reports a failure
	var commands command.Buffer
	for _, c := range closes {
		commands.AddNoWait(c.id, c.CloseChannel)
		if commands.Full() {
			r.session.Post(&commands)
		}
	}
	commands.Add(0, command.CloseConnection{})
	r.session.Post(&commands)
}

type channelClose struct {
	command.CloseChannel
	id command.ChannelID
}

func (c *connection) endChannels() (closes []channelClose) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.channels {
		// One that is ending already is closed again, in case its close is still on the way.
		ch.ending = true
		closes = append(closes, channelClose{command.CloseChannel{Written: ch.offered}, ch.id})
	}
	return closes
}

// awaitRelease waits for CloseConnection to apply, and returns the error to
// send, if any. A client's own close waits for as long as the epoch lasts.
func (r *reader) awaitRelease(f *fault) *fault {
	if r.session == nil {
		return f
	}
	var timeout <-chan time.Time
	if f != nil {
		timeout = time.After(releaseWait)
	}
	r.await(timeout, func() bool {
		if r.failure != nil {
			f = r.failure
		}
		return r.closed || r.ended || r.opened == nil
	})
	return f
}

// sendLast queues the last frames, after which the writer stops.
func (r *reader) sendLast(f *fault, byClient bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outbox.sealed = false
	if f != nil {
		r.sendLocked(0, &amqp.ConnectionClose{
			ReplyCode: f.cause.Code, ReplyText: f.cause.ReplyText(), ClassID: f.method.Class(), MethodID: f.method.Method(),
		})
	}
	if byClient && (r.closed && !r.ended || r.session == nil) {
		r.sendLocked(0, &amqp.ConnectionCloseOK{})
	}
	r.outbox.sealed, r.outbox.finished = true, true
	signal(r.writerSignal)
}

// awaitCloseOK discards input until the client answers our close, and tells
// whether it did so with a close of its own. Closing a socket with unread input
// would reset it, and could cost the client our reason.
func (r *reader) awaitCloseOK() (crossed bool) {
	for {
		frame, size, err := amqp.ParseFrame(r.in.unread, maxFrameMax)
		switch {
		case errors.Is(err, amqp.ErrNeedMore):
			if r.in.fill(r.socket, size) != nil {
				return false
			}
			continue
		case err != nil:
			r.drain()
			return false
		}
		r.in.unread = r.in.unread[size:]
		if frame.Type == amqp.FrameMethod && frame.Channel == 0 {
			if id := amqp.PeekMethodID(frame.Payload); id == amqp.ConnectionCloseID || id == amqp.ConnectionCloseOKID {
				return id == amqp.ConnectionCloseID
			}
		}
	}
}

// drain discards input until the client hangs up or the connection is aborted.
func (r *reader) drain() {
	for r.in.unread = nil; r.in.fill(r.socket, 0) == nil; {
		r.in.unread = nil
	}
}

// logClose is quiet about what is routine: clean closes, shutdowns and port checks.
func (r *reader) logClose(cause error, f *fault) {
	level := slog.LevelWarn
	switch {
	case f != nil:
		if cause = f; f.cause == errShutdown {
			level = slog.LevelDebug
		}
	case errors.Is(cause, errClientClosed), errors.Is(cause, errNoGreeting):
		level = slog.LevelDebug
	case errors.Is(cause, io.EOF):
		level, cause = slog.LevelInfo, errors.New("the client hung up without connection.close")
	}
	r.log(level, "AMQP connection closed", "reason", cause.Error())
}
