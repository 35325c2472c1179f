package links

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/warren-broker/warren/internal/command"
)

const (
	// QueuesSince is the machine version from which queues are linked.
	QueuesSince = 2

	// defaultQueuePrefetch is small: what a link has fetched is lost to the upstream's idle consumers.
	defaultQueuePrefetch = 250
)

// QueueOptions are the settings of an upstream that only a queue's link reads.
type QueueOptions struct {
	Name, ConsumerTag string
	PrefetchCount     int64
}

// QueueLink joins a queue of this cluster to one of another broker.
type QueueLink struct {
	Pace
	URIs        []URI
	Upstream    string // the name of the parameter
	Remote      string // the other queue
	Local       command.Queue
	ConsumerTag string
	TrustUserID bool
	Cluster     string // this one's name
	Policy      string `json:"-"`

	Move Move `json:",omitzero"` // of a link that a migration has made
}

// federates leaves out streams, which lose nothing to a reader, and the buffers of other links.
func federates(q *command.QueueInfo) bool {
	_, isBuffer := q.Arguments.Get("x-internal-purpose")
	return q.Policy != nil && q.Type != command.Stream && !isBuffer && q.Owner == command.ConnectionRef{} && !isServerNamed(q)
}

func isServerNamed(q *command.QueueInfo) bool { return strings.HasPrefix(q.Name, "amq.") }

func (u upstreams) linkQueue(q *command.QueueInfo, cluster string, members []Member) (links []Link) {
	seen := map[string]bool{}
	for _, member := range members {
		upstream, exists := u.byName[member.Upstream]
		if !exists || member.override(&upstream) != nil {
			continue
		}
		options := upstream.ForQueues
		l := &QueueLink{
			Pace: Pace{options.PrefetchCount, upstream.ReconnectDelaySeconds}, URIs: upstream.URIs,
			Upstream: member.Upstream, Remote: cmp.Or(options.Name, q.Name), Local: q.Queue,
			ConsumerTag: options.ConsumerTag, TrustUserID: upstream.TrustUserID, Cluster: cluster, Policy: q.Policy.Name,
		}
		key := fmt.Sprintf("queue %q from %q %q", q.Name, member.Upstream, l.Remote)
		if !seen[key] {
			seen[key] = true
			links = append(links, Link{VHost: q.VHost, Key: key, Queue: l})
		}
	}
	return links
}
