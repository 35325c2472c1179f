package paged

import (
	"iter"

	"github.com/warren-broker/warren/internal/command"
)

// MQTTSessions lists a vhost's sessions by client id.
func MQTTSessions(q command.Querier, vhost string) iter.Seq[command.MQTTSessionInfo] {
	return walk(q, command.MQTTSessionInfo{}, func(v command.View, from command.MQTTSessionInfo) iter.Seq[command.MQTTSessionInfo] {
		return v.MQTTSessions(vhost, from.ClientID)
	})
}

// MQTTRetained lists a vhost's retained messages by topic.
func MQTTRetained(q command.Querier, vhost string) iter.Seq[command.MQTTRetainedInfo] {
	return walk(q, command.MQTTRetainedInfo{}, func(v command.View, from command.MQTTRetainedInfo) iter.Seq[command.MQTTRetainedInfo] {
		return v.MQTTRetained(vhost, from.Topic)
	})
}
