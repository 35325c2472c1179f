package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/command"
)

// Alarm is why a client may not publish: a node is short of something, or the client's vhost is at a quota.
type Alarm struct {
	Reason string // for a blocked client, such as "low on disk"
	cause  string
}

// Error is for a publisher that is refused, since it cannot wait.
func (a *Alarm) Error() string { return "publishing is blocked: " + a.cause }

// Alarms are all that blocked publishers at one moment. They never change.
type Alarms struct {
	ShortOfMemory bool // some node is

	cluster      *Alarm
	full, atRate map[string]*Alarm // by vhost
}

// ReadAlarms is worth repeating once state has Changed.
func ReadAlarms(state command.Querier) *Alarms {
	var raised []command.Alarm
	var blocked []command.VHostInfo
	state.Query(func(view command.View) { raised, blocked = view.Alarms(), view.BlockedVHosts() })
	alarms := &Alarms{
		ShortOfMemory: slices.ContainsFunc(raised, func(a command.Alarm) bool { return a.Resource == command.Memory }),
		cluster:       clusterAlarm(raised), full: map[string]*Alarm{}, atRate: map[string]*Alarm{},
	}
	for _, vhost := range blocked {
		for _, quota := range vhost.QuotasReached {
			reason := fmt.Sprintf("the vhost is at its %s (%d)", quota, vhost.Quotas[quota])
			alarm := &Alarm{Reason: reason, cause: reason}
			if quota == command.MaxPublishRate {
				alarms.atRate[vhost.Name] = alarm
			} else {
				alarms.full[vhost.Name] = alarm
			}
		}
	}
	return alarms
}

func clusterAlarm(raised []command.Alarm) *Alarm {
	if len(raised) == 0 {
		return nil
	}
	var resources []string
	for _, alarm := range raised {
		resources = append(resources, string(alarm.Resource))
	}
	slices.Sort(resources)
	return &Alarm{
		Reason: "low on " + strings.Join(slices.Compact(resources), " & "),
		cause:  fmt.Sprintf("node %s is low on %s", raised[0].NodeName, raised[0].Resource),
	}
}

// Holding is why a node must hold back the publishes to a vhost, or nil.
func (a *Alarms) Holding(vhost string) *Alarm {
	if a.cluster != nil {
		return a.cluster
	}
	return a.full[vhost]
}

// Slowing is not nil while the machine makes a vhost's publishes wait for its
// rate. The node passes them on, and only tells their senders.
func (a *Alarms) Slowing(vhost string) *Alarm { return a.atRate[vhost] }

// Blocking is either of those.
func (a *Alarms) Blocking(vhost string) *Alarm {
	if alarm := a.Holding(vhost); alarm != nil {
		return alarm
	}
	return a.Slowing(vhost)
}

// Equal tells whether both block the same publishers, for the same reasons.
func (a *Alarms) Equal(b *Alarms) bool {
	return sameReason(a.cluster, b.cluster) && maps.EqualFunc(a.full, b.full, sameReason) && maps.EqualFunc(a.atRate, b.atRate, sameReason)
}

func sameReason(a, b *Alarm) bool { return a == b || a != nil && b != nil && a.Reason == b.Reason }
