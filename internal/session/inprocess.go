package session

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/warren-broker/warren/internal/command"
)

// ErrUnknownOutcome is wrapped by the error of a call that stopped waiting for
// commands that it had submitted.
var ErrUnknownOutcome = errors.New("the outcome is unknown: the change may or may not have been applied")

// inProcess is a session of the node's own, which is not listed or counted.
// Client, Publisher and Consumer are made of one.
type inProcess struct {
	session *Session
	abort   context.CancelCauseFunc
}

func newInProcess(broker command.Broker, stopped func(error)) inProcess {
	alive, abort := context.WithCancelCause(context.Background())
	// Whoever hands these sessions a message has checked its size.
	config := Config{Broker: broker, Limits: LimitsFor(math.MaxUint32), Stopped: stopped}
	return inProcess{session: New(alive, config), abort: abort}
}

// during gives the session up if ctx ends before done is called.
func (in inProcess) during(ctx context.Context) (done func() bool) {
	return context.AfterFunc(ctx, func() { in.abort(context.Cause(ctx)) })
}

func (in inProcess) open(ctx context.Context, vhost string, who Principal) error {
	defer in.during(ctx)()
	err := in.session.Open(context.Background(), who, command.OpenConnection{Peer: command.Peer{VHost: vhost}, Internal: true})
	if err != nil && in.session.openSent {
		return in.err()
	}
	return err
}

func (in inProcess) batch(ctx context.Context, ch *Channel, fill func(*Channel) error) error {
	defer in.during(ctx)()
	if err := fill(ch); err != nil {
		return err
	}
	return in.flush()
}

func (in inProcess) flush() error {
	if in.session.Flush() != nil {
		return in.err()
	}
	return nil
}

// err tells why the session is of no more use, or is nil. Only a refusal by the
// machine is an *amqp.Error.
func (in inProcess) err() error {
	s := in.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if refused, ok := errors.AsType[*Failure](s.failure); ok {
		return refused.Cause
	}
	switch {
	case s.lost != nil:
		return unknown(s.lost)
	case s.failure != nil:
		return errors.New(s.failure.Error())
	case s.alive.Err() != nil:
		return unknown(context.Cause(s.alive))
	}
	return nil
}

// unknown keeps only the text of its cause, which must not be mistaken for a refusal.
func unknown(cause error) error { return fmt.Errorf("%w (%s)", ErrUnknownOutcome, cause.Error()) }

// refusalOf returns the *amqp.Error of a channel that has Failed.
func refusalOf(ch *Channel) error { return errors.Unwrap(ch.State().Err) }

// pump writes events on the caller's goroutine, until done.
func (in inProcess) pump(write writeFunc, done func() bool) error {
	for {
		// Taken first, so that the events which came before it are still written.
		ended := in.err()
		if _, err := in.session.drain(write); err != nil {
			return err
		}
		if done() {
			return nil
		}
		if ended != nil {
			return ended
		}
		if in.err() == nil {
			in.session.awaitEvents()
		}
	}
}

// writeFunc is a Writer that buffers nothing.
type writeFunc func(*Event) error

func (f writeFunc) Write(e *Event) error { return f(e) }
func (writeFunc) Flush() error           { return nil }

// Close returns unsettled messages to their queues and ends the session. It does not wait.
func (in inProcess) Close() {
	in.session.commands = nil
	in.session.Close()
	in.session.Detach()
	in.abort(errors.New("the session is closed"))
}

// Delivery is a message that is held until it is settled or its session closes.
type Delivery struct {
	command.Envelope
	Tag         command.DeliveryTag
	Redelivered bool
	Remaining   uint64 // ready messages left in the queue, after a Get
}

func loadDelivery(e *Event) (Delivery, error) {
	envelope, err := e.Message.Load()
	if err != nil {
		return Delivery{}, errors.New(err.Error()) // it is no refusal
	}
	delivery := Delivery{Envelope: envelope, Tag: command.DeliveryTag(e.Tag), Redelivered: e.Redelivered}
	if e.Kind == Got {
		delivery.Remaining = e.Reply.Messages
	}
	return delivery, nil
}
