package session

import (
	"sync"

	"github.com/warren-broker/warren/internal/command"
)

var commandBuffers = sync.Pool{New: func() any { return new(command.Buffer) }}

// input is the state that only a session's reader touches.
type input struct {
	commands  *command.Buffer // borrowed until they are submitted
	submitErr error           // once commands are lost, none may follow them

	user            string
	openSent        bool
	channelsLimited bool
	lastChannel     command.ChannelID
	publishers      int // channels that the Meter counts

	spare           *draft // borrowed until the next Flush
	rewritten       []byte // memory for properties that name a reply address
	assemblyBytes   int    // that unfinished messages hold in memory
	gatheredBytes   int64  // that the protocol holds of others
	unfinishedBytes int64  // that they have in all
	stagesEarly     bool
}

// Unfinished returns what the messages that have begun hold in memory, and their size in all.
func (s *Session) Unfinished() (memoryBytes, bytes int64) {
	return int64(s.assemblyBytes) + s.gatheredBytes, s.unfinishedBytes
}

// StageEarly makes unfinished messages keep less in memory, at the cost of more and smaller chunks.
func (s *Session) StageEarly(early bool) { s.stagesEarly = early }

// Flush hands the calls made so far to the log, and waits while the cluster is
// behind. Calls also go by themselves, whenever enough have gathered. If any
// could not be handed over, Flush returns the reason to stop.
func (s *Session) Flush() error {
	s.submit()
	s.releaseSpare()
	if s.submitErr != nil {
		return s.Err()
	}
	return nil
}

// request adds a command, unless the log cannot take it.
func (s *Session) request(channel command.ChannelID, c command.Command, noWait bool) error {
	if err := s.admit(c); err != nil {
		return err
	}
	s.add(channel, c, noWait)
	return nil
}

func (s *Session) admit(c command.Command) error {
	if err := CheckSize(c); err != nil {
		return err
	}
	if err := command.CheckInForce(c, s.log.MachineVersion()); err != nil {
		return err
	}
	return nil
}

func (s *Session) add(channel command.ChannelID, c command.Command, noWait bool) {
	if noWait {
		s.buffer().AddNoWait(channel, c)
	} else {
		s.buffer().Add(channel, c)
	}
	s.submitIfFull()
}

func (s *Session) buffer() *command.Buffer {
	if s.commands == nil {
		s.commands = commandBuffers.Get().(*command.Buffer)
	}
	return s.commands
}

func (s *Session) submitIfFull() {
	if s.commands != nil && s.commands.Full() {
		s.submit()
	}
}

func (s *Session) submit() {
	commands := s.commands
	if commands == nil {
		return
	}
	s.commands = nil
	if s.submitErr == nil {
		s.submitErr = s.log.Submit(s.alive, commands)
	}
	if s.submitErr != nil {
		s.lose(s.submitErr) // nothing may vouch for commands that were not taken
		return
	}
	commandBuffers.Put(commands)
}
