package federation

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// site is one end of a link: a vhost of this cluster or of another broker.
type site struct {
	endpoint
	uri          links.URI
	cluster      string
	isWarren     bool
	majorVersion int // of a RabbitMQ
}

// endpoint leads to a site. One goroutine uses it at a time. Its sources and sinks outlast it.
type endpoint interface {
	// do runs topology commands in order, and gives the reply to the last,
	// which must not be a binding of exchanges. A refusal is an *amqp.Error.
	do(ctx context.Context, commands ...command.Command) (command.Reply, error)
	subscribe(ctx context.Context, request command.Consume, prefetch int) (switchable, error)
	openGetter(ctx context.Context) (getter, error)
	openSink(ctx context.Context, fence command.ForwardLink) (sink, error)
	close()
}

// source is a consumer. Closing it returns the messages that it has not acked.
type source interface {
	// messages is closed when the consumer has ended, and err then says why.
	messages() <-chan *message
	err() error
	// release tells that messages no longer take up memory.
	release(done []*message)
	// ack is told whether all messages before the last of these are done.
	ack(ctx context.Context, done []*message, noneBefore bool) error
	// renewCredit asks for more, beside stuck messages that fill the prefetch count.
	renewCredit(ctx context.Context, stuck []*message) error
	close()
}

// sink is a channel that publishes with confirms.
type sink interface {
	// check refuses a message that cannot be sent at all.
	check(m *message) error
	send(ctx context.Context, batch []*message) error
	// answers has, for each message in order, nil or the reason why it was not taken.
	answers() *mailbox[error]
	// blocked says why nothing should be sent just now. Any goroutine may ask.
	blocked() error
	close()
}

func (s *site) consume(ctx context.Context, queue string, prefetch int, arguments amqp.Table) (switchable, error) {
	return s.subscribe(ctx, command.Consume{Queue: queue, Tag: firstTag, Arguments: arguments}, prefetch)
}

// patient adds to a consumer's arguments that it may hold messages through any
// outage of the destination. RabbitMQ has no such argument.
func (s *site) patient(arguments amqp.Table) amqp.Table {
	const name = "x-consumer-timeout"
	if _, given := arguments.Get(name); given || !s.isWarren {
		return arguments
	}
	return slices.Clone(arguments).Append(name, amqp.Int64(math.MaxInt64))
}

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
		err = fmt.Errorf("connect to %s: %w", uri.Shown, err)
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return nil, failures
}

func hasCode(err error, codes ...amqp.ReplyCode) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && slices.Contains(codes, refusal.Code)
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
