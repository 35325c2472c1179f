package api

import (
	"iter"
	"slices"
	"strconv"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/manage/api/listing"
)

// linkBufferRoutes are for the buffers that removed links and shovels have left at their sources.
var linkBufferRoutes = []route{
	{"GET", "link-buffers", monitoringOrPolicymaker, (*request).listLinkBuffers},
	{"GET", "link-buffers/{vhost}", monitoringOrPolicymaker, (*request).listLinkBuffers},
	{"DELETE", "link-buffers/{vhost}/{id}", policymaker, (*request).discardLinkBuffer},
}

var linkBufferFields = listing.Fields[links.Leftover]{
	field("vhost", func(l *links.Leftover) any { return l.VHost }),
	field("id", func(l *links.Leftover) any { return l.ID() }),
	field("kind", func(l *links.Leftover) any { return l.Names().Kind }),
	field("name", func(l *links.Leftover) any { return l.Names().Name }),
	field("upstream", func(l *links.Leftover) any { return l.Names().Upstream }),
	field("queue", func(l *links.Leftover) any { return l.Queue }),
	field("uri", func(l *links.Leftover) any { return l.URI }),
	field("messages", func(l *links.Leftover) any { return l.Backlog }),
	field("node", func(l *links.Leftover) any { return l.NodeName }),
	field("last_error", func(l *links.Leftover) any { return l.Error }),
}

func (r *request) linkBuffers() iter.Seq[links.Leftover] {
	return filtered(paged.Across(r.vhosts(), func(vhost string) iter.Seq[links.Leftover] {
		return slices.Values(links.Leftovers(r.Broker, vhost))
	}), func(l links.Leftover) bool { return r.selects("id", l.ID()) })
}

func (r *request) listLinkBuffers() error { return sendList(r, linkBufferFields, r.linkBuffers()) }

// discardLinkBuffer leaves the order to the node that watches the buffer, which counts again before it deletes.
func (r *request) discardLinkBuffer() error {
	for l := range r.linkBuffers() {
		agreed, err := strconv.ParseUint(r.query.Get("messages"), 10, 64)
		if err != nil || agreed < l.Backlog {
			return badRequest("the queue %q holds %d messages: to discard them, give that count as messages", l.Queue, l.Backlog)
		}
		return r.applied(r.administer(command.DiscardBuffer{VHost: l.VHost, Key: l.Key, Messages: agreed}))
	}
	return errNotFound
}
