package api

import (
	"iter"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

// policyKind tells operator policies from the ordinary ones.
type policyKind struct{ operator bool }

var (
	policies         = policyKind{}
	operatorPolicies = policyKind{operator: true}
)

var policyRoutes = []route{
	{"GET", "policies", management, policies.list},
	{"GET", "policies/{vhost}", management, policies.list},
	{"GET", "policies/{vhost}/{name}", policymaker, policies.get},
	{"PUT", "policies/{vhost}/{name}", policymaker, policies.put},
	{"DELETE", "policies/{vhost}/{name}", policymaker, policies.delete},

	{"GET", "operator-policies", management, operatorPolicies.list},
	{"GET", "operator-policies/{vhost}", management, operatorPolicies.list},
	{"GET", "operator-policies/{vhost}/{name}", administrator, operatorPolicies.get},
	{"PUT", "operator-policies/{vhost}/{name}", administrator, operatorPolicies.put},
	{"DELETE", "operator-policies/{vhost}/{name}", administrator, operatorPolicies.delete},
}

var policyFields = listing.Fields[command.Policy]{
	field("vhost", func(p *command.Policy) any { return p.VHost }),
	field("name", func(p *command.Policy) any { return p.Name }),
	field("pattern", func(p *command.Policy) any { return p.Pattern }),
	field("apply-to", func(p *command.Policy) any { return p.ApplyTo }),
	field("definition", func(p *command.Policy) any { return p.Definition }),
	field("priority", func(p *command.Policy) any { return p.Priority }),
}

func (k policyKind) selected(r *request) iter.Seq[command.Policy] {
	return filtered(inVHosts(r, command.View.Policies), func(p command.Policy) bool { return p.Operator == k.operator && r.selects("name", p.Name) })
}

func (k policyKind) list(r *request) error { return sendList(r, policyFields, k.selected(r)) }

func (k policyKind) get(r *request) error { return sendFirst(r, policyFields, k.selected(r)) }

func (k policyKind) put(r *request) error {
	var entry definitions.Policy
	if err := r.decode(&entry); err != nil {
		return err
	}
	entry.VHost, entry.Name = r.vhost, r.path["name"]
	put, err := r.Rules.Policy(entry, k.operator)
	if err != nil {
		return failedValidation(err)
	}
	switch dryRun, err := r.isDryRun(); {
	case err != nil:
		return err
	case dryRun:
		return r.forecastPolicy(command.Policy(put))
	}
	return r.stored(r.administer(put))
}

func (k policyKind) delete(r *request) error {
	switch dryRun, err := r.isDryRun(); {
	case err != nil:
		return err
	case dryRun:
		return k.forecastDeletion(r)
	}
	return r.deleted(r.administer(command.DeletePolicy{VHost: r.vhost, Name: r.path["name"], Operator: k.operator}))
}

// policyName is absent for an object that no policy matches.
func policyName(p *command.Policy) any {
	if p == nil {
		return listing.Absent
	}
	return p.Name
}
