package session

import (
	"context"
	"net"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// Config sets up a Session. Only Broker and Limits are required.
type Config struct {
	Broker command.Broker
	Limits Limits
	Meter  Meter

	// Stopped is told, once, that the reader must stop, so that it can end a
	// read. It must neither block nor call the session.
	Stopped func(cause error)

	// Panicked turns a panic in the handling of effects into the error that
	// closes the session. Without it, the panic stops the node.
	Panicked func(cause any) error
}

// Meter counts what a session publishes. The reader calls it.
type Meter interface {
	AddPublishers(channels int) // that are open and have published
	Published(bodyBytes uint64)
}

type noMeter struct{}

func (noMeter) AddPublishers(int) {}
func (noMeter) Published(uint64)  {}

// Session is one connection to the cluster.
type Session struct {
	config  Config
	alive   context.Context
	log     command.Session // set by Attach
	input                   // the reader's own
	bodies  command.BodyReader
	writing *batch // the writer's own, while it has work

	readerSignal chan struct{} // something that the reader may wait for has changed
	writerSignal chan struct{} // the outbox has changed

	mu       sync.Mutex
	outbox   outbox
	channels map[command.ChannelID]*Channel // those that the machine may still speak of
	opened   *command.Reply                 // the answer to OpenConnection
	stop     error                          // why the reader must stop
	failure  error                          // the cluster's reason to close, which outranks the reader's
	closed   bool                           // CloseConnection has been applied
	lost     error                          // why commands may not have reached the log
	broken   bool                           // the writer has stopped
}

// Failure is the machine's refusal of a command.
type Failure struct {
	Cause *amqp.Error
	Op    command.Op // zero if no command caused it
}

func (f *Failure) Error() string { return f.Cause.Error() }
func (f *Failure) Unwrap() error { return f.Cause }

// Unavailable tells a client that this node cannot serve it just now.
func Unavailable(cause error) *amqp.Error {
	return amqp.ConnectionError(amqp.ConnectionForced, "%v; try again, or try another node", cause)
}

// New returns a session that is not in the cluster yet. The end of alive ends
// every wait of its reader and its writer.
func New(alive context.Context, config Config) *Session {
	if config.Meter == nil {
		config.Meter = noMeter{}
	}
	return &Session{
		config:       config,
		alive:        alive,
		bodies:       config.Broker.NewReader(),
		readerSignal: make(chan struct{}, 1),
		writerSignal: make(chan struct{}, 1),
		channels:     map[command.ChannelID]*Channel{},
	}
}

// Attach joins the cluster, or fails at once with command.ErrUnavailable and may
// be tried again. The caller must Detach in the end.
func (s *Session) Attach() error { return s.attach(sink{s}) }

func (s *Session) attach(effects command.Sink) error {
	log, err := s.config.Broker.Attach(effects)
	if err == nil {
		s.log = log
	}
	return err
}

// Open enters the vhost of open.Peer as who, and waits for the machine to agree.
// It follows Attach. Close must follow it even if it fails, as an open that was
// given up on may yet apply.
func (s *Session) Open(ctx context.Context, who Principal, open command.OpenConnection) error {
	if err := who.sign(&open); err != nil {
		return err
	}
	if err := s.request(0, open, false); err != nil {
		return err
	}
	s.openSent, s.user = true, who.user
	s.submit()
	answered := s.await(ctx, func() bool { return s.opened != nil || s.stop != nil })
	if err := s.Err(); err != nil {
		return err
	}
	if !answered {
		return Unavailable(command.ErrUnavailable)
	}
	s.channelsLimited = s.check(func() bool { return s.opened.ChannelsLimited })
	return nil
}

// Close submits the calls made so far, and gives back all that the session
// holds: unsettled deliveries return to their queues, and exclusive queues go.
func (s *Session) Close() {
	s.config.Meter.AddPublishers(-s.publishers)
	s.publishers = 0
	s.releaseSpare()
	if !s.openSent {
		return
	}
	written := s.endChannels()
	s.submit()
	var commands command.Buffer
	for id, tag := range written {
		commands.AddNoWait(id, command.CloseChannel{Written: tag})
		if commands.Full() {
			s.log.Post(&commands)
		}
	}
	commands.Add(0, command.CloseConnection{})
	s.log.Post(&commands)
}

func (s *Session) endChannels() (written map[command.ChannelID]command.DeliveryTag) {
	s.mu.Lock()
	defer s.mu.Unlock()
	written = make(map[command.ChannelID]command.DeliveryTag, len(s.channels))
	for id, ch := range s.channels {
		// One that is ending already is closed again, in case its close is still on the way.
		ch.ending = true
		written[id] = ch.offered
	}
	return written
}

// AwaitClosed waits for Close to apply. With complete, every call before it has
// gone through the log. A failure is the cluster's own reason to end the
// session, which the client must be told in place of any other.
func (s *Session) AwaitClosed(ctx context.Context) (complete bool, failure error) {
	s.await(ctx, func() bool {
		complete = !s.openSent || s.closed && s.lost == nil
		failure = s.failure
		return s.closed || s.lost != nil || s.opened == nil
	})
	return complete, failure
}

// Detach leaves the cluster. What was submitted still applies.
func (s *Session) Detach() {
	if s.log != nil {
		s.log.Detach()
	}
}

// Stop makes the reader stop. The first cause counts. Any goroutine may call it.
func (s *Session) Stop(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopLocked(cause)
}

func (s *Session) stopLocked(cause error) {
	if s.stop != nil {
		return
	}
	s.stop = cause
	s.Wake()
	if s.config.Stopped != nil {
		s.config.Stopped(cause)
	}
}

// Err returns the reason for the reader to stop, if there is one.
func (s *Session) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop == nil && s.alive.Err() != nil {
		return net.ErrClosed
	}
	return s.stop
}

// State is what a reader may have to wait on.
type State struct {
	Stopped bool // Err has a reason
	Behind  bool // the client leaves too much unread, so its input must wait
	Broken  bool // the writer has stopped
}

// State may be called by any goroutine.
func (s *Session) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stateLocked()
}

func (s *Session) stateLocked() State {
	return State{Stopped: s.stop != nil, Behind: s.outbox.owedBytes >= s.config.Limits.PauseBytes, Broken: s.broken}
}

// Await tells whether ready held before ctx or the session's life ended. It
// asks again whenever the state changes, and after Wake. Ready must not call the session.
func (s *Session) Await(ctx context.Context, ready func(State) bool) bool {
	return s.await(ctx, func() bool { return ready(s.stateLocked()) })
}

// Wake makes Await ask again. Any goroutine may call it.
func (s *Session) Wake() { signal(s.readerSignal) }

func (s *Session) await(ctx context.Context, ready func() bool) bool {
	for !s.check(ready) {
		select {
		case <-s.readerSignal:
		case <-ctx.Done():
			return false
		case <-s.alive.Done():
			return false
		}
	}
	return true
}

func (s *Session) check(condition func() bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return condition()
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
