package api

import (
	"fmt"
	"iter"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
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
	_, err := r.permission()
	return err
}

// permission is the caller's in the path's vhost.
func (r *request) permission() (command.Permission, error) {
	p, found := paged.Find(r.Broker, func(v command.View) (command.Permission, bool) { return v.Permission(r.vhost, r.user.Name) })
	if !found {
		return p, refused("User not authorised to access virtual host")
	}
	return p, nil
}

// mayRead guards the routes that show messages without taking them, which the machine never sees.
func (r *request) mayRead(kind, name string) error {
	return r.may("read", kind, name, func(p command.Permission) string { return p.Read })
}

func (r *request) mayConfigure(kind, name string) error {
	return r.may("configure", kind, name, func(p command.Permission) string { return p.Configure })
}

func (r *request) may(right, kind, name string, pattern func(command.Permission) string) error {
	p, err := r.permission()
	if err == nil && !r.Grants(pattern(p), name) {
		return refused(fmt.Sprintf("%s access to %s '%s' in vhost '%s' refused for user '%s'", right, kind, name, r.vhost, r.user.Name))
	}
	return err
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
	return slices.Values(paged.Read(r.Broker, func(v command.View) (visible []command.VHostInfo) {
		for _, vhost := range v.VHosts() {
			if _, permitted := v.Permission(vhost.Name, r.user.Name); permitted || r.has(seesAll) {
				visible = append(visible, vhost)
			}
		}
		return visible
	}))
}

// mayActFor lets callers at what is their own, and those with the access at everyone's.
func (r *request) mayActFor(user string, others access) error {
	if user != r.user.Name && !r.has(others) {
		return refused(missingTag[others])
	}
	return nil
}
