package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store/waitlock"
)

// idleTickInterval bounds the machine time that a restart can lose while a deadline is pending.
const idleTickInterval = time.Minute

// leader does the leader's duties whenever this node is elected.
type leader struct {
	*process
	consensus *consensus
	replica   *replica

	leading atomic.Pointer[leadership] // set once the term's first entry has committed
}

// leadership is the leader's work in one term.
type leadership struct {
	*leader
	ctx  context.Context // ends with the term
	term uint64

	// Machine time was base at the moment baseAt.
	base   command.Millis
	baseAt time.Time

	// proposing keeps the stamps in log order.
	proposing waitlock.Mutex
	resigned  atomic.Bool

	changingMembers waitlock.Mutex // one change of members at a time
	contacts        contacts
	nextRound       *nextRound
}

func (d *leader) leadWhenElected() {
	for d.consensus.changed.until(d.ctx, func() bool { return d.consensus.raft.State() == raft.Leader }) == nil && d.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(d.ctx)
		l := &leadership{leader: d, ctx: ctx, term: d.consensus.raft.CurrentTerm(), contacts: newContacts(), nextRound: newNextRound()}
		var duties sync.WaitGroup
		duties.Go(func() {
			defer cancel()
			if err := l.takeOffice(); err != nil {
				d.log.Debug("lost the lead before taking office", "error", err)
				pause(ctx, 10*time.Millisecond, nil)
				return
			}
			d.leading.Store(l)
			d.consensus.changed.notify()
			duties.Go(l.proposeRounds)
			duties.Go(l.watchMembers)
			duties.Go(l.doChores)
			l.keepTime()
		})
		_ = d.consensus.changed.until(ctx, func() bool { return !l.current() })
		cancel()
		duties.Wait()
		d.leading.Store(nil)
		d.consensus.changed.notify()
	}
}

func (l *leadership) current() bool {
	return l.consensus.raft.State() == raft.Leader && l.consensus.raft.CurrentTerm() == l.term
}

// awaitLeadership returns nil unless this node leads. One just elected is waited for.
func (d *leader) awaitLeadership(ctx context.Context) (l *leadership) {
	if !d.consensus.admitted.Load() {
		return nil
	}
	_ = d.consensus.changed.until(ctx, func() bool {
		l = d.leading.Load()
		if l != nil && !l.current() {
			l = nil
		}
		return l != nil || d.consensus.raft.State() != raft.Leader
	})
	return l
}

// takeOffice applies what earlier leaders left, sets the clock, and commits the term's first entry.
func (l *leadership) takeOffice() error {
	if err := await(l.ctx, l.consensus.raft.Barrier(0)); err != nil {
		return err
	}
	var founded bool
	var wall command.Millis
	var seen uint64
	l.replica.with(func(m *fsm.Machine) {
		founded, wall, seen = m.Founded(), m.Wall(), m.Index()
		l.base, l.baseAt = m.Now(), l.replica.appliedAt
	})
	first := tick()
	switch {
	case !founded:
		found, err := l.founding()
		if err != nil {
			l.fail(err)
			return err
		}
		l.base, l.baseAt = wallClock(), time.Now()
		first = command.ClusterEntry(&found)
	case l.isColdStart():
		// Nobody's monotonic clock has seen the downtime.
		l.base, l.baseAt = l.base+max(0, wallClock()-wall), time.Now()
		first = command.ClusterEntry(&command.ColdStart{Seen: seen})
		if id := l.folder.identity().Cluster; id != l.replica.clusterInfo().ID { // restored or recovered
			first = command.ClusterEntry(&command.ColdStart{Seen: seen}, &command.Refound{ClusterID: id})
		}
	}
	return l.commit(first)
}

func (l *leadership) founding() (command.Found, error) {
	found, err := l.config.Founding()
	if err != nil {
		return found, fmt.Errorf("found the cluster: %w", err)
	}
	found.ClusterID, found.MachineVersion = l.folder.identity().Cluster, l.commonVersion()
	if found.VHost == "/" || found.MachineVersion < 2 {
		found.VHost = "" // an older founder could not read it
	}
	if found.ClusterName == "" {
		found.ClusterName = "warren-" + strings.ToLower(found.ClusterID[:8])
	}
	return found, nil
}

