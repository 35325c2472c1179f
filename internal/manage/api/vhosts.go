package api

import (
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

// PUT has {name}, because its vhost need not exist.
var vhostRoutes = []route{
	{"GET", "vhosts", management, (*request).listVHosts},
	{"GET", "vhosts/{vhost}", administrator, (*request).getVHost},
	{"PUT", "vhosts/{name}", administrator, (*request).putVHost},
	{"DELETE", "vhosts/{vhost}", administrator, (*request).deleteVHost},
	{"POST", "vhosts/{vhost}/deletion/protection", administrator, (*request).protectVHost},
	{"DELETE", "vhosts/{vhost}/deletion/protection", administrator, (*request).unprotectVHost},
}

var usageFields = listing.Fields[command.VHostInfo]{
	field("stored_bytes", func(v *command.VHostInfo) any { return v.StoredBytes }),
	field("connection_count", func(v *command.VHostInfo) any { return v.Objects.Connections }),
	field("queue_count", func(v *command.VHostInfo) any { return v.Objects.Queues }),
	field("limits", func(v *command.VHostInfo) any {
		limits := definitions.Limits{}
		maps.Copy(limits, v.Quotas)
		return limits
	}),
	field("limits_reached", func(v *command.VHostInfo) any { return append([]command.Quota{}, v.QuotasReached...) }),
}

func (r *request) vhostFields() listing.Fields[measured[command.VHostInfo]] {
	type V = command.VHostInfo
	settings := listing.Fields[V]{
		field("description", func(v *V) any { return v.Description }),
		field("tags", func(v *V) any { return jsontable.Tags(v.Tags) }),
		field("default_queue_type", func(v *V) any { return definitions.VHostOf(v.VHost).DefaultQueueType }),
		field("protected_from_deletion", func(v *V) any { return v.Protected }),
	}
	states := map[string]string{}
	for _, epoch := range paged.Read(r.Broker, command.View.Epochs) {
		if epoch.Open {
			states[epoch.NodeName] = "running"
		}
	}
	fields := slices.Concat(
		listing.Fields[V]{field("name", func(v *V) any { return v.Name }), field("tracing", func(v *V) any { return v.Tracing }), fixed[V]("cluster_state", states)},
		usageFields, settings, settings.Under("metadata"), dropFields(func(v *V) *command.Drops { return &v.Drops }),
	)
	return append(plain(fields), statisticFields(r, r.Rates.VHost, slices.Concat(depthStatistics, publishStatistics, deliveryStatistics))...)
}

func (r *request) listVHosts() error {
	return sendList(r, r.vhostFields(), mapped(r.vhostsUnless(monitoring), unmeasured))
}

func (r *request) findVHost(name string) (command.VHostInfo, bool) {
	return paged.Find(r.Broker, func(v command.View) (command.VHostInfo, bool) { return v.VHost(name) })
}

func (r *request) getVHost() error {
	vhost, found := r.findVHost(r.vhost)
	if !found {
		return errNotFound
	}
	return sendObject(r, r.vhostFields(), unmeasured(vhost))
}

func (r *request) putVHost() error {
	var body struct {
		definitions.VHost
		Tracing *jsontable.Bool
	}
	if err := r.decode(&body); err != nil {
		return err
	}
	entry := body.VHost
	entry.Name = r.path["name"]
	current, _ := r.findVHost(entry.Name)
	vhost, err := r.Rules.VHost(entry, current.VHost)
	if err != nil {
		return invalid(err)
	}
	if body.Tracing != nil {
		vhost.Tracing = bool(*body.Tracing)
	}
	return r.stored(r.administer(command.PutVHost{VHost: vhost, Creator: r.storedName()}))
}

func (r *request) deleteVHost() error {
	reply, err := r.administer(command.DeleteVHost{Name: r.vhost})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.PreconditionFailed {
		return &failure{http.StatusPreconditionFailed, "precondition_failed", refusal.Text}
	}
	return r.deleted(reply, err)
}

func (r *request) protectVHost() error {
	if err := r.decodeNothing(); err != nil {
		return err
	}
	return r.setProtection(true)
}

func (r *request) unprotectVHost() error { return r.setProtection(false) }

func (r *request) setProtection(protected bool) error {
	vhost, found := r.findVHost(r.vhost)
	if !found {
		return errNotFound
	}
	vhost.Protected = protected
	return r.applied(r.administer(command.PutVHost{VHost: vhost.VHost}))
}
