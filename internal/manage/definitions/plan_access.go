package definitions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// held finds an object in one of the cluster's lists.
func held[T any](p *plan, list func(command.View, string) []T, vhost string, matches func(T) bool) (object T, found bool) {
	objects := paged.Read(p.Broker, func(v command.View) []T { return list(v, vhost) })
	if i := slices.IndexFunc(objects, matches); i >= 0 {
		return objects[i], true
	}
	return object, false
}

func (l Limits) areIn(quotas map[command.Quota]int64) bool {
	for quota, value := range l {
		if current, set := quotas[quota]; set && current != value || !set && value >= 0 {
			return false
		}
	}
	return true
}

func (p *plan) user(e User) error {
	p.at.name = e.Name
	put, password, err := p.Rules.User(e)
	if err != nil {
		return err
	}
	limits, err := p.Rules.Limits(true, e.Name, e.Limits)
	if err != nil {
		return err
	}
	if password != "" {
		p.passwords[len(p.administration)] = password
	}
	exists := p.users[e.Name]
	p.users[e.Name] = true
	current, _ := paged.Find(p.Broker, func(v command.View) (command.UserInfo, bool) { return v.User(e.Name) })
	samePassword := put.KeepPassword || password == "" && bytes.Equal(put.PasswordHash, current.PasswordHash)
	same := samePassword && slices.Equal(put.Tags, current.Tags) && e.Limits.areIn(current.Quotas)
	return p.replace(exists, same, append([]command.Command{put}, limits...)...)
}

func (p *plan) vhost(e VHost) (err error) {
	p.at.name = e.Name
	v, exists := p.vhosts[e.Name]
	if !exists {
		v = &vhostPlan{maxQueues: -1}
		p.vhosts[e.Name] = v
	}
	if v.VHost, err = p.Rules.VHost(e, v.VHost); err != nil {
		return err
	}
	limits, err := p.Rules.Limits(false, e.Name, e.Limits)
	if err != nil {
		return err
	}
	v.limit(e.Limits)
	current, _ := paged.Find(p.Broker, func(view command.View) (command.VHostInfo, bool) { return view.VHost(e.Name) })
	same := v.Description == current.Description && slices.Equal(v.Tags, current.Tags) &&
		queueTypeOr(v.DefaultQueueType) == queueTypeOr(current.DefaultQueueType) && e.Limits.areIn(current.Quotas)
	return p.replace(exists, same, append([]command.Command{command.PutVHost{VHost: v.VHost}}, limits...)...)
}

func (p *plan) grantee(vhost, user string) error {
	if _, err := p.within(&vhost, user); err != nil {
		return err
	}
	if !p.users[user] {
		return fmt.Errorf("user '%.255s' is neither in the document nor in the cluster", user)
	}
	return nil
}

func (p *plan) permission(e Permission) error {
	if err := p.grantee(e.VHost, e.User); err != nil {
		return err
	}
	put, err := p.Rules.Permission(e)
	if err != nil {
		return err
	}
	current, exists := paged.Find(p.Broker, func(v command.View) (command.Permission, bool) { return v.Permission(e.VHost, e.User) })
	return p.replace(exists, current == command.Permission(put), put)
}

func (p *plan) topicPermission(e TopicPermission) error {
	if err := p.grantee(e.VHost, e.User); err != nil {
		return err
	}
	put, err := p.Rules.TopicPermission(e)
	if err != nil {
		return err
	}
	current, exists := held(p, command.View.TopicPermissions, e.VHost, func(t command.TopicPermission) bool { return t.User == put.User && t.Exchange == put.Exchange })
	return p.replace(exists, current == command.TopicPermission(put), put)
}

func (p *plan) globalParameter(e Parameter) error {
	p.at.name = e.Name
	if Internal(e.Name) {
		return p.skip("each cluster keeps its own")
	}
	put, err := p.Rules.GlobalParameter(e)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(p.globals, func(g Parameter) bool { return g.Name == e.Name })
	return p.replace(i >= 0, i >= 0 && bytes.Equal(p.globals[i].Value, put.Value), put)
}

func (p *plan) parameter(e Parameter) error {
	v, err := p.within(&e.VHost, e.Name)
	if err != nil {
		return err
	}
	switch {
	case e.Component == operatorPolicyComponent:
		var policy Policy
		if err := json.Unmarshal(e.Value, &policy); err != nil {
			return fmt.Errorf("value: %w", jsontable.Reword(err))
		}
		policy.VHost, policy.Name = e.VHost, e.Name
		return p.addPolicy(policy, true)
	case e.Component == vhostLimitsComponent:
		return p.vhostLimits(v, e.Value)
	case components[e.Component] == nil && e.Component != "":
		return p.skip(fmt.Sprintf("Warren has no component %.255q", e.Component))
	}
	put, err := p.Rules.Parameter(e)
	if err != nil {
		return err
	}
	current, exists := held(p, command.View.Parameters, e.VHost, func(o command.Parameter) bool { return o.Component == e.Component && o.Name == e.Name })
	return p.replace(exists, bytes.Equal(current.Value, put.Value), put)
}

func (p *plan) vhostLimits(v *vhostPlan, value json.RawMessage) error {
	var limits Limits
	if err := limits.UnmarshalJSON(value); err != nil {
		return err
	}
	commands, err := p.Rules.Limits(false, v.Name, limits)
	if err != nil {
		return err
	}
	v.limit(limits)
	current, _ := paged.Find(p.Broker, func(view command.View) (command.VHostInfo, bool) { return view.VHost(v.Name) })
	return p.replace(len(current.Quotas) > 0, limits.areIn(current.Quotas), commands...)
}

func (p *plan) policy(e Policy) error {
	if _, err := p.within(&e.VHost, e.Name); err != nil {
		return err
	}
	return p.addPolicy(e, false)
}

// addPolicy drops the keys of queue mirroring, which RabbitMQ 3 exports.
func (p *plan) addPolicy(e Policy, operator bool) error {
	var mirroring []string
	for key := range amqp.Table(e.Definition).All() {
		if strings.HasPrefix(string(key), "ha-") {
			mirroring = append(mirroring, string(key))
		}
	}
	if len(mirroring) > 0 {
		if e.Definition = jsontable.Table(amqp.Table(e.Definition).Without(mirroring...)); len(e.Definition) == 0 {
			return p.skip("it only sets up mirroring, and every queue is replicated")
		}
		p.ignore(strings.Join(mirroring, ", ") + ": every queue is replicated")
	}
	put, err := p.Rules.Policy(e, operator)
	if err != nil {
		return err
	}
	current, exists := held(p, command.View.Policies, e.VHost, func(o command.Policy) bool { return o.Operator == operator && o.Name == e.Name })
	same := current.Pattern == put.Pattern && current.ApplyTo == put.ApplyTo && current.Priority == put.Priority &&
		bytes.Equal(current.Definition.Canonical(), put.Definition.Canonical())
	return p.replace(exists, same, put)
}
