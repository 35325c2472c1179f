package metrics

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// collectExchanges reports those of RabbitMQ's families on vhosts and exchanges that are named.
func (s *server) collectExchanges(out scrape, families, vhosts []string) {
	traffic, names := slices.Contains(families, "exchange_metrics"), slices.Contains(families, "exchange_names")
	for _, vhost := range s.selectVHosts(vhosts) {
		if slices.Contains(families, "vhost_status") {
			gauge(out, "rabbitmq_cluster_vhost_status", "1 for each vhost, since all of them run while the cluster does.", 1, "vhost", vhost.Name)
		}
		if !traffic && !names {
			continue
		}
		for x := range paged.Exchanges(s.State, vhost.Name) {
			if names && x.Name != "" {
				gauge(out, "rabbitmq_cluster_exchange_name", "1 for each exchange.", 1, "vhost", x.VHost, "exchange", x.Name, "type", x.Type)
			}
			if traffic {
				counter(out, "rabbitmq_detailed_exchange_messages_published_total", "Messages published to the exchange.",
					x.PublishIn, "vhost", x.VHost, "exchange", x.Name)
				counter(out, "rabbitmq_detailed_exchange_messages_unroutable_dropped_total", "Messages that reached no queue and were dropped.",
					x.Drops[command.DropUnroutable], "vhost", x.VHost, "exchange", x.Name)
			}
		}
	}
}

// selectVHosts gives the named vhosts, or all if none is named.
func (s *server) selectVHosts(names []string) []command.VHostInfo {
	return slices.DeleteFunc(slices.Clone(paged.Read(s.State, command.View.VHosts)), func(v command.VHostInfo) bool {
		return len(names) > 0 && !slices.Contains(names, v.Name)
	})
}
