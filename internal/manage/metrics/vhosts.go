package metrics

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// collectVHosts reports, on the leader, how each vhost stands with its limits.
func (s *server) collectVHosts(out scrape, leads bool) {
	if !leads {
		return
	}
	for _, v := range paged.Read(s.State, command.View.VHosts) {
		gauge(out, "warren_vhost_stored_bytes", "Size of the messages that a vhost holds, counting each queue's copy.", v.StoredBytes, "vhost", v.Name)
		gauge(out, "warren_vhost_blocked", "1 while a limit blocks the vhost's publishers.", oneIf(len(v.QuotasReached) > 0), "vhost", v.Name)
		counter(out, "warren_vhost_messages_published_total", "Messages published to a vhost.", v.Counters[command.Published], "vhost", v.Name)
		for quota, limit := range v.Quotas {
			gauge(out, "warren_vhost_limit", "A limit that is set on a vhost.", limit, "vhost", v.Name, "limit", string(quota))
		}
	}
}
