package fsm

import (
	"iter"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

func (w view) MQTTTotals() (sum command.MQTTTotals) {
	for v := range w.m.vhosts.all() {
		if state := v.mqtt; state != nil {
			sum.Sessions += state.sessions.len()
			sum.Connected += state.connected
			sum.Subscriptions += state.index.size
			sum.Retained += state.retained.Len()
			sum.RetainedBytes += state.retainedBytes
			sum.WillsPublished += state.WillsPublished
		}
	}
	return sum
}

func (w view) mqttSessions(vhost string) *catalog[*mqttSession] {
	if state := w.vhost(vhost).mqtt; state != nil {
		return &state.sessions
	}
	return new(catalog[*mqttSession])
}

func (w view) MQTTSession(vhost, clientID string) (command.MQTTSessionInfo, bool) {
	return describeIf(w.mqttSessions(vhost).get(clientID), w.describeSession)
}

func (w view) MQTTSessions(vhost, from string) iter.Seq[command.MQTTSessionInfo] {
	return func(yield func(command.MQTTSessionInfo) bool) {
		for s := range w.mqttSessions(vhost).from(from) {
			if !yield(w.describeSession(s)) {
				return
			}
		}
	}
}

func (w view) describeSession(s *mqttSession) command.MQTTSessionInfo {
	info := command.MQTTSessionInfo{
		VHost: s.vhost.Name, ClientID: s.ClientID, User: s.User, Outside: s.Outside, ExpirySeconds: s.ExpirySeconds,
		Subscriptions: s.subscriptions + len(s.Shares), InFlight: len(s.InFlight), HasWill: s.Will != nil,
	}
	if s.owner != nil {
		info.Connection = new(s.owner.connection.info())
	} else {
		info.EndsAt = w.wallAt(s.endsAt())
	}
	for _, q := range s.ownQueues() {
		info.Queued += q.ready.Len()
	}
	return info
}

// wallAt turns a machine time into a wall time, and leaves 0 as it is.
func (w view) wallAt(at command.Millis) command.Millis {
	if at == 0 {
		return 0
	}
	return w.m.state.Wall + at - w.m.state.Now
}

func (w view) MQTTSubscriptions(vhost, clientID string) (list []mqtt.Subscription) {
	s := w.mqttSessions(vhost).get(clientID)
	if s == nil {
		return nil
	}
	for _, q := range s.ownQueues() {
		for _, b := range s.vhost.bindings.to(q.Name, false) {
			if filter := subscribedFilter(b.RoutingKey, b.Arguments); filter != "" && b.Source == mqtt.Exchange {
				list = append(list, mqtt.Subscription{Filter: filter, Options: optionsOf(b.Arguments, 0).Options})
			}
		}
	}
	for _, share := range s.Shares {
		list = append(list, mqtt.Subscription{Filter: share.Filter, Options: share.Options})
	}
	slices.SortFunc(list, func(a, b mqtt.Subscription) int { return strings.Compare(a.Filter, b.Filter) })
	return list
}

func (w view) MQTTRetained(vhost, from string) iter.Seq[command.MQTTRetainedInfo] {
	return func(yield func(command.MQTTRetainedInfo) bool) {
		state := w.vhost(vhost).mqtt
		if state == nil {
			return
		}
		state.retained.AscendGreaterOrEqual(&retained{Topic: from}, func(r *retained) bool {
			return yield(command.MQTTRetainedInfo{
				VHost: vhost, Topic: r.Topic, QoS: r.QoS, Message: r.Message, StoredAt: r.StoredAt, ExpiresAt: w.wallAt(r.Deadline),
			})
		})
	}
}
