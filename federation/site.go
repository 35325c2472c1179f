package federation

import (
	"context"
	"errors"
	"fmt"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// site is one end of a link: a vhost of this cluster or of another broker.
type site struct {
	door
	uri      links.URI
	cluster  string
	isWarren bool
}

// door leads to a site. One goroutine uses it at a time.
type door interface {
	// do runs topology commands in order, and gives the reply to the last,
	// which must not be a binding of exchanges. A refusal is an *amqp.Error.
	do(ctx context.Context, commands ...command.Command) (command.Reply, error)
	consume(ctx context.Context, queue string, prefetch int, arguments amqp.Table) (source, error)
	openSink(ctx context.Context, fence command.ForwardLink) (sink, error)
	close()
}

// message is a delivery on its way through a link.
type message struct {
	command.Envelope
	tag         uint64
	sizeBytes   int // as it was delivered
	redelivered bool
	mark        command.Mark
	done        bool // confirmed, or not to be forwarded
}

// source is a consumer. Closing it returns the messages that it has not acked.
type source interface {
	// messages is closed when the consumer has ended, and err then says why.
	messages() <-chan *message
	err() error
	ackThrough(ctx context.Context, tag uint64, freedBytes int) error
	close()
}

// sink is a channel that publishes with confirms.
type sink interface {
	send(ctx context.Context, batch []*message) error
	// answers tells of each message, in order, whether it was taken.
	answers() *mailbox[bool]
	// obstacle says why nothing should be sent just now. Any goroutine may ask.
	obstacle() error
	close()
}

// sourceBuffer is how far a source reads ahead of its pump.
const sourceBuffer = 512

var errCancelled = errors.New("the consumer was cancelled: its queue is gone")

// reach tries each URI in turn, and leaves turn at the one that worked.
func (r *runner) reach(ctx context.Context, uris []links.URI, turn *int, name string) (s *site, err error) {
	var failures error
	for range uris {
		uri := uris[*turn%len(uris)]
		if uri.Local() {
			s, err = r.enter(ctx, uri)
		} else {
			s, err = dialSite(ctx, uri, name)
		}
		if err == nil {
			return s, nil
		}
		*turn++
		if err = fmt.Errorf("connect to %s: %w", uri.Shown, err); failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return nil, failures
}

func hasCode(err error, code amqp.ReplyCode) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == code
}

// isRefusal tells an error after which the connection still works.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Scope == amqp.ScopeChannel
}

func checkQueue(name string) command.DeclareQueue {
	return command.DeclareQueue{Queue: command.Queue{Name: name}, Passive: true}
}

func checkExchange(name string) command.DeclareExchange {
	return command.DeclareExchange{Exchange: command.Exchange{Name: name, Type: "direct"}, Passive: true}
}

// has runs a passive declare.
func (s *site) has(ctx context.Context, check command.Command) (bool, error) {
	_, err := s.do(ctx, check)
	if hasCode(err, amqp.NotFound) {
		return false, nil
	}
	return err == nil, err
}

// ensure declares something only if it is missing, which takes no permission to configure otherwise.
func (s *site) ensure(ctx context.Context, check, declare command.Command) (command.Reply, error) {
	reply, err := s.do(ctx, check)
	if hasCode(err, amqp.NotFound) {
		return s.do(ctx, declare)
	}
	return reply, err
}
