package federation

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A round tries the first message of a few groups, so that retries never crowd out the rest.
	roundInterval  = 500 * time.Millisecond
	groupsPerRound = 16

	// longestFaultPause is for a message that is refused for what it is, which seldom changes.
	longestFaultPause = 30 * time.Second
)

// aside holds the messages that the destination will not take, while others pass them.
type aside struct {
	groups    []*group // oldest first
	byAddress map[address]*group
	count     int // of messages

	round     []*group // have yet to be tried in this one
	nextRound time.Time
}

// address is all that decides where a message is routed.
type address struct{ exchange, key, headers string }

func addressOf(m *message) address {
	return address{string(m.Exchange), string(m.RoutingKey), string(m.headers)}
}

// group is one faulty message, or those with one address that leads nowhere.
// Only the first is tried again, so they keep their order.
type group struct {
	messages  []*message
	cause     error
	byAddress bool
	pause     time.Duration
	due       time.Time
}

// add sets a message aside, or notes that it has failed again.
func (a *aside) add(m *message, cause error) {
	if m.group != nil {
		m.group.cause = cause
		return
	}
	if isAboutAddress(cause) && a.join(m) {
		return
	}
	m.group = &group{messages: []*message{m}, cause: cause, byAddress: isAboutAddress(cause)}
	if a.count == 0 {
		a.byAddress, a.nextRound = map[address]*group{}, time.Now().Add(roundInterval)
	}
	if m.group.byAddress {
		a.byAddress[addressOf(m)] = m.group
	}
	a.groups = append(a.groups, m.group)
	a.count++
}

// join puts a message behind those with its address, if any are set aside.
func (a *aside) join(m *message) bool {
	if len(a.byAddress) == 0 {
		return false
	}
	m.group = a.byAddress[addressOf(m)]
	if m.group == nil {
		return false
	}
	m.group.messages = append(m.group.messages, m)
	a.count++
	return true
}

// release is for a message that is no longer refused. It gives back the others
// that deserve a new try: a binding that helps one address may help them all.
func (a *aside) release(m *message) []*message {
	own := m.group
	if own == nil {
		return nil
	}
	released := a.remove(func(g *group) bool { return g == own || g.byAddress && own.byAddress })
	a.nextRound = time.Now()
	return slices.DeleteFunc(released, func(other *message) bool { return other == m })
}

func (a *aside) releaseAddresses() []*message {
	return a.remove(func(g *group) bool { return g.byAddress })
}

// keep forgets the groups whose first message is not wanted.
func (a *aside) keep(wanted func(*message) bool) {
	a.remove(func(g *group) bool { return !wanted(g.messages[0]) })
}

func (a *aside) remove(picked func(*group) bool) (removed []*message) {
	a.groups = slices.DeleteFunc(a.groups, func(g *group) bool {
		if !picked(g) {
			return false
		}
		if g.byAddress {
			delete(a.byAddress, addressOf(g.messages[0]))
		}
		removed = append(removed, g.messages...)
		return true
	})
	for _, m := range removed {
		m.group = nil
	}
	a.count -= len(removed)
	a.round = nil
	return removed
}

// hasDue starts a round if it is time for one, and tells whether one is under way.
func (a *aside) hasDue(longestAddressPause time.Duration) bool {
	if len(a.round) > 0 || a.count == 0 || time.Now().Before(a.nextRound) {
		return len(a.round) > 0
	}
	now := time.Now()
	due := slices.DeleteFunc(slices.Clone(a.groups), func(g *group) bool { return g.due.After(now) })
	if len(due) > groupsPerRound {
		// The oldest stays first, so that all go in order once they have a way.
		slices.SortStableFunc(due[1:], func(g, h *group) int { return g.due.Compare(h.due) })
	}
	a.round, a.nextRound = due[:min(len(due), groupsPerRound)], now.Add(roundInterval)
	for _, g := range a.round {
		longest := longestFaultPause
		if g.byAddress {
			longest = longestAddressPause
		}
		g.pause = min(cmp.Or(2*g.pause, roundInterval), longest)
		g.due = now.Add(g.pause)
	}
	return len(a.round) > 0
}

// nextDue follows a hasDue that said yes.
func (a *aside) nextDue() *message {
	m := a.round[0].messages[0]
	a.round, a.nextRound = a.round[1:], time.Now().Add(roundInterval)
	return m
}

// after gives the messages with a higher number.
func (a *aside) after(number uint64) (later []*message) {
	for _, g := range a.groups {
		for _, m := range g.messages {
			if m.number > number {
				later = append(later, m)
			}
		}
	}
	return later
}

func (a *aside) oldestCause() error {
	if a.count == 0 {
		return nil
	}
	return a.groups[0].cause
}
