package federation

import (
	"context"
	"fmt"

	"github.com/warren-broker/warren/internal/command"
)

// localSink publishes under a link's claim.
type localSink struct {
	localStream
	catalog   *catalog
	outcomes  *mailbox[bool]
	confirmed uint64       // Handle's alone
	nextMark  command.Mark // what the machine will assume of the next message
}

func (d *localDoor) openSink(ctx context.Context, fence command.ForwardLink) (sink, error) {
	s := &localSink{catalog: &d.service.catalog, outcomes: newMailbox[bool]()}
	return s, s.open(ctx, d, s, command.SelectConfirms{}, fence)
}

func (s *localSink) Handle(effects []command.Effect) {
	for i := range effects {
		switch e := &effects[i]; e.Kind {
		case command.Confirm, command.Refuse:
			for s.confirmed < e.Tag {
				s.confirmed++
				s.outcomes.put(e.Kind == command.Confirm || s.confirmed < e.Tag)
			}
		case command.ChannelFailed, command.ConnectionFailed:
			s.outcomes.fail(e.Reply.Err)
		}
	}
}

func (s *localSink) Ended(cause error) { s.outcomes.fail(endOfEpoch(cause)) }

func (s *localSink) answers() *mailbox[bool] { return s.outcomes }

func (s *localSink) obstacle() error {
	if alarms := s.catalog.current().alarms; len(alarms) > 0 {
		return fmt.Errorf("publishing is blocked: node %s is low on %s", alarms[0].NodeName, alarms[0].Resource)
	}
	return nil
}

func (s *localSink) send(ctx context.Context, batch []*message) error {
	for _, m := range batch {
		if m.mark != s.nextMark {
			s.commands.AddNoWait(onlyChannel, command.NumberNext(m.mark))
		}
		if s.nextMark = m.mark; m.mark.Number != 0 {
			s.nextMark.Number++
		}
		envelope := m.Envelope
		for len(envelope.Body) > command.MaxChunkBytes {
			s.commands.Stage(onlyChannel, envelope.Body[:command.MaxChunkBytes])
			envelope.Body = envelope.Body[command.MaxChunkBytes:]
			if err := s.submit(ctx); err != nil {
				return err
			}
		}
		if s.commands.Publish(onlyChannel, 0, &envelope); s.commands.Full() {
			if err := s.submit(ctx); err != nil {
				return err
			}
		}
	}
	return s.submit(ctx)
}

func (s *localSink) close() { s.end(0) }
