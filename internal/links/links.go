// Package links reads the parameters and policies that configure federation
// links and shovels, and says which of them should run.
//
// It may import internal/amqp, internal/command, internal/amqp/jsontable,
// internal/command/paged and internal/wire.
package links

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// The components of the parameters.
const (
	UpstreamComponent = "federation-upstream"
	SetComponent      = "federation-upstream-set"
	ShovelComponent   = "shovel"
)

// Link is a link of an exchange or a queue, or a shovel: one of the pointers is set.
//
// It is hashed and stored by its field names, and an older node refuses one that
// it does not know. So a new field, at any depth, must be left out while it is zero.
type Link struct {
	VHost, Key string
	Federation *Federation
	Shovel     *Shovel
	Queue      *QueueLink `json:",omitempty"`
}

// Federation joins one exchange to one exchange of an upstream.
type Federation struct {
	Upstream
	Name       string // of the upstream
	Downstream command.Exchange
	Cluster    string // this one's name
	Policy     string `json:"-"` // its name makes no difference to the link
}

// ID is what the HTTP API calls the link.
func (l Link) ID() string { return l.Digest()[:8] }

// Digest stands for the key in a name that no other link may share.
func (l Link) Digest() string {
	sum := sha256.Sum256([]byte(l.Key))
	return hex.EncodeToString(sum[:12])
}

// Fingerprint changes when the link must start again with other settings.
func (l Link) Fingerprint() string {
	settings, _ := json.Marshal(l) // it is plain data
	sum := sha256.Sum256(settings)
	return hex.EncodeToString(sum[:16])
}

// Pace gives the settings that all kinds have.
func (l Link) Pace() Pace {
	if l.Queue != nil {
		return l.Queue.Pace
	}
	if l.Shovel != nil {
		return l.Shovel.Pace
	}
	return l.Federation.Pace
}

// Wanted lists what should run in a vhost: its shovels, and then the links of its exchanges and queues.
func Wanted(q command.Querier, vhost string) (wanted []Link) {
	known := upstreams{byName: map[string]Upstream{}, sets: map[string][]Member{}}
	var migration Migration
	// The values were checked when they were set.
	for _, p := range paged.Read(q, func(v command.View) []command.Parameter { return v.Parameters(vhost) }) {
		switch p.Component {
		case UpstreamComponent:
			if u, err := ParseUpstream(p.Value, vhost); err == nil {
				u.URIs = madeBy(p.Maker, u.URIs)
				known.byName[p.Name] = u
			}
		case SetComponent:
			members, _ := ParseSet(p.Value)
			for i := range members {
				members[i].maker = p.Maker
			}
			known.sets[p.Name] = members
		case MigrationComponent:
			if m, err := ParseMigration(p.Value, vhost); err == nil && m.Phase != Finished && p.Name == MigrationName {
				migration = m
			}
		case ShovelComponent:
			if s, err := ParseShovel(p.Value); err == nil {
				s.Name = p.Name
				s.Source.URIs, s.Dest.URIs = madeBy(p.Maker, s.Source.URIs), madeBy(p.Maker, s.Dest.URIs)
				wanted = append(wanted, Link{VHost: vhost, Key: fmt.Sprintf("shovel %q", p.Name), Shovel: &s})
			}
		}
	}
	if len(known.byName) == 0 && migration.Phase == "" {
		return wanted
	}
	cluster, chosen := paged.Read(q, command.View.Cluster), map[string][]Member{}
	members := func(policy *command.Policy) []Member {
		if _, done := chosen[policy.Name]; !done {
			chosen[policy.Name] = known.chosenBy(q, policy)
		}
		return chosen[policy.Name]
	}
	for x := range paged.Exchanges(q, vhost) {
		if x.Policy != nil && !x.Internal && x.Name != "" {
			wanted = append(wanted, known.link(x, cluster.Name, members(x.Policy))...)
		}
	}
	if cluster.MachineVersion < QueuesSince {
		return wanted
	}
	for queue := range paged.Queues(q, vhost) {
		if federates(&queue) {
			wanted = append(wanted, known.linkQueue(&queue, cluster.Name, members(queue.Policy))...)
		}
		wanted = append(wanted, migration.links(q, &queue)...)
	}
	return wanted
}

// Names are what operators know a link by.
type Names struct {
	Kind     string // "federation" for an exchange, "queue" or "shovel"
	Name     string // of the exchange, the queue or the shovel
	Upstream string
}

// Names gives the link's.
func (l Link) Names() Names {
	if q := l.Queue; q != nil {
		return Names{"queue", q.Local.Name, q.Upstream}
	}
	if f := l.Federation; f != nil {
		return Names{"federation", f.Downstream.Name, f.Name}
	}
	return Names{Kind: "shovel", Name: l.Shovel.Name}
}

// SourceURIs lead to where the link takes its messages.
func (l Link) SourceURIs() []URI {
	if l.Queue != nil {
		return l.Queue.URIs
	}
	if l.Shovel != nil {
		return l.Shovel.Source.URIs
	}
	return l.Federation.URIs
}

// upstreams are those of one vhost.
type upstreams struct {
	byName map[string]Upstream
	sets   map[string][]Member
}

func (u upstreams) chosenBy(q command.Querier, policy *command.Policy) (members []Member) {
	var names []string
	for key, value := range policy.Definition.All() {
		switch text, _ := value.Text(); string(key) {
		case UpstreamComponent:
			names = []string{text}
		case SetComponent:
			if text != "all" {
				return u.sets[text]
			}
			names = slices.Sorted(maps.Keys(u.byName))
		case "federation-upstream-pattern":
			names = paged.Read(q, func(v command.View) []string { return v.Matching(text, slices.Sorted(maps.Keys(u.byName))) })
		}
	}
	for _, name := range names {
		members = append(members, Member{Upstream: name})
	}
	return members
}

func (u upstreams) link(x command.ExchangeInfo, cluster string, members []Member) (links []Link) {
	seen := map[string]bool{}
	for _, member := range members {
		upstream, exists := u.byName[member.Upstream]
		if !exists || member.override(&upstream) != nil {
			continue
		}
		upstream.Exchange = cmp.Or(upstream.Exchange, x.Name)
		key := fmt.Sprintf("exchange %q from %q %q", x.Name, member.Upstream, upstream.Exchange)
		if !seen[key] {
			seen[key] = true
			links = append(links, Link{VHost: x.VHost, Key: key, Federation: &Federation{
				Upstream: upstream, Name: member.Upstream, Downstream: x.Exchange, Cluster: cluster, Policy: x.Policy.Name,
			}})
		}
	}
	return links
}
