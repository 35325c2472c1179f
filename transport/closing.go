package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
)

const (
	// releaseWait bounds how long a refusal waits for the log, so that it comes
	// after earlier confirms and finds the connection's queues gone.
	releaseWait = 5 * time.Second

	// goodbyeWait is how long a client has to read our last frames and to
	// answer. It gets briefGoodbyeWait at a shutdown, if we cannot parse its
	// answer, and to hang up.
	goodbyeWait      = 10 * time.Second
	briefGoodbyeWait = time.Second
)

// finish ends the connection, for the error that stopped the handshake or the reader.
func (c *Conn) finish(cause error, awaitWriter func()) {
	c.closing = true
	byClient := errors.Is(cause, ErrClientClosed)
	otherProtocol := errors.Is(cause, errOtherProtocol)
	orderly := byClient || isRefusal(cause)
	if !orderly && !otherProtocol {
		_ = c.socket.SetWriteDeadline(time.Unix(1, 0)) // nobody is left to write to
	}
	c.release()
	var goodbye []byte
	var refusal error
	if orderly {
		var confirm bool
		confirm, refusal = c.awaitRelease(cause)
		goodbye = c.codec.Goodbye(refusal, confirm)
	}
	c.pulse.stop()
	c.Session.Finish(goodbye)
	c.logClose(cmp.Or(refusal, cause))

	defer time.AfterFunc(c.timeForGoodbye(refusal), c.abort).Stop()
	var answer []byte
	if refusal != nil && !byClient {
		answer = c.awaitGoodbye()
	}
	awaitWriter()
	if len(answer) > 0 {
		_ = c.Write(answer) // the socket is closed either way
	}
	if _, hangsUp := c.codec.(FirstToHangUp); byClient && hangsUp {
		c.HangUp()
	} else if byClient || otherProtocol {
		// The client hangs up first. Some go on writing after their close, and a reset would cost them our answer.
		defer time.AfterFunc(briefGoodbyeWait, c.abort).Stop()
		c.drain()
	}
	if orderly {
		_ = c.socket.Close()
	}
	c.in.shrink()
}

// release submits what the client has sent, and gives back all that the
// connection holds. Frames that an alarm held back are dropped: nothing vouched
// for them, and hanging up must not be a way round the alarm.
func (c *Conn) release() {
	c.held = nil
	c.setShare(share{})
	c.changeNotice(func(n *notice) { n.closed = true })
	c.server.fold(&c.stats)
	c.Session.Close()
	c.server.fold(&c.stats)
	if c.admitted {
		c.server.dismiss()
	}
}

// awaitRelease waits for the session's close to apply, and returns what to tell
// the client. Its own close waits for as long as the node stays in the cluster.
func (c *Conn) awaitRelease(cause error) (confirm bool, refusal error) {
	if errors.Is(cause, ErrClientClosed) {
		return c.Session.AwaitClosed(context.Background())
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseWait)
	defer cancel()
	_, failure := c.Session.AwaitClosed(ctx)
	return false, cmp.Or(failure, cause)
}

func (c *Conn) timeForGoodbye(refusal error) time.Duration {
	cause, _ := errors.AsType[*amqp.Error](refusal)
	if c.server.serving.Err() != nil || cause != nil && cause.Code == amqp.FrameError {
		return briefGoodbyeWait
	}
	return goodbyeWait
}

// awaitGoodbye reads on, because closing a socket with unread input would reset
// it, and could cost the client our reason.
func (c *Conn) awaitGoodbye() (answer []byte) {
	answer, err := c.codec.AwaitGoodbye()
	if err != nil {
		c.drain()
	}
	return answer
}

// drain discards input until the client hangs up or the connection is aborted.
func (c *Conn) drain() {
	for {
		c.in.unread = nil
		if c.in.fill(c.socket, 0) != nil {
			return
		}
	}
}

// logClose is quiet about what is routine: clean closes, shutdowns and port checks.
func (c *Conn) logClose(cause error) {
	level := slog.LevelWarn
	switch {
	case errors.Is(cause, errShutdown), errors.Is(cause, ErrClientClosed), errors.Is(cause, errNoHeader):
		level = slog.LevelDebug
	case errors.Is(cause, io.EOF):
		level, cause = slog.LevelInfo, errors.New("the client hung up without closing the connection")
	}
	c.log(level, "closed", "reason", cause.Error())
}
