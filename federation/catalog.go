package federation

import (
	"sync"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/session"
)

type linkID struct{ vhost, key string }

// entry is a link that should run, or the zero value for one that has yet to be cleared away.
type entry struct {
	links.Link
	fingerprint string
}

func (e entry) wanted() bool { return e.fingerprint != "" }

// configuration is the set of links as it was once read. It never changes.
type configuration struct {
	links    map[linkID]entry
	alarms   *session.Alarms
	index    uint64 // it reflects the log at least this far
	outdated <-chan struct{}
}

// catalog lets all links share one reading of the configuration.
type catalog struct {
	state  command.Querier
	mu     sync.Mutex
	latest *configuration
}

func (c *catalog) current() *configuration { return c.since(0) }

// since gives a configuration that reflects the log up to an index which has been applied.
func (c *catalog) since(index uint64) *configuration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil || c.latest.index < index || isClosed(c.latest.outdated) {
		c.latest = c.read()
	}
	return c.latest
}

// fresh is for decisions that delete something.
func (c *catalog) fresh() *configuration {
	return c.since(paged.Read(c.state, command.View.Cluster).Index)
}

func (c *catalog) read() *configuration {
	e := &configuration{links: map[linkID]entry{}, outdated: c.state.Changed()}
	var vhosts []command.VHostInfo
	c.state.Query(func(v command.View) { e.index, vhosts = v.Cluster().Index, v.VHosts() })
	e.alarms = session.ReadAlarms(c.state)
	for _, vhost := range vhosts {
		for _, stored := range paged.Read(c.state, func(v command.View) []command.LinkInfo { return v.Links(vhost.Name) }) {
			e.links[linkID{vhost.Name, stored.Key}] = entry{}
		}
		for _, l := range links.Wanted(c.state, vhost.Name) {
			e.links[linkID{l.VHost, l.Key}] = entry{l, l.Fingerprint()}
		}
	}
	return e
}
