package api

import (
	"iter"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/mqtt"
)

// Sessions are guarded as connections are. Retained messages belong to no user,
// and their topics would show what topic permissions hide.
var mqttRoutes = []route{
	{"GET", "mqtt/sessions", management, (*request).listMQTTSessions},
	{"GET", "mqtt/sessions/{vhost}", management, (*request).listMQTTSessions},
	{"GET", "mqtt/sessions/{vhost}/{client}", management, (*request).getMQTTSession},
	{"DELETE", "mqtt/sessions/{vhost}/{client}", management, (*request).clearMQTTSession},
	{"GET", "mqtt/retained", monitoring, (*request).listRetained},
	{"GET", "mqtt/retained/{vhost}", monitoring, (*request).listRetained},
	{"DELETE", "mqtt/retained/{vhost}", administrator, (*request).clearRetained},
}

type (
	mqttSession = command.MQTTSessionInfo
	retained    = command.MQTTRetainedInfo
)

// Each object has a name too, since that is what a list is searched by.
var mqttSessionFields = listing.Fields[mqttSession]{
	field("name", func(s *mqttSession) any { return s.ClientID }),
	field("client_id", func(s *mqttSession) any { return s.ClientID }),
	field("vhost", func(s *mqttSession) any { return s.VHost }),
	field("user", func(s *mqttSession) any { return s.User }),
	field("connected", func(s *mqttSession) any { return s.Connection != nil }),
	field("connection", ofConnection(func(c *command.ConnectionInfo) string { return c.Name })),
	field("node", ofConnection(func(c *command.ConnectionInfo) string { return c.NodeName })),
	field("expiry_seconds", func(s *mqttSession) any { return int64(s.ExpirySeconds) }),
	field("ends_at", func(s *mqttSession) any { return only(s.Connection == nil, int64(s.EndsAt)) }),
	field("subscriptions", func(s *mqttSession) any { return s.Subscriptions }),
	field("messages_ready", func(s *mqttSession) any { return s.Queued }),
	field("messages_in_flight", func(s *mqttSession) any { return s.InFlight }),
	field("has_will", func(s *mqttSession) any { return s.HasWill }),
}

func ofConnection(get func(*command.ConnectionInfo) string) func(*mqttSession) any {
	return func(s *mqttSession) any {
		if s.Connection == nil {
			return listing.Absent
		}
		return get(s.Connection)
	}
}

var subscriptionFields = listing.Fields[mqtt.Subscription]{
	field("filter", func(s *mqtt.Subscription) any { return s.Filter }),
	field("qos", func(s *mqtt.Subscription) any { return int(s.Options.QoS()) }),
	field("no_local", func(s *mqtt.Subscription) any { return s.Options.Has(mqtt.NoLocal) }),
	field("retain_as_published", func(s *mqtt.Subscription) any { return s.Options.Has(mqtt.RetainAsPublished) }),
}

var retainedFields = listing.Fields[retained]{
	field("name", func(m *retained) any { return m.Topic }),
	field("topic", func(m *retained) any { return m.Topic }),
	field("vhost", func(m *retained) any { return m.VHost }),
	field("qos", func(m *retained) any { return int(m.QoS) }),
	field("payload_bytes", func(m *retained) any { return int64(m.Message.BodyBytes) }),
	field("stored_at", func(m *retained) any { return int64(m.StoredAt) }),
	field("expires_at", func(m *retained) any { return only(m.ExpiresAt != 0, int64(m.ExpiresAt)) }),
}

func (r *request) listMQTTSessions() error {
	seesAll := r.has(monitoring)
	all := paged.Across(r.vhosts(), func(vhost string) iter.Seq[mqttSession] { return paged.MQTTSessions(r.Broker, vhost) })
	return sendList(r, mqttSessionFields, filtered(all, func(s mqttSession) bool { return seesAll || r.is(s.User, s.Outside) }))
}

// findMQTTSession refuses another user's session to a caller without the access.
func (r *request) findMQTTSession(others access) (mqttSession, error) {
	s, found := paged.Find(r.Broker, func(v command.View) (mqttSession, bool) { return v.MQTTSession(r.vhost, r.path["client"]) })
	if !found {
		return s, errNotFound
	}
	return s, r.mayActIf(r.is(s.User, s.Outside), others)
}

func (r *request) getMQTTSession() error {
	s, err := r.findMQTTSession(monitoring)
	if err != nil {
		return err
	}
	filters := field("filters", func(s *mqttSession) any {
		return subscriptionFields.All(paged.Read(r.Broker, func(v command.View) []mqtt.Subscription { return v.MQTTSubscriptions(s.VHost, s.ClientID) }))
	})
	return sendObject(r, append(slices.Clip(mqttSessionFields), filters), s)
}

func (r *request) clearMQTTSession() error {
	s, err := r.findMQTTSession(administrator)
	if err != nil {
		return err
	}
	return r.deleted(r.administer(command.ClearMQTTSession{VHost: s.VHost, ClientID: s.ClientID}))
}

// topicFilter is the query's, which may be missing.
func (r *request) topicFilter() (filter string, given bool, err error) {
	query := r.http.URL.Query()
	filter, given = query.Get("filter"), query.Has("filter")
	if given && (!mqtt.ValidFilter(filter) || !mqtt.ValidText([]byte(filter))) {
		return "", true, badRequest("%.255q is not a topic filter; in a URL, + is %%2B and # is %%23", filter)
	}
	return filter, given, nil
}

func (r *request) listRetained() error {
	filter, given, err := r.topicFilter()
	if err != nil {
		return err
	}
	all := paged.Across(r.vhosts(), func(vhost string) iter.Seq[retained] { return paged.MQTTRetained(r.Broker, vhost) })
	return sendList(r, retainedFields, filtered(all, func(m retained) bool {
		matches, _ := mqtt.Seek(filter, m.Topic)
		return matches || !given
	}))
}

func (r *request) clearRetained() error {
	filter, given, err := r.topicFilter()
	if err != nil {
		return err
	}
	if !given {
		return badRequest("say which messages to clear, as in ?filter=sensors/%%23")
	}
	var cleared uint64
	for step := (command.ClearMQTTRetained{VHost: r.vhost, Filter: filter}); ; {
		reply, err := r.administer(step)
		if err != nil {
			return err
		}
		cleared += reply.Messages
		if reply.Name == "" {
			return r.send(http.StatusOK, map[string]any{"cleared": cleared})
		}
		step.From = reply.Name
	}
}
