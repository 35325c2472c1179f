package fsm

// upgradeRecord is what the machine remembers of the rise to the version in force.
type upgradeRecord struct {
	LastID uint64 // the queues up to this one are older than the version

	// The next queue whose timer is still set by the old rules.
	Unfinished   bool
	VHost, Queue string
}

// raiseVersion is the one place where the state changes its shape.
func (m *Machine) raiseVersion(version uint32) {
	if version <= m.state.MachineVersion {
		return
	}
	hadMakers := m.has(linksHaveMakers)
	m.state.MachineVersion = version
	if !hadMakers && m.has(linksHaveMakers) {
		m.doubtOldMakers()
	}
	m.state.Upgrade = upgradeRecord{LastID: m.state.LastID, Unfinished: true}
	m.noteAlarms()
}

// continueUpgrade gives the next few queues a look at their messages, some of
// which may have expired behind others.
func (m *Machine) continueUpgrade() {
	u := &m.state.Upgrade
	m.startStep()
	for v := range m.vhosts.from(u.VHost) {
		if v.Name != u.VHost {
			u.VHost, u.Queue = v.Name, ""
		}
		for q := range v.queues.from(u.Queue) {
			if m.stepIsOver() {
				u.Queue = q.Name
				return
			}
			m.charge(workPerTimer)
			if q.ready.Len() > 0 {
				q.touch()
				m.timers.set(q.ID, &q.Due, m.state.Now, q)
			}
		}
	}
	*u = upgradeRecord{LastID: u.LastID}
}
