package links

import (
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// The states of a link.
const (
	Starting = "starting"
	Running  = "running"
	Failing  = "error"
)

// Report is a link and how it fares.
type Report struct {
	Link
	command.LinkStatus
	Owner    command.ConnectionRef
	NodeName string // empty while no node runs it
	Placed   uint64 // messages that the link of a queue has put into it
}

// Reports describes each link that should run in a vhost. What was said by an
// owner that has gone, or under other settings, does not count as its state.
func Reports(q command.Querier, vhost string) (reports []Report) {
	for _, l := range Wanted(q, vhost) {
		info, _ := paged.Find(q, func(v command.View) (command.LinkInfo, bool) { return v.Link(vhost, l.Key) })
		r := Report{Link: l, LinkStatus: info.Status, Owner: info.Owner, NodeName: info.NodeName, Placed: info.Placed}
		if r.NodeName == "" || r.State == "" || r.Settings != l.Fingerprint() {
			r.State, r.Rate = Starting, 0
			r.URI, r.DestURI = l.FirstURIs()
		}
		reports = append(reports, r)
	}
	return reports
}

// FirstURIs gives what to show of a link that has yet to try any.
func (l Link) FirstURIs() (source, dest string) {
	if s := l.Shovel; s != nil {
		return s.Source.URIs[0].Shown, s.Dest.URIs[0].Shown
	}
	return l.SourceURIs()[0].Shown, ""
}

// Leftover is the buffer of a link that has been removed, or has moved to another.
// Its Link has the settings that the buffer was last used with.
type Leftover struct {
	Report
	Queue string
}

// Leftovers lists those of a vhost. Each stays until it is empty, gone or discarded.
func Leftovers(q command.Querier, vhost string) (leftovers []Leftover) {
	stored := paged.Read(q, func(v command.View) []command.LinkInfo { return v.Links(vhost) })
	if len(stored) == 0 {
		return nil
	}
	wanted := map[string]bool{}
	for _, l := range Wanted(q, vhost) {
		wanted[l.Key] = true
	}
	for _, info := range stored {
		if wanted[info.Key] {
			continue
		}
		if c, _ := ParseCheckpoint(info.Checkpoint); c.HasBufferToClear() {
			c.Link.Key = info.Key
			leftovers = append(leftovers, Leftover{Report{c.Link, info.Status, info.Owner, info.NodeName, info.Placed}, c.Buffer})
		}
	}
	return leftovers
}
