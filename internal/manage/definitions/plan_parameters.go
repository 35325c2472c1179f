package definitions

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

func (p *plan) globalParameter(e Parameter) error {
	p.at.name = e.Name
	if Internal(e.Name) {
		return p.skip("each cluster keeps its own")
	}
	if p.document.byRabbitmqctl && string(e.Value) != "[]" {
		e.Value = jsontable.PairsAsObject(e.Value)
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
	e.Value = jsontable.PairsAsObject(e.Value)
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
	return p.add(&p.links, p.tally.countOf(exists, bytes.Equal(current.Value, put.Value)), put)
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
