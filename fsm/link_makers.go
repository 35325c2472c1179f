package fsm

import (
	"cmp"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

const policymakerTag = "policymaker"

// doubtOldMakers is part of the rise to linksHaveMakers. The earlier version did
// not record who set a link, and gave each every permission. That may stay
// unless someone who could have set the link may not do what it does.
func (m *Machine) doubtOldMakers() {
	for v := range m.vhosts.all() {
		policymakers := m.policymakersOf(v)
		for _, p := range listParameters(&v.parameters) {
			needs := v.needsOf(p)
			if slices.ContainsFunc(policymakers, func(user string) bool { return m.couldGain(user, p, needs) }) {
				p.Maker = command.UnknownMaker
				v.parameters.put(pairKey(p.Component, p.Name), p)
			}
		}
	}
	m.revision++
}

// policymakersOf leaves out administrators, who could take any permission.
func (m *Machine) policymakersOf(v *vhost) (names []string) {
	for p := range v.permissions.all() {
		if u := m.users.get(p.User); u != nil && u.hasTag(policymakerTag) && !u.hasTag(administratorTag) {
			names = append(names, p.User)
		}
	}
	return names
}

// couldGain tells whether a user could have set a parameter, and lacks a permission that it needs.
func (m *Machine) couldGain(user string, p command.Parameter, needs []linkNeed) (gains bool) {
	for _, need := range needs {
		v := m.vhosts.get(need.vhost)
		switch {
		case v == nil: // it may have been deleted, and may come back
			gains = true
		case v.permissions.get(user) != nil:
			gains = gains || !v.grants(user, need)
		case p.Component == "federation-upstream-set": // it has no URI of its own to be checked
			gains = true
		default: // the earlier version refused a URI to a vhost that the user may not enter
			return false
		}
	}
	return gains
}

func (v *vhost) grants(user string, need linkNeed) bool {
	name, allowed := cmp.Or(need.name, "amq.default"), v.permissions.get(user).patterns[need.access]
	if need.kind == "queue" {
		return allowed.matches(name)
	}
	isAny := need.kind == ""
	for t := range v.topicPermissions.from(pairKey(user, "")) {
		if t.User != user {
			break
		}
		if (isAny || t.Exchange == need.name) && !coversAll(t.patterns[need.access]) {
			return false
		}
	}
	return coversAll(allowed) || !isAny && allowed.matches(name)
}
