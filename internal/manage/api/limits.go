package api

import (
	"cmp"
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

var limitRoutes = []route{
	{"GET", "vhost-limits", management, (*request).listVHostLimits},
	{"GET", "vhost-limits/{vhost}", management, (*request).listVHostLimits},
	{"PUT", "vhost-limits/{vhost}/{limit}", administrator, (*request).putLimit},
	{"DELETE", "vhost-limits/{vhost}/{limit}", administrator, (*request).deleteLimit},

	{"GET", "user-limits", management, (*request).listUserLimits},
	{"GET", "user-limits/{user}", management, (*request).listUserLimits},
	{"PUT", "user-limits/{user}/{limit}", administrator, (*request).putLimit},
	{"DELETE", "user-limits/{user}/{limit}", administrator, (*request).deleteLimit},
}

type limited struct {
	owner  string
	limits definitions.Limits
}

func (r *request) sendLimits(ownerField string, owners iter.Seq[limited]) error {
	fields := listing.Fields[limited]{
		field(ownerField, func(l *limited) any { return l.owner }),
		field("value", func(l *limited) any { return l.limits }),
	}
	return sendList(r, fields, filtered(owners, func(l limited) bool { return len(l.limits) > 0 && r.selects(ownerField, l.owner) }))
}

func (r *request) listVHostLimits() error {
	return r.sendLimits("vhost", mapped(r.vhostsUnless(monitoring), func(v command.VHostInfo) limited { return limited{v.Name, v.Quotas} }))
}

func (r *request) listUserLimits() error {
	if err := cmp.Or(r.mayActIf(r.selects("user", r.storedName()), monitoring), r.checkPathUser()); err != nil {
		return err
	}
	users := filtered(slices.Values(paged.Read(r.Broker, command.View.Users)), func(u command.UserInfo) bool {
		return r.mayActFor(u.Name, monitoring) == nil
	})
	return r.sendLimits("user", mapped(users, func(u command.UserInfo) limited { return limited{u.Name, u.Quotas} }))
}

func (r *request) putLimit() error {
	var body struct{ Value *jsontable.Int }
	if err := r.decode(&body); err != nil {
		return err
	}
	if body.Value == nil {
		return badRequest("value is missing")
	}
	return r.setLimit(int64(*body.Value))
}

func (r *request) deleteLimit() error { return r.setLimit(-1) }

func (r *request) setLimit(value int64) error {
	user, ofUser := r.path["user"]
	return r.applied(r.administer(command.SetLimit{OfUser: ofUser, Name: cmp.Or(user, r.vhost), Quota: command.Quota(r.path["limit"]), Value: value}))
}
