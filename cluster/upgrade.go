package cluster

import (
	"fmt"
	"iter"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

// Versions names each stored or replicated format, with the newest version of it that this build knows.
func Versions() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		_ = yield("state machine version", command.MachineVersion) &&
			yield("log entry format", command.FormatVersion) &&
			yield("snapshot format", fsm.SnapshotVersion) &&
			yield("backup format", store.StreamVersion) &&
			yield("data file format", store.FileVersion) &&
			yield("identity format", identityFormat) &&
			yield("peer protocol", peer.Version)
	}
}

// Upgrade says how far a change of build has come.
type Upgrade struct {
	UnderWay         bool
	InForce, Offered uint32   // machine versions; Offered is the newest that a running member supports
	HeldBackBy       []string // the members that are down, or lack the offered version
	CanGoBack        bool
}

// describeUpgrade promises a way back only while the version cannot be rising unseen.
func describeUpgrade(inForce uint32, members []Member, quorum bool) Upgrade {
	u := Upgrade{InForce: inForce, Offered: inForce}
	builds := map[string]bool{}
	for _, m := range members {
		if m.Running {
			u.Offered = max(u.Offered, m.MachineVersion)
			builds[m.Version] = true
		}
	}
	switch {
	case inForce == 0: // not founded yet
	case u.Offered == inForce:
		u.UnderWay = len(builds) > 1
		u.CanGoBack = u.UnderWay
	default:
		u.UnderWay = true
		for _, m := range members {
			if m.MachineVersion < u.Offered {
				u.HeldBackBy = append(u.HeldBackBy, m.Name)
				// Without a quorum, a member that seems down may be with a majority that has moved on.
				u.CanGoBack = u.CanGoBack || m.Running || quorum
			}
		}
	}
	return u
}

// doChores does the leader's chores that may wait for other members, and so must not hold up watchMembers.
func (l *leadership) doChores() {
	for {
		l.yieldIfDrained()
		l.raiseVersion()
		if !beat.Wait(l.ctx, reportInterval) {
			return
		}
	}
}

// raiseVersion excludes changes of membership, so that no older build slips in.
func (l *leadership) raiseVersion() {
	current := l.replica.clusterInfo().MachineVersion
	if current >= command.MachineVersion || l.commonVersion() <= current {
		return
	}
	l.changingMembers.Lock()
	defer l.changingMembers.Unlock()
	if common := l.commonVersion(); common > current && l.commit(command.ClusterEntry(&command.RaiseVersion{MachineVersion: common})) == nil {
		l.log.Info("all members support a newer machine version, and it is now in force", "machine_version", common)
	}
}

// commonVersion is the newest machine version that every member supports. One
// that does not answer may come back with any build.
func (l *leadership) commonVersion() uint32 {
	const first = 1
	common := l.config.Host.MachineVersion
	if common == first {
		return common
	}
	ids := l.consensus.otherMembers()
	answers := l.survey(l.ctx, ids, surveyTimeout)
	for _, id := range ids {
		common = min(common, answers[id].MachineVersion)
	}
	return max(common, first)
}

// recordVersion notes the machine version in the data folder, where an older
// build sees it before it takes part in anything.
func (r *replica) recordVersion() {
	for r.folder.identity().MachineVersion < command.MachineVersion {
		revised := r.revised.wait()
		if version := r.clusterInfo().MachineVersion; version > r.folder.identity().MachineVersion {
			if err := r.folder.update(func(i *identity) { i.MachineVersion = version }); err != nil {
				r.fail(err)
			}
		}
		select {
		case <-revised:
		case <-r.ctx.Done():
			return
		}
	}
}

func tooOld(what string, needed, supported uint32) error {
	return fmt.Errorf("this build is too old: %s has machine version %d, and the build supports up to %d", what, needed, supported)
}
