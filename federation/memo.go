package federation

import (
	"errors"
	"slices"

	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/wire"
)

const memoVersion = 1

var errMemo = errors.New("a later version of Warren has run this link")

// memo is what an owner leaves in the log for the next.
type memo struct {
	Version int

	// The buffer is the queue that the link has made at its source, if any.
	Link                links.Link // the settings that it was last used with
	Buffer, BufferVHost string
	ClusterID           string // of the cluster that named it
	UpstreamCluster     string // the name of the one that holds it
	Letter              string // of the relay that has all the bindings

	// A shovel is done at this count of forwarded messages, under these settings.
	Goal         uint64
	GoalSettings string
}

func parseMemo(stored []byte) (m memo, err error) {
	if len(stored) > 0 && (wire.Unmarshal(stored, &m) != nil || m.Version != memoVersion) {
		return memo{}, errMemo
	}
	return m, nil
}

func (m memo) encode() []byte {
	m.Version = memoVersion
	return wire.Marshal(m)
}

// sharesUpstream tells whether two links have reached one vhost of one cluster, by whatever addresses.
func (m memo) sharesUpstream(other memo) bool {
	return m.BufferVHost == other.BufferVHost && (m.UpstreamCluster == other.UpstreamCluster || sharesURI(m.sourceURIs(), other.sourceURIs()))
}

func sharesURI(some, others []links.URI) bool {
	return slices.ContainsFunc(some, func(a links.URI) bool {
		return slices.ContainsFunc(others, func(b links.URI) bool { return a.Addr == b.Addr && a.VHost == b.VHost })
	})
}

// sourceURIs lead to the buffer.
func (m memo) sourceURIs() []links.URI {
	if m.Link.Shovel != nil {
		return m.Link.Shovel.Source.URIs
	}
	return m.Link.Federation.URIs
}
