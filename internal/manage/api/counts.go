package api

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

// countObjects adds up the vhost of the path, or else those that vhostsUnless lists.
func (r *request) countObjects(seesAll access) (sum command.ObjectCounts) {
	if r.vhost != "" {
		vhost, _ := r.findVHost(r.vhost)
		return vhost.Objects
	}
	for vhost := range r.vhostsUnless(seesAll) {
		sum.Queues += vhost.Objects.Queues
		sum.Exchanges += vhost.Objects.Exchanges
		sum.Connections += vhost.Objects.Connections
		sum.Channels += vhost.Objects.Channels
		sum.Consumers += vhost.Objects.Consumers
	}
	return sum
}

// countClients counts what r.connections lists. Nothing counts the clients of one user in one vhost.
func (r *request) countClients() (connections, channels int) {
	if _, ofUser := r.path["user"]; ofUser || !r.has(monitoring) {
		return listing.Uncounted, listing.Uncounted
	}
	counts := r.countObjects(monitoring)
	return counts.Connections, counts.Channels
}
