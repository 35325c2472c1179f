package api

import (
	"encoding/json"
	"iter"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

var federationRoutes = slices.Concat(shovelRoutes, linkBufferRoutes, []route{
	{"GET", "federation-links", monitoringOrPolicymaker, (*request).listLinks},
	{"GET", "federation-links/{vhost}", monitoringOrPolicymaker, (*request).listLinks},
	{"GET", "federation-links/state/down", monitoringOrPolicymaker, (*request).listFailingLinks},
	{"GET", "federation-links/{vhost}/state/down", monitoringOrPolicymaker, (*request).listFailingLinks},
	{"DELETE", "federation-links/vhost/{vhost}/{id}/{node}/restart", monitoring, (*request).restartLink},
	{"PUT", "parameters/federation-upstream/{vhost}/{name}", policymaker, (*request).putUpstream},
	{"PUT", "parameters/federation-upstream-set/{vhost}/{name}", policymaker, (*request).putUpstreamSet},
	{"PUT", "parameters/migration/{vhost}/{name}", administrator, (*request).putMigration},
})

// progressFields are those that links and shovels share.
var progressFields = listing.Fields[links.Report]{
	field("vhost", func(l *links.Report) any { return l.VHost }),
	field("node", func(l *links.Report) any { return l.NodeName }),
	field("timestamp", func(l *links.Report) any { return linkTime(l.Since) }),
	field("forwarded", func(l *links.Report) any { return l.Forwarded }),
	field("rate", func(l *links.Report) any { return l.Rate }),
	field("backlog", func(l *links.Report) any { return l.Backlog }),
	field("last_error", func(l *links.Report) any { return l.Error }),
	field("last_error_at", func(l *links.Report) any { return linkTime(l.ErrorAt) }),
}

var linkFields = slices.Concat(progressFields, listing.Fields[links.Report]{
	field("type", func(l *links.Report) any {
		if l.Queue != nil {
			return "queue"
		}
		return "exchange"
	}),
	field("id", func(l *links.Report) any { return l.ID() }),
	field("upstream", func(l *links.Report) any { return l.Names().Upstream }),
	exchangeLinkField("exchange", func(f *links.Federation) string { return f.Downstream.Name }),
	exchangeLinkField("upstream_exchange", func(f *links.Federation) string { return f.Exchange }),
	queueLinkField("queue", func(l *links.Report) any { return l.Queue.Local.Name }),
	queueLinkField("upstream_queue", func(l *links.Report) any { return l.Queue.Remote }),
	queueLinkField("received", func(l *links.Report) any { return l.Placed }),
	queueLinkField("migration", func(l *links.Report) any {
		if l.Queue.Move.Role == "" {
			return listing.Absent
		}
		return l.Queue.Move.Role
	}),
	field("uri", func(l *links.Report) any { return l.URI }),
	field("status", func(l *links.Report) any { return l.State }),
	field("error", presentError),
})

func exchangeLinkField(name string, get func(*links.Federation) string) listing.Field[links.Report] {
	return field(name, func(l *links.Report) any {
		if l.Federation == nil {
			return listing.Absent
		}
		return get(l.Federation)
	})
}

func queueLinkField(name string, get func(*links.Report) any) listing.Field[links.Report] {
	return field(name, func(l *links.Report) any {
		if l.Queue == nil {
			return listing.Absent
		}
		return get(l)
	})
}

func presentError(l *links.Report) any {
	if l.State != links.Failing {
		return listing.Absent
	}
	return l.Error
}

// linkTime has RabbitMQ's layout, in UTC.
func linkTime(at command.Millis) string {
	if at == 0 {
		return ""
	}
	return time.UnixMilli(int64(at)).UTC().Format(time.DateTime)
}

func (r *request) reports(keep func(links.Report) bool) iter.Seq[links.Report] {
	return filtered(paged.Across(r.vhosts(), func(vhost string) iter.Seq[links.Report] {
		return slices.Values(links.Reports(r.Broker, vhost))
	}), keep)
}

func (r *request) federationLinks() iter.Seq[links.Report] {
	return r.reports(func(l links.Report) bool { return l.Shovel == nil && r.selects("id", l.ID()) })
}

func (r *request) listLinks() error { return sendList(r, linkFields, r.federationLinks()) }

func (r *request) listFailingLinks() error {
	return sendList(r, linkFields, filtered(r.federationLinks(), func(l links.Report) bool { return l.State == links.Failing }))
}

func (r *request) restartLink() error { return r.restartFirst(r.federationLinks()) }

// restartFirst ends the owner's hold on a link, and so makes the nodes claim it anew.
func (r *request) restartFirst(reports iter.Seq[links.Report]) error {
	for l := range reports {
		return r.applied(r.administer(command.KickConnection{Connection: l.Owner, Reason: "restarted by " + r.user.Name}))
	}
	return errNotFound
}

func (r *request) putUpstream() error {
	return r.putLinkParameter(links.UpstreamComponent, func(value json.RawMessage) (bool, error) {
		upstream, _ := links.ParseUpstream(value, r.vhost)
		return r.mayEnter(upstream.URIs)
	})
}

func (r *request) putUpstreamSet() error {
	return r.putLinkParameter(links.SetComponent, func(value json.RawMessage) (bool, error) {
		members, _ := links.ParseSet(value)
		return slices.ContainsFunc(members, func(m links.Member) bool { return m.PicksSource() }), nil
	})
}

func (r *request) putMigration() error {
	if paged.Read(r.Broker, command.View.Cluster).MachineVersion < links.QueuesSince {
		return badRequest("a migration needs every node to be upgraded")
	}
	return r.putLinkParameter(links.MigrationComponent, func(json.RawMessage) (bool, error) { return false, nil })
}

// putLinkParameter makes the caller the maker of a link that needs one, so that
// it can do no more in this cluster than the caller may. An administrator could
// take any permission, so their links have them all, and outlast their account.
func (r *request) putLinkParameter(component string, needsMaker func(json.RawMessage) (bool, error)) error {
	var body struct{ Value json.RawMessage }
	if err := r.decode(&body); err != nil {
		return err
	}
	put, err := r.Rules.Parameter(definitions.Parameter{VHost: r.vhost, Component: component, Name: r.path["name"], Value: body.Value})
	if err != nil {
		return failedValidation(err)
	}
	if !r.has(administrator) {
		needed, err := needsMaker(body.Value)
		if err != nil {
			return err
		}
		if needed {
			put.Maker = r.user.Name
		}
	}
	return r.stored(r.administer(put))
}

// mayEnter tells whether any URI enters this cluster without a login, and
// refuses one that names a vhost where the caller has no permission.
func (r *request) mayEnter(uris []links.URI) (anonymous bool, err error) {
	for _, uri := range uris {
		if !uri.Anonymous() {
			continue
		}
		anonymous = true
		if !r.mayEnterVHost(uri.VHost) {
			return true, refused("User not authorised to access virtual host " + uri.VHost)
		}
	}
	return anonymous, nil
}
