package fsm

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// maxPolicies bounds those of one vhost, since each declare tries them all.
const maxPolicies = 10_000

// policy never changes, so views share it.
type policy struct {
	policyRecord
	pattern pattern
}

type policyRecord struct {
	command.Policy

	// FollowsTypes is false for one from before policiesFollowTypes, which keeps the queues that it had.
	FollowsTypes bool `cbor:",omitzero" since:"2"`
}

var (
	queueScopes    = [command.QueueTypes]string{"classic_queues", "quorum_queues", "streams"}
	federationKeys = []string{"federation-upstream", "federation-upstream-set", "federation-upstream-pattern"}
)

func policyKey(name string, operator bool) string { return pairKey(strconv.FormatBool(operator), name) }

// CheckPolicy tells whether a policy would be accepted.
func CheckPolicy(p command.Policy) *amqp.Error {
	_, err := compilePolicy(p)
	return err
}

func compilePolicy(p command.Policy) (*policy, *amqp.Error) {
	if err := checkName("policy", p.Name); err != nil {
		return nil, err
	}
	scopes := append([]string{"all", "queues", "exchanges"}, queueScopes[:]...)
	if !slices.Contains(scopes, p.ApplyTo) {
		return nil, amqp.ChannelError(amqp.PreconditionFailed, "apply-to '%s' is not one of %s", p.ApplyTo, strings.Join(scopes, ", "))
	}
	if len(p.Definition) == 0 {
		return nil, amqp.ChannelError(amqp.PreconditionFailed, "no policy provided: the definition is empty")
	}
	upstreams := 0
	for key, value := range p.Definition.All() {
		if err := checkPolicyKey(string(key), value, p.Operator); err != nil {
			return nil, amqp.ChannelError(amqp.PreconditionFailed, "invalid policy setting '%s': %v", string(key), err)
		}
		if slices.Contains(federationKeys, string(key)) {
			upstreams++
		}
	}
	if upstreams > 1 {
		return nil, amqp.ChannelError(amqp.PreconditionFailed, "a policy may have only one of %s", strings.Join(federationKeys, ", "))
	}
	compiled, err := compilePattern(p.Pattern)
	return &policy{policyRecord{Policy: p}, compiled}, err
}

func checkPolicyKey(key string, value amqp.Value, operator bool) error {
	if known, err := queue.CheckPolicyKey(key, value, operator); known {
		return err
	}
	if bare, prefixed := strings.CutPrefix(key, "x-"); prefixed {
		if known, _ := queue.CheckPolicyKey(bare, value, operator); known {
			return errors.New("in a policy its name is " + bare)
		}
	}
	text, isText := value.Text()
	switch {
	case operator || key != "alternate-exchange" && !slices.Contains(federationKeys, key):
		return errors.New("it is not a recognised setting for this kind of policy")
	case !isText:
		return errors.New("expected a string")
	case key == "federation-upstream-pattern":
		if err := CheckPattern(text); err != nil {
			return errors.New(err.Text)
		}
	}
	return nil
}

func (m *Machine) putPolicy(c command.Policy) (existed bool, err *amqp.Error) {
	v, err := m.findVHost(c.VHost)
	if err != nil {
		return false, err
	}
	p, err := compilePolicy(c)
	if err == nil {
		err = m.admitPatterns(p.pattern, p.upstreamPattern())
	}
	if err != nil {
		return false, err
	}
	key := policyKey(p.Name, p.Operator)
	old := v.policies.get(key)
	if old == nil && v.policies.len() >= maxPolicies {
		return false, tooMany("policies in a vhost", maxPolicies)
	}
	p.FollowsTypes = m.followsTypes(p, old)
	v.policies.put(key, p)
	m.startPolicyChange(v, key, old)
	return old != nil, nil
}

// followsTypes keeps definitions that are imported at each start from taking an old policy's queues away.
func (m *Machine) followsTypes(p, old *policy) bool {
	return m.has(policiesFollowTypes) && (old == nil || old.FollowsTypes || !hasSameKeys(old.Definition, p.Definition))
}

