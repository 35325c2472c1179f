package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/command"
)

const (
	// maxAuditRecords bounds each kind, so that no kind crowds out another.
	maxAuditRecords = 2000

	maxAuditText = 512
)

// auditKind sorts records by how much they are missed.
type auditKind int

const (
	administration auditKind = iota // what an operator has changed
	loss                            // what else has cost a lasting queue its messages
	routine                         // what applications and the broker do all day
	auditKinds
)

// auditTrail is the record of administrative and destructive acts.
type auditTrail struct {
	LastID  uint64
	Records [auditKinds][]command.AuditRecord // oldest first
}

// freeze copies the records, since their costs may still rise.
func (t auditTrail) freeze() auditTrail {
	for kind, records := range t.Records {
		t.Records[kind] = slices.Clone(records)
	}
	return t
}

// pendingAct is what a command is about to do.
type pendingAct struct {
	command.Act
	kind      auditKind
	temporary bool   // its queue is exclusive or auto-delete
	dropped   uint64 // the cluster's drops so far
	resumed   bool   // an earlier step of the command has recorded it
}

// beginAct describes a command while what it changes is still there. It returns
// nil for one that is not recorded. The channel is nil for administration.
func (m *Machine) beginAct(ch *channel, c command.Command) *pendingAct {
	if !m.has(actsAreAudited) {
		return nil
	}
	var act *pendingAct
	if ch == nil {
		act = m.describeAdministration(c)
	} else {
		act = ch.describeAct(c)
	}
	if act != nil {
		act.dropped, act.resumed = m.dropped(), m.progress != 0
	}
	return act
}

// endAct records a command that has taken effect.
func (m *Machine) endAct(act *pendingAct, actor command.Actor, reply *command.Reply) {
	if act == nil || act.resumed || reply.Err != nil || m.outcome != finished && m.progress == 0 {
		return
	}
	if strings.HasSuffix(act.Action, ".delete") && !reply.Existed {
		return
	}
	act.Messages += m.dropped() - act.dropped
	switch {
	case act.temporary && act.Messages == 0:
		return
	case act.temporary, act.Action == "queue.get": // an application may poll all day
		act.kind = routine
	case act.Messages > 0 && act.kind == routine:
		act.kind = loss
	case act.Messages == 0 && (actor.User == "" || reply.Existed && m.isRepeatedAct(&act.Act)):
		act.kind = routine
	}
	m.record(act.kind, actor, act.Act)
}

// isRepeatedAct tells a setting that is made again as it stands, as by a tool
// that applies its files every minute. A parameter's record does not show its value.
func (m *Machine) isRepeatedAct(act *command.Act) bool {
	subject, verb, _ := strings.Cut(act.Action, ".")
	if verb != "set" || subject == "parameter" {
		return false
	}
	records := m.audit.Records[administration]
	m.charge(len(records) / 16)
	for i := len(records) - 1; i >= 0; i-- {
		if r := &records[i]; r.Object == act.Object && r.VHost == act.VHost && strings.HasPrefix(r.Action, subject+".") {
			return r.Action == act.Action && r.Detail == act.Detail
		}
	}
	return false
}

func (m *Machine) dropped() (total uint64) {
	for _, messages := range m.state.Drops {
		total += messages
	}
	return total
}

func (m *Machine) record(kind auditKind, actor command.Actor, act command.Act) {
	for _, text := range []*string{&actor.User, &actor.Host, &act.VHost, &act.Object, &act.Detail} {
		*text = shortened(*text)
	}
	t := &m.audit
	t.LastID++
	kept := t.Records[kind]
	kept = kept[max(len(kept)+1-maxAuditRecords, 0):]
	t.Records[kind] = append(kept, command.AuditRecord{ID: t.LastID, Wall: m.state.Wall, Actor: actor, Act: act})
}

func shortened(text string) string {
	if len(text) <= maxAuditText {
		return text
	}
	return strings.ToValidUTF8(text[:maxAuditText], "") + "..."
}

// actorOn is whom a request is put down to.
func (r *request) actorOn(conn *connection) command.Actor {
	actor := command.Actor{User: conn.Peer.User, Outside: conn.Principal != nil}
	if !conn.Internal {
		actor.Host, actor.Protocol = conn.Peer.PeerHost, cmp.Or(conn.Peer.Protocol, "AMQP 0-9-1")
	}
	return cmp.Or(r.actor, actor)
}

// recordExpiry is for a queue that x-expires is about to delete.
func (m *Machine) recordExpiry(q *queueState) {
	if m.has(actsAreAudited) && q.held() > 0 && !q.isTemporary() {
		m.record(routine, command.Actor{}, command.Act{Action: "queue.expire", VHost: q.vhost.Name, Object: q.Name, Messages: uint64(q.held())})
	}
}

func (q *queueState) isTemporary() bool { return q.Exclusive || q.AutoDelete }

// nextAct is the id that the running command's record will get, or 0.
func (m *Machine) nextAct() uint64 {
	if !m.has(actsAreAudited) {
		return 0
	}
	return m.audit.LastID + 1
}

func (m *Machine) isOverLimit(q *queueState) bool {
	if q.isStream() {
		return m.isPastRetention(q)
	}
	dead, _ := q.deadLetters()
	return q.overflowing() || dead > 0 && !q.keepsDeadLetters() // those may yet be dropped
}

// blame puts down to an act what a queue drops until it is within the limits that the act has set.
func (m *Machine) blame(q *queueState, act uint64) {
	if act != 0 && m.isOverLimit(q) {
		e := q.useFeatures()
		e.Blame = blame{Act: act, Dropped: e.droppedByLimits(q)}
	}
}

type blame struct {
	Act     uint64
	Dropped uint64 // by the queue's limits, when the act was last charged
}

func (e *features) droppedByLimits(q *queueState) uint64 {
	if q.isStream() {
		return e.Drops[command.DropMaxLength] + e.Drops[command.DropExpired]
	}
	return e.Drops[command.DropMaxLength] + e.Drops[command.DropUnroutable] // dead letters that it gives up
}

// chargeBlamedAct follows a dispatch.
func (m *Machine) chargeBlamedAct(q *queueState) {
	b, dropped := &q.features.Blame, q.features.droppedByLimits(q)
	m.addToAct(b.Act, dropped-b.Dropped)
	b.Dropped = dropped
	if !m.isOverLimit(q) {
		*b = blame{}
	}
}

// addToAct counts messages that were dropped after an act was recorded.
func (m *Machine) addToAct(act, messages uint64) {
	for _, records := range m.audit.Records {
		if i, found := slices.BinarySearchFunc(records, act, compareID); found {
			records[i].Messages += messages
		}
	}
}

func compareID(r command.AuditRecord, id uint64) int { return cmp.Compare(r.ID, id) }

func (w view) Audit(after uint64) (found []command.AuditRecord) {
	for _, records := range w.m.audit.Records {
		first, _ := slices.BinarySearchFunc(records, after+1, compareID)
		found = append(found, records[first:]...)
	}
	slices.SortFunc(found, func(a, b command.AuditRecord) int { return compareID(a, b.ID) })
	return found
}
