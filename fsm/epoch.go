package fsm

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// epoch is one stretch of a node's service. Its connections end with it.
type epoch struct {
	epochRecord
	otherConsumers [len(command.OtherProtocols)]int
	machine        *Machine
	images         clientImages
	connections    sortedMap[command.ConnectionID, *connection]
	backlogs       map[command.ConnectionID]*backlog
	observed       bool
	totals         struct{ connections, channels, consumers int }
}

type epochRecord struct {
	command.EpochInfo
	Limits                 command.Limits
	DiskAlarm, MemoryAlarm bool
	Counts                 command.ClientCounts
}

func (e *epoch) channel(conn command.ConnectionID, id command.ChannelID) *channel {
	if c := e.connections.get(conn); c != nil {
		return c.channels[id]
	}
	return nil
}

func (m *Machine) applyToCluster(c command.Command) {
	switch c := c.(type) {
	case command.Found:
		m.found(c)
	case command.Refound:
		m.state.ClusterID, m.state.Size = c.ClusterID, 0
	case command.RaiseVersion:
		if m.Founded() && m.supports(c.MachineVersion) {
			m.raiseVersion(c.MachineVersion)
		}
	case command.Resize:
		m.state.Size = c.Size
	case command.OpenEpoch:
		m.openEpoch(c)
	case command.EndEpoch:
		if e := m.open[c.Epoch]; e != nil {
			m.endEpochs(e)
		}
	case command.ColdStart:
		m.coldStart(c)
	case command.SetAlarm:
		m.setAlarm(c)
	}
	m.revision++
}

// supports stops the machine if it does not.
func (m *Machine) supports(version uint32) bool {
	if version > command.MachineVersion {
		m.stop(fmt.Errorf("the cluster runs machine version %d, but this build supports up to %d", version, command.MachineVersion))
	}
	return version <= command.MachineVersion
}

func (m *Machine) found(c command.Found) {
	if m.Founded() || !m.supports(c.MachineVersion) {
		return
	}
	m.state.ClusterID, m.state.ClusterName, m.state.MachineVersion = c.ClusterID, c.ClusterName, max(c.MachineVersion, 1)
	m.users.put(c.User.Name, &user{userRecord: userRecord{User: c.User}})
	m.usersChanged = m.state.Index
	m.createVHost(command.PutVHost{VHost: command.VHost{Name: cmp.Or(c.VHost, "/"), Description: "Default virtual host"}, Creator: c.User.Name})
}

func (m *Machine) openEpoch(c command.OpenEpoch) {
	var latest command.EpochID
	previous := m.epochs.get(string(c.Node))
	if previous != nil {
		latest = previous.ID
	}
	id := command.EpochID(m.state.Index)
	if c.Replaces != latest || m.open[id] != nil {
		return
	}
	if previous != nil && previous.Open {
		m.endEpochs(previous)
	}
	m.addEpoch(epochRecord{Limits: c.Limits, EpochInfo: command.EpochInfo{
		ID: id, Node: c.Node, NodeName: c.NodeName, Token: c.Token, Open: true, OpenedAt: m.state.Wall,
	}})
}

func (m *Machine) addEpoch(record epochRecord) *epoch {
	e := &epoch{epochRecord: record, machine: m, images: newClientImages(), backlogs: map[command.ConnectionID]*backlog{}}
	e.observed = m.observes(e)
	m.epochs.put(string(e.Node), e) // a snapshot has a node's latest last
	if e.Open {
		m.open[e.ID] = e
	}
	return e
}

// endEpochs takes effect at once: their consumers get nothing more, so no
// message is charged a delivery to a dead one. Their connections close in steps.
func (m *Machine) endEpochs(epochs ...*epoch) {
	for _, e := range epochs {
		e.Open, e.DiskAlarm, e.MemoryAlarm = false, false, false
		delete(m.open, e.ID)
		m.scheduler.dropEpoch(e)
		if e.connections.len() > 0 { // as a restore decides it
			m.ending = append(m.ending, e)
		}
	}
	slices.SortFunc(m.ending, byEpochID)
	m.noteAlarms()
	m.continueEnding()
}

func (m *Machine) continueEnding() {
	m.outcome = finished
	for len(m.ending) > 0 && m.outcome == finished {
		e := m.ending[0]
		if e.connections.len() > 0 {
			m.closeConnection(e.connections.first())
			m.yields()
		}
		if e.connections.len() == 0 {
			m.ending = m.ending[1:]
		}
	}
}

func byEpochID(a, b *epoch) int { return cmp.Compare(a.ID, b.ID) }

// withConnections lists the epochs that may have any, by id.
func (m *Machine) withConnections() []*epoch {
	epochs := append(inOrder(m.open), m.ending...)
	slices.SortFunc(epochs, byEpochID)
	return epochs
}

func (m *Machine) coldStart(c command.ColdStart) {
	for e := range m.epochs.all() {
		if uint64(e.ID) > c.Seen {
			return
		}
	}
	m.stepEnd = math.MaxInt // no client is left to wait
	// A durable auto-delete queue outlives a restart, as in RabbitMQ.
	for v := range m.vhosts.all() {
		for q := range v.queues.all() {
			for len(q.consumers) > 0 {
				m.removeConsumer(q.consumers[len(q.consumers)-1])
			}
		}
	}
	m.endEpochs(inOrder(m.open)...)
	for v := range m.vhosts.all() {
		for _, q := range slices.Collect(v.queues.all()) {
			if !q.Durable {
				m.removeQueue(q)
			}
		}
		for _, x := range slices.Collect(v.exchanges.all()) {
			if !x.Durable {
				m.removeExchanges(x)
			}
		}
	}
}

func (m *Machine) setAlarm(c command.SetAlarm) {
	switch e := m.open[c.Epoch]; {
	case e == nil:
	case c.Resource == command.Disk:
		e.DiskAlarm = c.Raised
	case c.Resource == command.Memory:
		e.MemoryAlarm = c.Raised
		m.noteAlarms()
	}
}
