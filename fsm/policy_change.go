package fsm

import "github.com/warren-broker/warren/internal/amqp"

// policyChange is a change of one policy on its way through a vhost's queues
// and then its exchanges, in the order of their names. Those that it has yet to
// reach keep the old policy, and the change is answered when it is through.
type policyChange struct {
	Key       string         // of the policy; empty while nothing changes
	Old       []policyRecord // none if it is new
	Exchanges bool           // it has reached all the queues
	Next      string
	Act       uint64 `cbor:",omitempty" since:"2"` // its record in the audit trail
}

// The progress of a command that changes a policy.
const (
	policyNotChanged = iota
	policyWasNew
	policyExisted
)

// changePolicy runs PutPolicy or DeletePolicy, one of them at a time in a vhost.
func (m *Machine) changePolicy(vhostName string, change func() (existed bool, err *amqp.Error)) (existed bool, err *amqp.Error) {
	v := m.vhosts.get(vhostName)
	isThrough := func() bool { return v == nil || m.continuePolicyChange(v) }
	if m.progress == policyNotChanged && isThrough() {
		existed, err = change()
		if err != nil {
			return false, err
		}
		m.progress = policyWasNew
		if existed {
			m.progress = policyExisted
		}
	}
	if m.progress == policyNotChanged || !isThrough() {
		m.outcome = unfinished
	}
	return m.progress == policyExisted, nil
}

func (m *Machine) startPolicyChange(v *vhost, key string, old *policy) {
	v.PolicyChange, v.oldPolicy = policyChange{Key: key, Act: m.nextAct()}, old
	if old != nil {
		v.PolicyChange.Old = []policyRecord{old.policyRecord}
	}
	m.changingPolicies.put(v.Name, v)
}

// continuePolicyChange does a step, and tells whether the change is through. It
// works only on what the old policy held or the new one matches.
func (m *Machine) continuePolicyChange(v *vhost) (through bool) {
	c := &v.PolicyChange
	if c.Key == "" {
		return true
	}
	m.revision++
	old, added := v.oldPolicy, v.policies.get(c.Key)
	if !c.Exchanges {
		for q := range v.queues.from(c.Next) {
			c.Next = q.Name + "\x00"
			m.charge(workPerCopy)
			if old != nil && (q.policy == old || q.operatorPolicy == old) || added != nil && added.coversQueue(q) {
				m.reconfigure(q)
				m.blame(q, c.Act)
			}
			if m.stepIsOver() {
				return false
			}
		}
		c.Exchanges, c.Next = true, ""
	}
	for x := range v.exchanges.from(c.Next) {
		c.Next = x.Name + "\x00"
		m.charge(workPerCopy)
		if old != nil && x.policy == old || added != nil && added.coversExchange(x) {
			x.applyPolicy()
		}
		if m.stepIsOver() {
			return false
		}
	}
	*c, v.oldPolicy = policyChange{}, nil
	m.changingPolicies.remove(v.Name)
	return true
}

// hasReached tells whether a queue or an exchange has the vhost's present policies.
func (c *policyChange) hasReached(name string, isExchange bool) bool {
	if c.Key == "" || c.Exchanges != isExchange {
		return c.Key == "" || c.Exchanges
	}
	return name < c.Next
}

// outranks goes by the highest priority, and among equals by the first name.
func (p *policy) outranks(other *policy) bool {
	return other == nil || p.Priority > other.Priority || p.Priority == other.Priority && p.Name < other.Name
}

func (v *vhost) bestPolicy(name string, isExchange bool, covers func(*policy) bool) (best *policy) {
	v.machine.charge(v.policies.len())
	var ignored *policy
	if !v.PolicyChange.hasReached(name, isExchange) {
		ignored = v.policies.get(v.PolicyChange.Key)
		if v.oldPolicy != nil && covers(v.oldPolicy) {
			best = v.oldPolicy
		}
	}
	for p := range v.policies.all() {
		if p.outranks(best) && p != ignored && covers(p) {
			best = p
		}
	}
	return best
}
