package session

import (
	"context"

	"github.com/warren-broker/warren/internal/command"
)

// Answers is told what becomes of a Publisher's messages. Its functions run on
// the goroutine that applies the log, and must not block.
type Answers struct {
	// Answered is called for each message, in order.
	Answered func(accepted bool)

	// Failed tells that no more answers come. It may be called more than once.
	// A refusal is an *amqp.Error.
	Failed func(cause error)
}

// Publisher is a session that publishes without waiting for each confirm, for
// one goroutine at a time.
type Publisher struct {
	inProcess
	channel *Channel
}

// OpenPublisher starts a publisher in a vhost.
func OpenPublisher(ctx context.Context, broker command.Broker, vhost string, who Principal, answers Answers) (*Publisher, error) {
	p := &Publisher{inProcess: newInProcess(broker, nil)}
	if err := p.session.attach(&answerSink{inProcess: p.inProcess, answers: answers}); err != nil {
		return nil, err
	}
	if err := p.open(ctx, vhost, who); err != nil {
		p.Close()
		return nil, err
	}
	p.channel = p.session.OpenChannel(1, nil)
	p.session.add(p.channel.id, command.SelectConfirms{}, true)
	return p, nil
}

// Batch sends all that fill gives to the channel, and waits while the cluster is
// behind. Fill may call Publish, and Request with noWait.
func (p *Publisher) Batch(ctx context.Context, fill func(*Channel) error) error {
	return p.batch(ctx, p.channel, fill)
}

// answerSink is its session's writer too: confirms need no goroutine of their own.
type answerSink struct {
	inProcess
	answers Answers
}

func (a *answerSink) Handle(effects []command.Effect) {
	sink{a.session}.Handle(effects)
	a.passOn()
}

func (a *answerSink) Ended(cause error) {
	sink{a.session}.Ended(cause)
	if err := a.err(); err != nil {
		a.answers.Failed(err)
	}
}

func (a *answerSink) passOn() {
	_, _ = a.session.drain(a) // its Write and Flush never fail
	if err := a.err(); err != nil {
		a.answers.Failed(err)
	}
}

func (a *answerSink) Write(e *Event) error {
	switch e.Kind {
	case Confirmed, Refused:
		for left := e.Count; left > 0; left-- {
			a.answers.Answered(e.Kind == Confirmed || left > 1)
		}
	case Failed:
		a.answers.Failed(refusalOf(e.Channel))
	}
	return nil
}

func (*answerSink) Flush() error { return nil }
