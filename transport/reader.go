package transport

import (
	"errors"
	"sync"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// hangUpProbe is how often a blocked client that is no longer read gets a
// heartbeat. Its hang-up waits behind unread bytes, so only a write reveals it.
const hangUpProbe = time.Second

var (
	errClientClosed = errors.New("closed by the client")
	errHungUp       = errors.New("the client hung up while it was blocked")

	commandBuffers = sync.Pool{New: func() any { return new(command.Buffer) }}
)

// reader is the state that only a connection's reading goroutine touches.
type reader struct {
	*connection
	in       input
	commands *command.Buffer // borrowed until they are submitted
	stats    Stats           // changes that the server has not been told
	admitted bool

	numbers map[uint16]*channel
	recent  *channel // spares most frames the look-up in numbers
	lastID  command.ChannelID

	spare           *content // borrowed until the next read
	assemblyBytes   int      // that unfinished messages hold in memory
	unfinishedBytes int64    // that they have declared

	alarm *string // as of the last read
	held  []byte  // frames that wait for it to clear
}

// run handles frames until it returns the reason to close the connection.
func (r *reader) run() error {
	for {
		need, err := r.handleInput()
		if err != nil {
			return err
		}
		if err := r.submit(); err != nil {
			return err
		}
		r.releaseSpare()
		r.server.fold(&r.stats)
		if err := r.awaitRoom(); err != nil {
			return err
		}
		if r.blocked() && r.server.alarm.Load() == nil {
			continue
		}
		r.listening.Store(1)
		err = r.in.fill(r.socket, need)
		r.listening.Store(0)
		if err != nil {
			return err
		}
	}
}

func (r *reader) handleInput() (need int, err error) {
	if r.alarm = r.server.alarm.Load(); r.alarm == nil && r.blocked() {
		if err := r.unblock(); err != nil {
			return 0, err
		}
	}
	r.in.unread, need, err = r.handleFrames(r.in.unread)
	return need, err
}

// awaitRoom pauses while the client leaves too much unread, or has sent too
// much during an alarm. Its heartbeats go unheard meanwhile, so a client that
// leaves too much unread counts as silent from the last write that it took.
func (r *reader) awaitRoom() error {
	limits := &r.server.bounds
	var probe <-chan time.Time
	heldFull := len(r.held) >= limits.heldBytes
	hasRoom := func() bool {
		behind := r.outbox.owedBytes >= limits.pauseBytes
		if r.listening.Store(0); behind {
			r.listening.Store(1)
		}
		return r.stop != nil || r.broken || !behind && (!heldFull || r.server.alarm.Load() == nil)
	}
	if heldFull {
		probe = time.Tick(hangUpProbe)
	}
	for !r.await(probe, hasRoom) && r.alive.Err() == nil {
		r.sendHeartbeat()
	}
	if heldFull && r.check(func() bool { return r.broken }) {
		return errHungUp
	}
	return r.stopped()
}

// handleFrames handles the whole frames in data. It returns what is left, and
// the size that it must reach before another call is worth it.
func (r *reader) handleFrames(data []byte) (rest []byte, need int, err error) {
	for {
		frame, size, err := amqp.ParseFrame(data, int(r.peer.FrameMax))
		if err != nil {
			if errors.Is(err, amqp.ErrNeedMore) {
				return data, size, nil
			}
			return data, 0, err
		}
		if err := r.handleFrame(frame, data[:size]); err != nil {
			return data[size:], 0, err
		}
		data = data[size:]
		if r.commands != nil && r.commands.Full() {
			if err := r.submit(); err != nil {
				return data, 0, err
			}
		}
	}
}

func (r *reader) handleFrame(frame amqp.Frame, raw []byte) error {
	var id amqp.MethodID
	if frame.Type == amqp.FrameMethod {
		id = amqp.PeekMethodID(frame.Payload)
	}
	ch := r.recent
	if ch == nil || ch.number != frame.Channel {
		ch = r.numbers[frame.Channel]
		r.recent = ch
	}
	var err error
	switch {
	case frame.Type == amqp.FrameHeartbeat:
		if frame.Channel != 0 {
			err = amqp.ConnectionError(amqp.UnexpectedFrame, "heartbeat on channel %d", frame.Channel)
		}
	case frame.Channel == 0:
		err = r.handleConnectionFrame(frame, raw)
	case ch == nil:
		err = r.handleUnopened(frame, id)
	case ch.held:
		r.held = append(r.held, raw...)
	case ch.discarding:
		err = r.handleClosing(ch, frame, id)
	case ch.content != nil && frame.Type == amqp.FrameMethod && r.check(func() bool { return ch.ending }):
		r.discard(ch) // told of an error, the client gave up its message
		err = r.handleClosing(ch, frame, id)
	case ch.content != nil || frame.Type != amqp.FrameMethod:
		err = r.handleContent(ch, frame)
	case id == amqp.BasicPublishID && r.alarm != nil:
		r.block(ch)
		r.held = append(r.held, raw...)
	default:
		err = r.handleMethod(ch, id, frame.Payload)
	}
	if err != nil {
		return r.blame(ch, frame.Type, id, err)
	}
	return nil
}

// blame closes the channel for an error that spares the connection. It returns any other.
func (r *reader) blame(ch *channel, frameType amqp.FrameType, id amqp.MethodID, err error) error {
	cause, ok := err.(*amqp.Error) //nolint:errorlint // a wrapped one is not about this frame
	if !ok {
		return err
	}
	if frameType != amqp.FrameMethod && ch != nil && ch.content != nil {
		id = amqp.BasicPublishID
	}
	if cause.Scope == amqp.ScopeConnection || ch == nil {
		return &fault{cause, id}
	}
	r.failChannel(ch, &fault{cause, id})
	return nil
}

func (r *reader) handleConnectionFrame(frame amqp.Frame, raw []byte) error {
	if frame.Type != amqp.FrameMethod {
		return amqp.ConnectionError(amqp.UnexpectedFrame, "content frame on channel 0")
	}
	method, err := amqp.DecodeMethod(frame.Payload)
	if err != nil {
		return err
	}
	switch method.(type) {
	case *amqp.ConnectionClose:
		if !r.blocked() {
			return errClientClosed
		}
		r.held = append(r.held, raw...) // close-ok vouches for the publishes before it
	case *amqp.ConnectionUpdateSecret:
		// The method renews tokens that expire. Passwords do not, so like RabbitMQ
		// we accept any secret, and it changes nothing of what the user may do.
		r.send(0, &amqp.ConnectionUpdateSecretOK{})
	case *amqp.ConnectionBlocked, *amqp.ConnectionUnblocked:
	default:
		return amqp.ConnectionError(amqp.CommandInvalid, "unexpected %s on channel 0", method.ID())
	}
	return nil
}

func (r *reader) buffer() *command.Buffer {
	if r.commands == nil {
		r.commands, _ = commandBuffers.Get().(*command.Buffer)
	}
	return r.commands
}

// submit hands over the gathered commands, and waits while the cluster is behind.
func (r *reader) submit() error {
	commands := r.commands
	if commands == nil {
		return nil
	}
	r.commands = nil
	if err := r.session.Submit(r.alive, commands); err != nil {
		r.Ended(err) // nothing may vouch for commands that were not taken
		return r.stopped()
	}
	commandBuffers.Put(commands)
	return nil
}
