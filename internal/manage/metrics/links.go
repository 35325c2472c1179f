package metrics

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
)

// collectLinks is the leader's job, so that a link which no node runs shows too.
func (s *server) collectLinks(out scrape, leads bool) {
	federated, shovels := map[string]int{}, map[string]int{}
	if leads {
		for _, vhost := range paged.Read(s.State, command.View.VHosts) {
			for _, l := range links.Reports(s.State, vhost.Name) {
				collectLink(out, &l)
				if l.Shovel != nil {
					shovels[l.State]++
				} else {
					federated[l.State]++
				}
			}
			for _, l := range links.Leftovers(s.State, vhost.Name) {
				gauge(out, "warren_link_leftover_messages", "Messages in the buffer of a removed link.", l.Backlog, linkLabels(l.Link)...)
			}
		}
	}
	for state, ofShovel := range map[string]string{links.Starting: links.Starting, links.Running: links.Running, links.Failing: "terminated"} {
		gauge(out, "rabbitmq_federation_links", "Federation links.", federated[state], "status", state)
		gauge(out, "rabbitmq_shovel_dynamic", "Shovels.", shovels[state], "status", ofShovel)
	}
}

func linkLabels(l links.Link) []string {
	names := l.Names()
	return []string{"kind", names.Kind, "vhost", l.VHost, "name", names.Name, "upstream", names.Upstream, "id", l.ID()}
}

func collectLink(out scrape, l *links.Report) {
	labels := linkLabels(l.Link)
	gauge(out, "warren_link_up", "Whether the link or shovel is running.", oneIf(l.State == links.Running), labels...)
	gauge(out, "warren_link_backlog_messages", "Messages at the source, when it was last reached.", l.Backlog, labels...)
	gauge(out, "warren_link_last_error_timestamp_seconds", "When the link last met an error, or 0.", float64(l.ErrorAt)/1000, labels...)
	counter(out, "warren_link_forwarded_total", "Messages forwarded.", l.Forwarded, labels...)
}
