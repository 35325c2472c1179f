package fsm

import "github.com/warren-broker/warren/internal/command"

const policymakerTag = "policymaker"

// doubtOldMakers is part of the rise to linksHaveMakers. The earlier version did
// not record who set a link, and gave each every permission. That may stay only
// in a vhost where all who could have set one have every permission themselves.
func (m *Machine) doubtOldMakers() {
	limited := m.limitedPolicymakers()
	for v := range m.vhosts.all() {
		if !v.admitsAny(limited) {
			continue
		}
		for _, p := range listParameters(&v.parameters) {
			p.Maker = command.UnknownMaker
			v.parameters.put(pairKey(p.Component, p.Name), p)
		}
	}
	m.revision++
}

// limitedPolicymakers are kept from something in a vhost that they may enter, and so may name in a URI.
func (m *Machine) limitedPolicymakers() map[string]bool {
	limited := map[string]bool{}
	check := func(name string, patterns ...pattern) {
		u := m.users.get(name)
		if u == nil || !u.hasTag(policymakerTag) || u.hasTag(administratorTag) {
			return
		}
		for _, p := range patterns {
			limited[name] = limited[name] || !coversAll(p)
		}
	}
	for v := range m.vhosts.all() {
		for p := range v.permissions.all() {
			check(p.User, p.patterns[:]...)
		}
		for p := range v.topicPermissions.all() {
			check(p.User, p.patterns[write], p.patterns[read])
		}
	}
	return limited
}

func (v *vhost) admitsAny(users map[string]bool) bool {
	for p := range v.permissions.all() {
		if users[p.User] {
			return true
		}
	}
	return false
}
