package fsm

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// A vhost may publish a second's worth at once, and counts as blocked for as long after a publish has had to wait.
const ratePeriod command.Millis = 1000

// quotas is replaced on each change, so snapshots and views share it.
type quotas map[command.Quota]int64

func (qs quotas) reached(quota command.Quota, used int) (limit int64, reached bool) {
	limit, set := qs[quota]
	return limit, set && int64(used) >= limit
}

// usage is how a vhost stands with the quotas that block its publishers.
type usage struct {
	AtMaxBytes bool

	// Each publish owes a thousand, and each millisecond pays off the rate.
	Owed    int64
	PaidAt  command.Millis
	TimerID uint64
	Due     command.Millis // when it is no longer at its rate, or 0
}

func (m *Machine) setLimit(c command.SetLimit) (existed bool, err *amqp.Error) {
	if c.OfUser {
		u, err := m.findUser(c.Name)
		if err != nil {
			return false, err
		}
		return u.Quotas.set(c, command.MaxConnections, command.MaxChannels)
	}
	v, err := m.findVHost(c.Name)
	if err != nil {
		return false, err
	}
	known := []command.Quota{command.MaxConnections, command.MaxQueues}
	if m.has(publishQuotas) {
		known = append(known, command.MaxStoredBytes, command.MaxPublishRate)
	} else if c.Quota == command.MaxStoredBytes || c.Quota == command.MaxPublishRate {
		return false, command.NotInForce(uint32(publishQuotas), m.Version())
	}
	if c.Quota == command.MaxPublishRate && (c.Value == 0 || c.Value > command.HighestPublishRate) {
		return false, amqp.ChannelError(amqp.PreconditionFailed, "%s must be from 1 to %d, or negative for none", c.Quota, command.HighestPublishRate)
	}
	existed, err = v.Quotas.set(c, known...)
	v.publishRate = v.Quotas[command.MaxPublishRate]
	m.checkStoredBytes(v, true)
	return existed, err
}

func (qs *quotas) set(c command.SetLimit, known ...command.Quota) (existed bool, err *amqp.Error) {
	if !slices.Contains(known, c.Quota) {
		return false, amqp.ChannelError(amqp.PreconditionFailed, "unknown limit '%s': expected one of %s", c.Quota, fmt.Sprint(known))
	}
	_, existed = (*qs)[c.Quota]
	changed := quotas{}
	maps.Copy(changed, *qs)
	changed[c.Quota] = c.Value
	if c.Value < 0 {
		delete(changed, c.Quota)
	}
	*qs = changed
	return existed, nil
}

// checkStoredBytes keeps a vhost blocked until a tenth is free, or its publishers would be told of each message.
func (m *Machine) checkStoredBytes(v *vhost, limitChanged bool) {
	limit, set := v.Quotas[command.MaxStoredBytes]
	if v.Usage.AtMaxBytes && !limitChanged {
		limit -= limit / 10
	}
	if atMax := set && v.storedBytes >= limit; atMax != v.Usage.AtMaxBytes {
		v.Usage.AtMaxBytes = atMax
		m.noteBlocked(v)
	}
}

// takeRate counts a publish against its vhost's rate, unless that is used up.
func (m *Machine) takeRate(v *vhost) bool {
	if v.publishRate == 0 {
		return true
	}
	u, now := &v.Usage, m.state.Now
	u.Owed, u.PaidAt = max(u.Owed-int64(min(now-u.PaidAt, ratePeriod))*v.publishRate, 0), now
	u.Owed = min(u.Owed, int64(ratePeriod)*v.publishRate) // the rate may have been lowered
	if u.Owed+1000 <= int64(ratePeriod)*v.publishRate {
		u.Owed += 1000
		return true
	}
	wasAtRate := u.Due != 0
	if u.TimerID == 0 {
		u.TimerID = m.newID()
	}
	m.timers.move(u.TimerID, &u.Due, now+ratePeriod, v)
	if !wasAtRate {
		m.noteBlocked(v)
	}
	return false
}

func (v *vhost) quotasReached() (reached []command.Quota) {
	if v.Usage.AtMaxBytes {
		reached = append(reached, command.MaxStoredBytes)
	}
	if v.Usage.Due != 0 {
		reached = append(reached, command.MaxPublishRate)
	}
	return reached
}

func (m *Machine) noteBlocked(v *vhost) {
	if len(v.quotasReached()) > 0 {
		m.blocked.put(v.Name, v)
	} else {
		m.blocked.remove(v.Name)
	}
	m.revision++
}

func (w view) BlockedVHosts() []command.VHostInfo { return listOf(&w.m.blocked, (*vhost).info) }
