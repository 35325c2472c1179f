package cluster

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/warren-broker/warren/internal/command"
)

// session implements command.Session.
type session struct {
	epoch      *epoch
	connection command.ConnectionID
	sink       command.Sink
	detached   atomic.Bool
	version    *atomic.Uint32
	lagBytes   atomic.Int64 // of its commands that the machine has deferred

	// The session has added roundBytes since the sender last took a batch. epoch.mu guards both.
	round      uint64
	roundBytes int

	effectCount, effectEnd int // effectSorter's
}

// Attach implements command.Proposer.
func (n *Node) Attach(sink command.Sink) (command.Session, error) {
	e := n.replica.epoch.Load()
	if e == nil || n.Ready() != nil {
		return nil, command.ErrUnavailable
	}
	return e.attach(sink, &n.replica.version)
}

func (s *session) Epoch() command.EpochID           { return s.epoch.id }
func (s *session) Connection() command.ConnectionID { return s.connection }
func (s *session) MachineVersion() uint32           { return s.version.Load() }

func (s *session) Submit(ctx context.Context, commands *command.Buffer) error {
	data := commands.Bytes()
	if len(data) > command.MaxSubmitBytes {
		return fmt.Errorf("%d bytes of commands are over the limit of %d", len(data), command.MaxSubmitBytes)
	}
	if needs := commands.Needs(); needs > s.MachineVersion() {
		return command.NotInForce(needs, s.MachineVersion()) // an older node would stop at it
	}
	if len(data) == 0 {
		return nil
	}
	if err := s.awaitMachine(ctx, commands.HasContent()); err != nil {
		return err
	}
	if err := s.epoch.submit(ctx, submission{session: s, data: data, content: commands.HasContent()}); err != nil {
		return err
	}
	commands.Reset()
	return nil
}

func (s *session) Post(commands *command.Buffer) {
	if !commands.Empty() {
		s.epoch.post(s, commands.Bytes())
		commands.Reset()
	}
}

// Detach does not wait for a Handle that has begun, so a sink may call it under its own lock.
func (s *session) Detach() {
	s.detached.Store(true)
	s.epoch.mu.Lock()
	defer s.epoch.mu.Unlock()
	delete(s.epoch.sessions, s.connection)
}

func (s *session) handle(effects []command.Effect) {
	if !s.detached.Load() {
		s.sink.Handle(effects)
	}
}
