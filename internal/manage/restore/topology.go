package restore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/session"
)

// createVHost gives a new vhost its policies and permissions. One that exists
// gets neither, since a policy could drop what it holds now.
func (r *restorer) createVHost(ctx context.Context) error {
	old, _ := r.old.VHost(r.VHost)
	old.Name, old.Tracing = r.ToVHost, false
	if !r.DryRun {
		if _, err := session.Administer(ctx, r.broker, command.PutVHost{VHost: old.VHost, Creator: r.Creator}); err != nil {
			return err
		}
	}
	r.report.Created["vhost"]++
	for _, p := range r.old.Policies(r.VHost) {
		p.VHost = r.ToVHost
		if _, err := r.create(ctx, "policy", p.Name, command.PutPolicy(p)); err != nil {
			return err
		}
	}
	for _, p := range r.old.TopicPermissions(r.VHost) {
		p.VHost = r.ToVHost
		if err := r.permit(ctx, "topic permission", p.User, command.PutTopicPermission(p)); err != nil {
			return err
		}
	}
	for _, p := range r.old.Permissions(r.VHost) {
		p.VHost = r.ToVHost
		if err := r.permit(ctx, "permission", p.User, command.PutPermission(p)); err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) permit(ctx context.Context, kind, user string, c command.Command) error {
	if _, found := paged.Find(r.broker, func(v command.View) (command.UserInfo, bool) { return v.User(user) }); !found {
		r.note("The %s of %q was left out: there is no such user now.", kind, user)
		return nil
	}
	_, err := r.create(ctx, kind, user, c)
	return err
}

func (r *restorer) restoreVHost(ctx context.Context, isNew bool) error {
	if len(r.old.Parameters(r.VHost)) > 0 {
		r.note("Shovels and upstreams are left out, since they would take messages from their sources. Set them again if you want them.")
	}
	if !isNew {
		r.note("The vhost exists, and keeps its present policies, permissions and limits.")
	}
	for x := range r.old.Exchanges(r.VHost, "") {
		if r.hasExchange(x.Name) || isNew && isPredeclared(x.Name) {
			continue
		}
		made, err := r.create(ctx, "exchange", x.Name, command.DeclareExchange{Exchange: x.Exchange})
		if err != nil {
			return err
		}
		r.newExchanges[x.Name] = made
	}
	for b := range r.old.Bindings(r.VHost, command.BindingInfo{}) {
		if b.ToExchange && (r.newExchanges[b.Source] || r.newExchanges[b.Destination] || isNew) {
			if _, err := r.create(ctx, "binding", b.Source+" to "+b.Destination, command.BindExchange(b.Binding)); err != nil {
				return err
			}
		}
	}
	for q := range r.old.Queues(r.VHost, "") {
		if q.Exclusive { // its connection is gone
			continue
		}
		if err := r.restoreQueue(ctx, &q, q.Name); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.newExchanges)) {
		if err := r.restoreDelayed(ctx, name); err != nil {
			return err
		}
	}
	if !isNew {
		return nil
	}
	return r.restoreLimits(ctx)
}

// restoreLimits comes last, as a limit on the rate would hold the messages back.
func (r *restorer) restoreLimits(ctx context.Context) error {
	old, _ := r.old.VHost(r.VHost)
	for _, quota := range slices.Sorted(maps.Keys(old.Quotas)) {
		if _, err := r.create(ctx, "limit", string(quota), command.SetLimit{Name: r.ToVHost, Quota: quota, Value: old.Quotas[quota]}); err != nil {
			return err
		}
	}
	return nil
}

func isPredeclared(exchange string) bool {
	return exchange == "" || strings.HasPrefix(exchange, "amq.")
}

func (r *restorer) hasExchange(name string) bool {
	_, found := paged.Find(r.broker, func(v command.View) (command.ExchangeInfo, bool) { return v.Exchange(r.ToVHost, name) })
	return found
}

func (r *restorer) restoreQueue(ctx context.Context, old *command.QueueInfo, name string) error {
	live, exists := paged.Find(r.broker, func(v command.View) (command.QueueInfo, bool) { return v.Queue(r.ToVHost, name) })
	if !exists {
		made, err := r.create(ctx, "queue", name, declarationOf(old, name))
		if !made {
			return err
		}
	}
	report := QueueReport{Name: name, Exists: exists, Holds: live.Messages()}
	err := r.restoreMessages(ctx, old, &live, &report)
	r.report.Queues = append(r.report.Queues, report)
	r.report.Restored += report.Restored
	if err != nil || name != old.Name { // a copy must not get the traffic of its original
		return err
	}
	// Bindings follow the messages, so that new ones queue up behind them.
	for b := range r.old.BindingsTo(r.VHost, command.BindingInfo{Binding: command.Binding{Destination: name}}) {
		if exists && !r.newExchanges[b.Source] {
			continue
		}
		if !r.newExchanges[b.Source] && !isPredeclared(b.Source) && !r.hasExchange(b.Source) {
			r.note("The binding of %q to %q was left out: there is no such exchange now.", name, b.Source)
			continue
		}
		if _, err := r.create(ctx, "binding", b.Source+" to "+name, command.BindQueue(b.Binding)); err != nil {
			return err
		}
	}
	return nil
}

// declarationOf keeps the queue's type, whatever the default of its new vhost is.
func declarationOf(old *command.QueueInfo, name string) command.DeclareQueue {
	declare := command.DeclareQueue{Queue: old.Queue, ServerNamed: name == old.Name}
	declare.Name, declare.Exclusive = name, false
	declare.Arguments = old.Arguments.Without("x-queue-type").Merge(nil, amqp.Table{}.Append("x-queue-type", amqp.String(old.Type.String())))
	return declare
}
