package metrics

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// collectMQTT is a part of collectTopology, so a follower's gauges are zero.
func (s *server) collectMQTT(out scrape, leads bool) {
	var totals command.MQTTTotals
	if leads {
		totals = paged.Read(s.State, command.View.MQTTTotals)
		counter(out, "warren_mqtt_wills_published_total", "Wills published, in the vhosts that exist.", totals.WillsPublished)
	}
	gauge(out, "warren_mqtt_sessions", "MQTT sessions, whether their clients are connected or away.", totals.Sessions)
	gauge(out, "warren_mqtt_sessions_connected", "MQTT sessions whose clients are connected.", totals.Connected)
	gauge(out, "warren_mqtt_subscriptions", "MQTT subscriptions. A shared one counts once.", totals.Subscriptions)
	gauge(out, "warren_mqtt_retained_messages", "Retained MQTT messages.", totals.Retained)
	gauge(out, "warren_mqtt_retained_bytes", "Size of the retained MQTT messages' payloads.", totals.RetainedBytes)
}
