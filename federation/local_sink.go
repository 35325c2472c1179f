package federation

import (
	"context"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// localFrameBytes is the largest frame in which a message can leave this cluster.
const localFrameBytes = 128 << 10

// localSink publishes under a link's claim.
type localSink struct {
	publisher *session.Publisher
	vhost     string
	catalog   *catalog
	outcomes  *mailbox[error]
	nextMark  command.Mark // what the machine will assume of the next message
}

func (e *localEndpoint) openSink(ctx context.Context, fence command.ForwardLink) (sink, error) {
	s := &localSink{vhost: e.vhost, catalog: &e.service.catalog, outcomes: newMailbox[error]()}
	publisher, err := session.OpenPublisher(ctx, e.service.config.Broker, e.vhost, e.who, session.Answers{Answered: s.answered, Failed: s.outcomes.fail})
	if err != nil {
		return nil, err
	}
	s.publisher = publisher
	if err := publisher.Batch(ctx, func(ch *session.Channel) error { return ch.Request(fence, true) }); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *localSink) answered(accepted bool) {
	if accepted {
		s.outcomes.put(nil)
	} else {
		s.outcomes.put(errNacked)
	}
}

func (s *localSink) answers() *mailbox[error] { return s.outcomes }

// blocked leaves a vhost's rate to the machine, where a link takes turns with the clients.
func (s *localSink) blocked() error {
	if alarm := s.catalog.current().alarms.Holding(s.vhost); alarm != nil {
		return alarm
	}
	return nil
}

func (s *localSink) check(m *message) error { return checkForWarren(m, localFrameBytes) }

func (s *localSink) send(ctx context.Context, batch []*message) error {
	return s.publisher.Batch(ctx, func(ch *session.Channel) error {
		for _, m := range batch {
			if err := s.publish(ch, m); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *localSink) publish(ch *session.Channel, m *message) error {
	if m.mark != s.nextMark {
		if err := ch.Request(command.NumberNext(m.mark), true); err != nil {
			return err
		}
	}
	s.nextMark = m.mark
	if m.mark.Number != 0 {
		s.nextMark.Number++
	}
	return ch.Publish(0, m.Envelope)
}

func (s *localSink) close() { s.publisher.Close() }
