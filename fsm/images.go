package fsm

import "github.com/warren-broker/warren/internal/command"

// An image is an object as a snapshot has it. It never changes, so snapshots
// share it, and taking one costs what has changed and not what there is.
const (
	// Past so many objects whose images are out of date, each entry looks at a
	// few of them, and at one more for each that it has changed.
	keptStale         = 1024
	leastStaleInEntry = 64
	mostStaleInEntry  = 1024

	// An object must have been left alone for so many entries to be worth a new
	// image early, and for so long if its last image did not last.
	settledEntries                = 4
	settledMillis  command.Millis = 1000
)

// imaged is a queue, an exchange, a connection, a channel or an MQTT session.
// Each entry that changes one must call its touch, as setting or clearing its timer does.
type imaged interface {
	touch()
	status() *imageStatus
	keepImage()
	dropImage()

	// imageLasts is false while the image could go out of date without a touch.
	imageLasts() bool
}

// imageStatus is no part of the state: replicas may renew their images at different times.
type imageStatus struct {
	changedIn uint64
	changedAt command.Millis
	kept      bool // its tree has an image of it
	stale     bool // the next snapshot must make a new one
	busy      bool // it changed again soon after its last image
	forgotten bool
}

func (s *imageStatus) status() *imageStatus { return s }

func (s *imageStatus) imageLasts() bool { return true }

// outdate drops the image at once, since it may hold on to messages that have left.
func (m *Machine) outdate(object imaged, s *imageStatus) {
	if s.kept {
		s.kept = false
		object.dropImage()
	}
	if !s.stale && !s.forgotten {
		s.stale, s.busy = true, m.state.Now-s.changedAt < settledMillis
		m.stale = append(m.stale, object)
		m.outdated++
	}
	s.changedIn, s.changedAt = m.state.Index, m.state.Now
}

// forgetImage is for an object that leaves the state. Another may then take its key.
func (m *Machine) forgetImage(object imaged) {
	object.status().forgotten = true
	m.outdate(object, object.status())
}

// renewSomeImages keeps the next snapshot's work small.
func (m *Machine) renewSomeImages() {
	for range min(len(m.stale)-keptStale, leastStaleInEntry+m.outdated, mostStaleInEntry) {
		object := m.stale[0]
		m.stale[0], m.stale = nil, m.stale[1:]
		if s := object.status(); s.forgotten || m.hasSettled(s) && object.imageLasts() {
			m.renewImage(object)
		} else {
			m.stale = append(m.stale, object)
		}
	}
	m.outdated = 0
}

func (m *Machine) hasSettled(s *imageStatus) bool {
	return s.changedIn+settledEntries <= m.state.Index && (!s.busy || s.changedAt+settledMillis <= m.state.Now)
}

func (m *Machine) renewAllImages() {
	stale := m.stale
	m.stale = nil
	for _, object := range stale {
		m.renewImage(object)
	}
}

// renewImage is for an object that has been taken off the list of the stale.
func (m *Machine) renewImage(object imaged) {
	s := object.status()
	if s.forgotten {
		return
	}
	object.keepImage()
	s.kept, s.stale = true, !object.imageLasts()
	if s.stale {
		m.stale = append(m.stale, object)
	}
}
