package api

import (
	"context"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/session"
)

var auditRoutes = []route{{"GET", "audit", administrator, (*request).listAudit}}

var auditFields = func() listing.Fields[command.AuditRecord] {
	type R = command.AuditRecord
	return listing.Fields[R]{
		field("id", func(a *R) any { return int64(a.ID) }),
		field("timestamp", func(a *R) any { return int64(a.Wall) }),
		field("user", func(a *R) any { return a.User }),
		field("outside", func(a *R) any { return a.Outside }),
		field("host", func(a *R) any { return a.Host }),
		field("protocol", func(a *R) any { return a.Protocol }),
		field("action", func(a *R) any { return a.Action }),
		field("vhost", func(a *R) any { return a.VHost }),
		field("name", func(a *R) any { return a.Object }),
		field("detail", func(a *R) any { return a.Detail }),
		field("messages", func(a *R) any { return int64(a.Messages) }),
	}
}()

// listAudit has the newest first. Its vhost is in the query, as it may have been deleted.
func (r *request) listAudit() error {
	records := paged.Read(r.Broker, func(v command.View) []command.AuditRecord { return v.Audit(0) })
	slices.Reverse(records)
	wants := func(name, value string) bool { return r.query.Get(name) == "" || r.query.Get(name) == value }
	return sendList(r, auditFields, filtered(slices.Values(records), func(a command.AuditRecord) bool {
		return wants("vhost", a.VHost) && wants("user", a.User) && wants("action", a.Action) && wants("object", a.Object)
	}))
}

// actAsCaller puts what the request does down to its user.
func (r *request) actAsCaller() {
	actor := command.Actor{User: r.user.Name, Outside: r.user.Outside(), Host: r.peer().String(), Protocol: "HTTP"}
	r.http = r.http.WithContext(session.WithActor(r.http.Context(), actor))
}

// noteAct records something that has been done outside the machine. If the
// cluster cannot take the record, this node's log gets it.
func (r *request) noteAct(act command.Act) {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.http.Context()), patience)
	defer cancel()
	if _, err := session.Administer(ctx, r.Broker, command.NoteAct(act)); err != nil {
		r.Logger.Info("audit", "action", act.Action, "vhost", act.VHost, "object", act.Object, "detail", act.Detail,
			"messages", act.Messages, "user", r.user.Name, "outside", r.user.Outside(), "host", r.peer().String(), "protocol", "HTTP", "not_in_trail", err)
	}
}

// noteIfDone records a change of the cluster's members, unless it has failed.
func (r *request) noteIfDone(err error, action, object string) error {
	if err == nil {
		r.noteAct(command.Act{Action: action, Object: object})
	}
	return err
}
