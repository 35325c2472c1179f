package fsm

import (
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

const (
	// maxPieceBytes keeps a turn from reading much more than it runs.
	maxPieceBytes = 16 << 10

	// How soon publishes that wait are tried again.
	rateRetry   command.Millis = 20
	memoryRetry command.Millis = 500
)

// backlog is the commands of one connection that are in the log, and have yet
// to run. They stay there, and run in their order when the connection has its turn.
type backlog struct {
	backlogRecord
	epoch *epoch
	bytes int
}

type backlogRecord struct {
	Epoch      command.EpochID
	Connection command.ConnectionID
	Pieces     []piece
}

// piece is some commands of one channel that lie side by side.
type piece struct {
	Extent   command.Extent
	Channel  command.ChannelID
	Progress uint64 // of its first command
	Closes   bool   // it is the close of its channel or connection, and nothing else
}

// scheduler gives each vhost a turn, and within a vhost each connection.
type scheduler struct {
	vhosts []*vhostTurns
	byName map[string]*vhostTurns
	paused []*backlog // each of their channels waits for memory or a quota
}

type vhostTurns struct {
	name     string
	backlogs []*backlog
}

// Lag tells a node how far one of its connections is ahead of the machine.
type Lag struct {
	Connection command.ConnectionID
	Bytes      int // of commands that are deferred
}

// Lags lists the changes that the last entry made, for the epoch that is observed.
func (m *Machine) Lags() []Lag { return m.lags }

func (m *Machine) noteLag(b *backlog) {
	if !b.epoch.observed {
		return
	}
	if last := len(m.lags) - 1; last >= 0 && m.lags[last].Connection == b.Connection {
		m.lags = m.lags[:last]
	}
	m.lags = append(m.lags, Lag{b.Connection, b.bytes})
}

// deferCommand puts the scanner's command behind the connection's other deferred ones.
func (m *Machine) deferCommand(e *epoch, s *command.Scanner) {
	b := e.backlogs[s.Connection]
	if b == nil {
		b = addBacklog(e, backlogRecord{Epoch: e.ID, Connection: s.Connection})
		m.scheduler.add(b.vhostName(), b)
	} else if len(m.scheduler.paused) > 0 {
		m.retryPausedIn(rateRetry) // it may be an ack, on a channel that need not wait
	}
	next := piece{
		Extent: command.Extent{Index: m.state.Index, Offset: s.Start, Length: s.End - s.Start}, Channel: s.Channel,
		Progress: m.progress, Closes: s.Op == command.OpCloseChannel || s.Op == command.OpCloseConnection,
	}
	if last := len(b.Pieces) - 1; last >= 0 && b.Pieces[last].isFollowedBy(next) {
		b.Pieces[last].Extent.Length += next.Extent.Length
	} else {
		b.Pieces = append(b.Pieces, next)
	}
	b.bytes += int(next.Extent.Length)
	m.noteLag(b)
}

func addBacklog(e *epoch, record backlogRecord) *backlog {
	b := &backlog{backlogRecord: record, epoch: e}
	for _, p := range b.Pieces {
		b.bytes += int(p.Extent.Length)
	}
	e.backlogs[b.Connection] = b
	return b
}

func (p *piece) isFollowedBy(next piece) bool {
	at := p.Extent
	return at.Index == next.Extent.Index && at.Offset+at.Length == next.Extent.Offset && at.Length < maxPieceBytes &&
		p.Channel == next.Channel && !p.Closes && !next.Closes
}

func (b *backlog) vhostName() string {
	if conn := b.epoch.connections.get(b.Connection); conn != nil {
		return conn.Peer.VHost
	}
	return ""
}

func (s *scheduler) add(vhost string, b *backlog) {
	turns := s.byName[vhost]
	if turns == nil {
		turns = &vhostTurns{name: vhost}
		s.byName[vhost], s.vhosts = turns, append(s.vhosts, turns)
	}
	turns.backlogs = append(turns.backlogs, b)
}

// next takes the backlog whose turn it is, and sends its vhost to the back.
func (s *scheduler) next() *backlog {
	turns := s.vhosts[0]
	b := turns.backlogs[0]
	s.vhosts, turns.backlogs = s.vhosts[1:], turns.backlogs[1:]
	if len(turns.backlogs) > 0 {
		s.vhosts = append(s.vhosts, turns)
	} else {
		delete(s.byName, turns.name)
	}
	return b
}

// dropEpoch forgets the commands of an epoch that has ended. None of them has been answered.
func (s *scheduler) dropEpoch(e *epoch) {
	ofEpoch := func(b *backlog) bool { return b.epoch == e }
	s.paused = slices.DeleteFunc(s.paused, ofEpoch)
	s.vhosts = slices.DeleteFunc(s.vhosts, func(turns *vhostTurns) bool {
		turns.backlogs = slices.DeleteFunc(turns.backlogs, ofEpoch)
		if len(turns.backlogs) == 0 {
			delete(s.byName, turns.name)
		}
		return len(turns.backlogs) == 0
	})
	clear(e.backlogs)
}

func (m *Machine) retryPausedIn(wait command.Millis) {
	m.state.RetryPausedAt = queue.Earliest(m.state.RetryPausedAt, m.state.Now+wait)
}

// serveBacklogs gives out turns while the entry has room. A tick gives at least one.
func (m *Machine) serveBacklogs(isTick bool) {
	s := &m.scheduler
	if at := m.state.RetryPausedAt; at != 0 && at <= m.state.Now {
		// Another goes first each time, or one would take all of a low rate.
		for i := range s.paused {
			b := s.paused[(i+1)%len(s.paused)]
			s.add(b.vhostName(), b)
		}
		s.paused, m.state.RetryPausedAt = nil, 0
	}
	for first := isTick; len(s.vhosts) > 0 && (first || m.spent() < m.bounds.work.shared) && m.fault == nil; first = false {
		b := s.next()
		switch paused := m.giveTurn(b); {
		case len(b.Pieces) == 0:
			delete(b.epoch.backlogs, b.Connection)
		case paused:
			s.paused = append(s.paused, b)
		default:
			s.add(b.vhostName(), b)
		}
		m.noteLag(b)
	}
}

// giveTurn runs a connection's commands in order. Only a channel whose publish
// must wait is passed by the others, so that their acks can end the wait.
func (m *Machine) giveTurn(b *backlog) (paused bool) {
	turnEnd := m.spent() + m.bounds.work.turn
	waiting := map[command.ChannelID]bool{}
	for i := 0; i < len(b.Pieces); {
		p := &b.Pieces[i]
		if waiting[p.Channel] || len(waiting) > 0 && (p.Channel == 0 || b.keepsOrder()) {
			i++
			continue
		}
		switch result := m.runPiece(b, p, turnEnd); {
		case result == unfinished:
			return false
		case result == finished:
			b.removePiece(i)
			if m.spent() >= turnEnd {
				return false
			}
		case result == awaitsRate:
			waiting[p.Channel] = true
			m.retryPausedIn(rateRetry)
		case b.waitsForItself(i):
			m.fail(b.epoch.channel(b.Connection, p.Channel), command.OpPublish, amqp.ChannelError(amqp.ResourceError,
				"the last messages were not published: the channel was closed while a node is low on memory"))
		default:
			waiting[p.Channel] = true
			m.retryPausedIn(memoryRetry)
		}
	}
	return true
}

// runPiece leaves in p what has not run.
func (m *Machine) runPiece(b *backlog, p *piece, turnEnd int) outcome {
	m.charge(workPerRequest)
	commands, err := m.bodies.Read(p.Extent)
	if err != nil {
		m.stop(fmt.Errorf("read the commands deferred in entry %d: %w", p.Extent.Index, err))
		return unfinished
	}
	from := origin{epoch: b.epoch, index: p.Extent.Index}
	for s := command.ScanCommands(b.Connection, commands, p.Extent.Offset); s.Next() && m.fault == nil; {
		from.follow(&s)
		m.progress = p.Progress
		if result := m.run(&from, &s); result != finished {
			p.Progress = m.progress
			return result
		}
		p.Extent.Offset, p.Extent.Length, p.Progress = s.End, p.Extent.Length-(s.End-s.Start), 0
		b.bytes -= int(s.End - s.Start)
		if p.Extent.Length > 0 && m.spent() >= turnEnd {
			return unfinished
		}
	}
	return finished
}

func (b *backlog) removePiece(i int) {
	if i == 0 {
		b.Pieces = b.Pieces[1:]
	} else {
		b.Pieces = slices.Delete(b.Pieces, i, i+1)
	}
}

// waitsForItself tells whether a publish that waits for memory holds up a close
// that would free some: that of a channel with deliveries, or of a connection
// with exclusive queues. Any other close waits, since it vouches for the publish.
func (b *backlog) waitsForItself(publish int) bool {
	ch := b.epoch.channel(b.Connection, b.Pieces[publish].Channel)
	isClosing := func(id command.ChannelID) bool {
		return slices.ContainsFunc(b.Pieces[publish:], func(p piece) bool { return p.Closes && p.Channel == id })
	}
	if b.keepsOrder() && b.holdsUpDeliveries(ch.connection) {
		return true
	}
	if ch.unacked.Len() > 0 {
		return isClosing(ch.Channel) || isClosing(0)
	}
	return ch.connection.exclusive.len() > 0 && isClosing(0)
}

// backlogImage is in the order of the turns, with those that are paused last.
type backlogImage struct {
	Backlog backlogRecord
	VHost   string
	Paused  bool
}

func (s *scheduler) images() (images []backlogImage) {
	add := func(vhost string, paused bool, backlogs []*backlog) {
		for _, b := range backlogs {
			images = append(images, backlogImage{backlogRecord{b.Epoch, b.Connection, slices.Clone(b.Pieces)}, vhost, paused})
		}
	}
	for _, turns := range s.vhosts {
		add(turns.name, false, turns.backlogs)
	}
	add("", true, s.paused)
	return images
}

func (r *restorer) backlog() {
	var image backlogImage
	r.in.Record(&image)
	e := r.open[image.Backlog.Epoch]
	if !r.require(e != nil, "the epoch of deferred commands") {
		return
	}
	b := addBacklog(e, image.Backlog)
	if image.Paused {
		r.scheduler.paused = append(r.scheduler.paused, b)
	} else {
		r.scheduler.add(image.VHost, b)
	}
}
