package api

import (
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
)

var permissionRoutes = []route{
	{"GET", "permissions", administrator, (*request).listPermissions},
	{"GET", "vhosts/{vhost}/permissions", administrator, (*request).listPermissions},
	{"GET", "users/{user}/permissions", administrator, (*request).listPermissions},
	{"GET", "permissions/{vhost}/{user}", administrator, (*request).getPermission},
	{"PUT", "permissions/{vhost}/{user}", administrator, (*request).putPermission},
	{"DELETE", "permissions/{vhost}/{user}", administrator, (*request).deletePermission},

	{"GET", "topic-permissions", administrator, (*request).listTopicPermissions},
	{"GET", "vhosts/{vhost}/topic-permissions", administrator, (*request).listTopicPermissions},
	{"GET", "users/{user}/topic-permissions", administrator, (*request).listTopicPermissions},
	{"GET", "topic-permissions/{vhost}/{user}", administrator, (*request).getTopicPermissions},
	{"GET", "topic-permissions/{vhost}/{user}/{exchange}", administrator, (*request).getTopicPermissions},
	{"PUT", "topic-permissions/{vhost}/{user}", administrator, (*request).putTopicPermission},
	{"DELETE", "topic-permissions/{vhost}/{user}", administrator, (*request).deleteTopicPermissions},
	{"DELETE", "topic-permissions/{vhost}/{user}/{exchange}", administrator, (*request).deleteTopicPermissions},
}

var permissionFields = listing.Fields[command.Permission]{
	field("user", func(p *command.Permission) any { return p.User }),
	field("vhost", func(p *command.Permission) any { return p.VHost }),
	field("configure", func(p *command.Permission) any { return p.Configure }),
	field("write", func(p *command.Permission) any { return p.Write }),
	field("read", func(p *command.Permission) any { return p.Read }),
}

var topicPermissionFields = listing.Fields[command.TopicPermission]{
	field("user", func(p *command.TopicPermission) any { return p.User }),
	field("vhost", func(p *command.TopicPermission) any { return p.VHost }),
	field("exchange", func(p *command.TopicPermission) any { return p.Exchange }),
	field("write", func(p *command.TopicPermission) any { return p.Write }),
	field("read", func(p *command.TopicPermission) any { return p.Read }),
}

func (r *request) permissions() iter.Seq[command.Permission] {
	return filtered(inVHosts(r, command.View.Permissions), func(p command.Permission) bool { return r.selects("user", p.User) })
}

func (r *request) listPermissions() error {
	if err := r.checkPathUser(); err != nil {
		return err
	}
	return sendList(r, permissionFields, r.permissions())
}

func (r *request) getPermission() error { return sendFirst(r, permissionFields, r.permissions()) }

func (r *request) putPermission() error {
	var entry definitions.Permission
	if err := r.decode(&entry); err != nil {
		return err
	}
	entry.VHost, entry.User = r.vhost, r.path["user"]
	return r.grant(r.Rules.Permission(entry))
}

func (r *request) grant(put command.Command, fault error) error {
	if fault != nil {
		return invalid(fault)
	}
	reply, err := r.administer(put)
	if isMissing(err) {
		return badRequest("vhost_or_user_not_found")
	}
	return r.stored(reply, err)
}

func (r *request) deletePermission() error {
	return r.deleted(r.administer(command.DeletePermission{VHost: r.vhost, User: r.path["user"]}))
}

func (r *request) topicPermissions() iter.Seq[command.TopicPermission] {
	return filtered(inVHosts(r, command.View.TopicPermissions), func(p command.TopicPermission) bool {
		return r.selects("user", p.User) && r.selects("exchange", p.Exchange)
	})
}

func (r *request) listTopicPermissions() error {
	if err := r.checkPathUser(); err != nil {
		return err
	}
	return sendList(r, topicPermissionFields, r.topicPermissions())
}

func (r *request) getTopicPermissions() error {
	found := slices.Collect(r.topicPermissions())
	if len(found) == 0 {
		return errNotFound
	}
	return sendList(r, topicPermissionFields, slices.Values(found))
}

func (r *request) putTopicPermission() error {
	var entry definitions.TopicPermission
	if err := r.decode(&entry); err != nil {
		return err
	}
	entry.VHost, entry.User = r.vhost, r.path["user"]
	return r.grant(r.Rules.TopicPermission(entry))
}

func (r *request) deleteTopicPermissions() error {
	exchange, one := r.path["exchange"]
	return r.deleted(r.administer(command.DeleteTopicPermission{VHost: r.vhost, User: r.path["user"], Exchange: exchange, All: !one}))
}
