package definitions

import (
	"bytes"
	"fmt"
	"slices"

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

const administratorTag = "administrator"

type userPlan struct{ hasPassword, administers bool }

// hasAdministrator tells whether anyone could still log in to undo a mistake.
func (p *plan) hasAdministrator() bool {
	for _, user := range p.users {
		if user.hasPassword && user.administers {
			return true
		}
	}
	return false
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
	before, exists := p.users[e.Name]
	p.users[e.Name] = userPlan{
		hasPassword: put.KeepPassword && before.hasPassword || password != "" || len(put.PasswordHash) > 0,
		administers: slices.Contains(put.Tags, administratorTag),
	}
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
	v.VHost, err = p.Rules.VHost(e, v.VHost)
	if err != nil {
		return err
	}
	limits, err := p.Rules.Limits(false, e.Name, e.Limits)
	if err != nil {
		return err
	}
	v.limit(e.Limits)
	current, _ := paged.Find(p.Broker, func(view command.View) (command.VHostInfo, bool) { return view.VHost(e.Name) })
	same := v.Description == current.Description && v.Protected == current.Protected && slices.Equal(v.Tags, current.Tags) &&
		queueTypeOr(v.DefaultQueueType) == queueTypeOr(current.DefaultQueueType) && e.Limits.areIn(current.Quotas)
	return p.replace(exists, same, append([]command.Command{command.PutVHost{VHost: v.VHost}}, limits...)...)
}

func (p *plan) grantee(vhost, user string) error {
	if _, err := p.within(&vhost, user); err != nil {
		return err
	}
	if _, exists := p.users[user]; !exists {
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
