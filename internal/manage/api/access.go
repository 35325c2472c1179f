package api

import (
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/auth"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/session"
)

// access is the least that a route asks of its caller.
type access string

// Apart from anyone, each is named for the tags that give it.
const (
	anyone        access = "anyone"
	management    access = "management"
	policymaker   access = "policymaker"
	monitoring    access = "monitoring"
	administrator access = "administrator"

	monitoringOrPolicymaker access = "monitoring or policymaker"
)

// has tells whether the caller's tags give an access. An administrator has
// all of them, and each of the others includes management.
func (r *request) has(needed access) bool {
	if needed == monitoringOrPolicymaker {
		return r.has(monitoring) || r.has(policymaker)
	}
	return slices.ContainsFunc(r.user.Tags, func(tag string) bool {
		held := access(tag)
		return held == needed || held == administrator || needed == management && (held == policymaker || held == monitoring)
	})
}

var missingTag = map[access]string{
	management:    "Not management user",
	policymaker:   "Not policymaker user",
	monitoring:    "Not monitor user",
	administrator: "Not administrator user",

	monitoringOrPolicymaker: "Not monitor user",
}

// authorize checks the caller's tags. A vhost in the path must exist, and only
// an administrator, or a monitor on a route for monitors, needs no permission in it.
func (r *request) authorize(needed access) error {
	if !r.has(needed) {
		return refused(missingTag[needed])
	}
	if r.vhost == "" {
		return nil
	}
	if _, found := r.findVHost(r.vhost); !found {
		if r.http.Method == http.MethodPut || r.http.Method == http.MethodPost {
			return &failure{http.StatusNotFound, "not_found", "vhost_not_found"}
		}
		return errNotFound
	}
	forMonitors := needed == monitoring || needed == monitoringOrPolicymaker
	if r.has(administrator) || forMonitors && r.has(monitoring) {
		return nil
	}
	if !r.mayEnterVHost(r.vhost) {
		return errVHostRefused
	}
	return nil
}

var errVHostRefused = refused("User not authorised to access virtual host")

// errOutsideMaker refuses a link that would act for the stored user with the caller's name. Nor
// can it have the caller's own grants, which it would keep after they have been taken away.
var errOutsideMaker = refused("a link outlasts a login by OAuth or LDAP, so it cannot act with that login's permissions: " +
	"put a stored user's name and password in the URI, or ask an administrator to set it")

// grantsOf is the only place that reads what an identity may do. It is empty for a vhost that it may not enter.
func (r *request) grantsOf(who auth.Identity, vhost string) []command.Grant {
	if who.Outside() {
		return who.In(vhost).Grants
	}
	p, found := paged.Find(r.Broker, func(v command.View) (command.Permission, bool) { return v.Permission(vhost, who.Name) })
	if !found {
		return nil
	}
	return []command.Grant{{Access: command.Configure, Name: p.Configure}, {Access: command.Write, Name: p.Write}, {Access: command.Read, Name: p.Read}}
}

func (r *request) mayEnterVHost(vhost string) bool {
	if r.user.Outside() {
		return r.user.MayEnter(vhost)
	}
	return len(r.grantsOf(r.user, vhost)) > 0
}

// principal is the caller in the path's vhost.
func (r *request) principal() session.Principal {
	if r.user.Outside() {
		return session.AsGrantee(r.user.Name, r.user.In(r.vhost))
	}
	return session.AsUser(r.user.Name)
}

// storedName is empty for an outside login, which has nothing of the stored user with its name.
func (r *request) storedName() string {
	if r.user.Outside() {
		return ""
	}
	return r.user.Name
}

// is tells the caller from a stored user or an outside login that only has the same name.
func (r *request) is(user string, outside bool) bool {
	return user == r.user.Name && outside == r.user.Outside()
}

func (r *request) owns(c command.ConnectionInfo) bool { return r.is(c.User, c.Outside) }

// mayRead guards the routes that show messages without taking them, which the machine never sees.
func (r *request) mayRead(kind, name string) error {
	if err := r.may(command.Read, kind, name); err != nil {
		return err
	}
	// Every device's user has read on MQTT's queues, so that alone must not open their topics.
	if kind == "queue" && strings.HasPrefix(name, command.MQTTQueuePrefix) && !r.readsAllKeys("amq.topic") {
		return refused(fmt.Sprintf("read access to queue '%s' in vhost '%s' refused for user '%s', who may not read every topic", name, r.vhost, r.user.Name))
	}
	return nil
}

// readsAllKeys is false for a caller whose topic permissions may hide some of an exchange's messages.
func (r *request) readsAllKeys(exchange string) bool {
	isAll := func(pattern string) bool { return pattern == ".*" || pattern == "^.*$" }
	if r.user.Outside() {
		return slices.ContainsFunc(r.grantsOf(r.user, r.vhost), func(g command.Grant) bool {
			return g.Access == command.Read && r.Grants(g.Name, exchange) && (g.RoutingKey == "" || isAll(g.RoutingKey))
		})
	}
	all := paged.Read(r.Broker, func(v command.View) []command.TopicPermission { return v.TopicPermissions(r.vhost) })
	return !slices.ContainsFunc(all, func(p command.TopicPermission) bool {
		return p.User == r.user.Name && p.Exchange == exchange && !isAll(p.Read)
	})
}

func (r *request) mayConfigure(kind, name string) error {
	return r.may(command.Configure, kind, name)
}

func (r *request) may(need command.Access, kind, name string) error {
	grants := r.grantsOf(r.user, r.vhost)
	if len(grants) == 0 {
		return errVHostRefused
	}
	if !slices.ContainsFunc(grants, func(g command.Grant) bool { return g.Access == need && r.Grants(g.Name, name) }) {
		return refused(fmt.Sprintf("%s access to %s '%s' in vhost '%s' refused for user '%s'", need, kind, name, r.vhost, r.user.Name))
	}
	return nil
}

// vhosts names what a list covers: the path's vhost, or all that the caller may enter.
func (r *request) vhosts() iter.Seq[string] {
	if r.vhost != "" {
		return slices.Values([]string{r.vhost})
	}
	return mapped(r.vhostsUnless(administrator), func(v command.VHostInfo) string { return v.Name })
}

// vhostsUnless lists the vhosts in which the caller has a permission, or with the access all of them.
func (r *request) vhostsUnless(seesAll access) iter.Seq[command.VHostInfo] {
	all := slices.Values(paged.Read(r.Broker, command.View.VHosts))
	return filtered(all, func(vhost command.VHostInfo) bool { return r.has(seesAll) || r.mayEnterVHost(vhost.Name) })
}

// mayActFor is mayActIf for what belongs to a stored user.
func (r *request) mayActFor(user string, others access) error {
	return r.mayActIf(r.is(user, false), others)
}

// mayActIf lets callers at what is their own, and those with the access at everyone's.
func (r *request) mayActIf(own bool, others access) error {
	if !own && !r.has(others) {
		return refused(missingTag[others])
	}
	return nil
}
