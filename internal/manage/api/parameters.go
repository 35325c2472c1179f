package api

import (
	"encoding/json"
	"iter"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

var parameterRoutes = []route{
	{"GET", "parameters", policymaker, (*request).listParameters},
	{"GET", "parameters/{component}", policymaker, (*request).listParameters},
	{"GET", "parameters/{component}/{vhost}", policymaker, (*request).listParameters},
	{"GET", "parameters/{component}/{vhost}/{name}", policymaker, (*request).getParameter},
	{"PUT", "parameters/{component}/{vhost}/{name}", policymaker, (*request).putParameter},
	{"DELETE", "parameters/{component}/{vhost}/{name}", policymaker, (*request).deleteParameter},

	{"GET", "global-parameters", policymaker, (*request).listGlobalParameters},
	{"GET", "global-parameters/{name}", policymaker, (*request).getGlobalParameter},
	{"PUT", "global-parameters/{name}", policymaker, (*request).putGlobalParameter},
	{"DELETE", "global-parameters/{name}", policymaker, (*request).deleteGlobalParameter},

	{"GET", "cluster-name", management, (*request).getClusterName},
	{"PUT", "cluster-name", administrator, (*request).putClusterName},
}

var parameterFields = listing.Fields[command.Parameter]{
	field("vhost", func(p *command.Parameter) any { return p.VHost }),
	field("component", func(p *command.Parameter) any { return p.Component }),
	field("name", func(p *command.Parameter) any { return p.Name }),
	field("value", func(p *command.Parameter) any { return json.RawMessage(p.Value) }),
}

var globalParameterFields = listing.Fields[definitions.Parameter]{
	field("name", func(p *definitions.Parameter) any { return p.Name }),
	field("value", func(p *definitions.Parameter) any { return p.Value }),
}

func (r *request) parameters() iter.Seq[command.Parameter] {
	return filtered(inVHosts(r, command.View.Parameters), func(p command.Parameter) bool {
		return r.mayHandle(p.Component) && r.selects("component", p.Component) && r.selects("name", p.Name)
	})
}

// mayHandle keeps a migration, which holds a login at RabbitMQ, to administrators.
func (r *request) mayHandle(component string) bool {
	return component != links.MigrationComponent || r.has(administrator)
}

func (r *request) listParameters() error { return sendList(r, parameterFields, r.parameters()) }

func (r *request) getParameter() error { return sendFirst(r, parameterFields, r.parameters()) }

func (r *request) putParameter() error { return r.storeParameter(r.Rules.Parameter) }

func (r *request) putGlobalParameter() error { return r.storeParameter(r.Rules.GlobalParameter) }

func (r *request) storeParameter(check func(definitions.Parameter) (command.PutParameter, error)) error {
	var body struct{ Value json.RawMessage }
	if err := r.decode(&body); err != nil {
		return err
	}
	put, err := check(definitions.Parameter{VHost: r.vhost, Component: r.path["component"], Name: r.path["name"], Value: body.Value})
	if err != nil {
		return failedValidation(err)
	}
	return r.stored(r.administer(put))
}

func (r *request) deleteParameter() error {
	if !r.mayHandle(r.path["component"]) {
		return errNotFound
	}
	return r.deleted(r.administer(command.DeleteParameter{VHost: r.vhost, Component: r.path["component"], Name: r.path["name"]}))
}

func (r *request) globalParameters() iter.Seq[definitions.Parameter] {
	return filtered(slices.Values(paged.Read(r.Broker, definitions.GlobalParameters)), func(p definitions.Parameter) bool { return r.selects("name", p.Name) })
}

func (r *request) listGlobalParameters() error {
	return sendList(r, globalParameterFields, r.globalParameters())
}

func (r *request) getGlobalParameter() error {
	return sendFirst(r, globalParameterFields, r.globalParameters())
}

func (r *request) deleteGlobalParameter() error {
	if name := r.path["name"]; definitions.Internal(name) {
		return badRequest("%s is set by the cluster", name)
	}
	return r.deleteParameter()
}

func (r *request) getClusterName() error {
	return r.send(http.StatusOK, map[string]string{"name": paged.Read(r.Broker, command.View.Cluster).Name})
}

func (r *request) putClusterName() error {
	var body struct{ Name json.RawMessage }
	if err := r.decode(&body); err != nil {
		return err
	}
	if body.Name == nil {
		return badRequest("name is missing")
	}
	put, err := r.Rules.GlobalParameter(definitions.Parameter{Name: definitions.ClusterName, Value: body.Name})
	if err != nil {
		return invalid(err)
	}
	return r.applied(r.administer(put))
}