func hasSameKeys(a, b amqp.Table) bool {
	keys := func(t amqp.Table) (names []string) {
		for name := range t.All() {
			names = append(names, string(name))
		}
		slices.Sort(names)
		return names
	}
	return slices.Equal(keys(a), keys(b))
}

func (m *Machine) deletePolicy(c command.DeletePolicy) (existed bool, err *amqp.Error) {
	v, err := m.findVHost(c.VHost)
	if err != nil {
		return false, err
	}
	key := policyKey(c.Name, c.Operator)
	old := v.policies.get(key)
	if old != nil {
		v.policies.remove(key)
		m.startPolicyChange(v, key, old)
	}
	return old != nil, nil
}

// reconfigure follows a change to a live queue's arguments or policies.
func (m *Machine) reconfigure(q *queueState) {
	if q.settings.Expires == queue.Unlimited {
		q.LastUsed = m.state.Now // a new expiry counts from now
	}
	q.applyPolicies()
	q.RetryAt = 0
	if q.isBlocked() {
		q.features.Waiting.RetryAt = m.state.Now
	}
	m.schedule(q)
}

func (p *policy) coversQueue(q *queueState) bool {
	return !q.Reply && (p.ApplyTo == "all" || p.ApplyTo == "queues" || p.ApplyTo == queueScopes[q.Type]) &&
		p.pattern.matches(q.Name) && p.suits(q)
}

func (p *policy) suits(q *queueState) bool {
	machine := &q.vhost.machine.state
	if p.FollowsTypes && p.Operator && q.isStream() && machine.has(operatorLimitsHold) && len(queue.LengthLimits(p.Definition)) > 0 {
		return true
	}
	if p.FollowsTypes || machine.has(policiesFollowTypes) && q.ID > machine.Upgrade.LastID {
		return queue.Applies(q.Type, p.Definition)
	}
	return queue.Usable(q.Type, p.Definition)
}

func (p *policy) coversExchange(x *exchange) bool {
	return !p.Operator && x.Name != "" && (p.ApplyTo == "all" || p.ApplyTo == "exchanges") && p.pattern.matches(x.Name)
}

func (q *queueState) applyPolicies() {
	q.policy = q.vhost.bestPolicy(q.Name, false, func(p *policy) bool { return !p.Operator && p.coversQueue(q) })
	q.operatorPolicy = q.vhost.bestPolicy(q.Name, false, func(p *policy) bool { return p.Operator && p.coversQueue(q) })
	from := q.sources(q.Arguments, q.policy, q.operatorPolicy)
	q.vhost.machine.charge(workPerObject)
	q.settings = from.Settings()
	if q.MQTT != nil {
		q.MQTT.limit(&q.settings)
	}
	q.applyFeatures(from.FeatureSettings())
}

func (q *queueState) sources(arguments amqp.Table, ordinary, operator *policy) queue.Sources {
	from := queue.Sources{Type: q.Type, Arguments: arguments, Policy: ordinary.definition(), OperatorPolicy: operator.definition()}
	if q.isStream() {
		from.OperatorPolicy = queue.LengthLimits(from.OperatorPolicy)
	}
	return from
}

func (x *exchange) applyPolicy() {
	x.policy = x.vhost.bestPolicy(x.Name, true, func(p *policy) bool { return p.coversExchange(x) })
	value, given := x.Arguments.Get("alternate-exchange") // the one argument without an "x-"
	if !given {
		value, _ = x.policy.definition().Get("alternate-exchange")
	}
	x.alternate, _ = value.Text()
	x.hasAlternate = x.alternate != "" // the default exchange is never an alternate
	x.applyInterceptor()
}

func (p *policy) definition() amqp.Table {
	if p == nil {
		return nil
	}
	return p.Definition
}

func (p *policy) info() *command.Policy {
	if p == nil {
		return nil
	}
	return &p.Policy
}