// isColdStart asks until it knows: members that are merely slow must not cost their queues.
func (l *leadership) isColdStart() bool {
	for asking := time.Now(); !l.heldEpoch.Load(); {
		answers := l.survey(l.ctx, l.consensus.otherMembers(), surveyTimeout)
		answers[l.id] = status{}
		if cold, known := judgeStart(l.consensus.servers(), answers); known {
			return cold
		}
		if !pause(l.ctx, backoff(asking, reportInterval), nil) {
			break // the term is over, and proposes nothing more
		}
	}
	return false
}

// judgeStart finds a start cold if a majority of the voters answer, and nobody has held an epoch.
func judgeStart(servers []raft.Server, answers map[string]status) (cold, known bool) {
	for _, s := range answers {
		if s.HeldEpoch {
			return false, true
		}
	}
	voters, answering := countVoters(servers, answers)
	known = answering >= majority(voters)
	return known, known
}

func tick() []byte { return command.AppendHeader(nil, 0, 0) }

func wallClock() command.Millis { return command.Millis(time.Now().UnixMilli()) }

func (l *leadership) now() command.Millis {
	return l.base + command.Millis(time.Since(l.baseAt).Milliseconds())
}

// propose stamps an entry and gives it to raft for good. Its sender learns the
// outcome from its own replica, since an error from raft does not mean uncommitted.
func (l *leadership) propose(entry []byte) (raft.Future, error) {
	if _, err := command.ParseHeader(entry); err != nil {
		return nil, err
	}
	l.proposing.Lock()
	defer l.proposing.Unlock()
	if l.resigned.Load() || !l.current() {
		return nil, errNotLeader
	}
	command.Stamp(entry, l.now(), wallClock())
	return l.consensus.raft.Apply(entry, 0), nil
}

// commit proposes an entry and waits until this node has applied it.
func (l *leadership) commit(entry []byte) error {
	future, err := l.propose(entry)
	if err != nil {
		return err
	}
	return await(l.ctx, future)
}

// keepTime ticks when a deadline falls due. With none pending it writes nothing.
func (l *leadership) keepTime() {
	r := l.replica
	for l.ctx.Err() == nil {
		wait := time.Hour
		if due, pending := r.nextTick(); pending {
			wait = time.Duration(due-l.now()) * time.Millisecond
		}
		if wait <= 0 {
			var entry []byte
			r.with(func(m *fsm.Machine) { entry = m.Tick() })
			began := time.Now()
			if l.commit(entry) == nil {
				r.restAfter(began, 1)
				continue
			}
			wait = reportInterval
		}
		pause(l.ctx, wait, r.deadlineMoved)
	}
}

// readIndex returns an index that covers every command that any node may have
// answered. A follower can apply an entry before its leader, so that is the
// last command in the log, committed or not.
func (l *leadership) readIndex(ctx context.Context, _ struct{}) (uint64, error) {
	index := l.consensus.raft.LastIndex()
	for applied := l.replica.applied.Load(); index > applied; index-- {
		var entry raft.Log
		if l.store.GetLog(index, &entry) != nil {
			index = l.replica.applied.Load() // compacted, so applied
			break
		}
		if entry.Type == raft.LogCommand {
			break
		}
	}
	return index, l.verify(ctx)
}

// verify shows that this node led at some moment after the call. Raft's check sends
// the heartbeats, but it also counts non-voters, and answers that were already on their way.
func (l *leadership) verify(ctx context.Context) error {
	for since := time.Now(); ; {
		if err := await(ctx, l.consensus.raft.VerifyLeader()); err != nil {
			return err
		}
		if !l.current() {
			return errNotLeader
		}
		if l.consensus.transport.FollowedSince(l.term, since) {
			return nil
		}
		if !pause(ctx, time.Since(since)/4, nil) {
			return ctx.Err()
		}
	}
}
