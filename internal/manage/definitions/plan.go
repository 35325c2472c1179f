package definitions

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/session"
)

// section is one list of a document.
type section struct {
	name        string
	clusterWide bool
	check       func(*plan, json.RawMessage) error
}

// sections come in the order in which they depend on each other.
var sections = []section{
	{"users", true, decoded((*plan).user)},
	{"vhosts", true, decoded((*plan).vhost)},
	{"permissions", true, decoded((*plan).permission)},
	{"topic_permissions", true, decoded((*plan).topicPermission)},
	{"global_parameters", true, decoded((*plan).globalParameter)},
	{"parameters", false, decoded((*plan).parameter)},
	{"policies", false, decoded((*plan).policy)},
	{"exchanges", false, decoded((*plan).exchange)},
	{"queues", false, decoded((*plan).queue)},
	{"bindings", false, decoded((*plan).binding)},
}

// entry names a place in a document.
type entry struct {
	list        string
	index       int
	name, vhost string
}

func (e entry) String() string {
	text := fmt.Sprintf("%s[%d]", e.list, e.index)
	if e.name != "" {
		text += fmt.Sprintf(" '%.255s'", e.name)
	}
	if e.vhost != "" {
		text += fmt.Sprintf(" in vhost '%.255s'", e.vhost)
	}
	return text
}

type step struct {
	entry   entry
	command command.Command
}

// plan is the cluster as the entries checked so far would leave it, and the commands to get there.
type plan struct {
	Importer
	options  Options
	document *Document
	report   *Report

	at    entry
	tally *Tally

	created, updated []Change
	origin           string // the vhost that the entries name, in an import into one vhost

	users   map[string]userPlan
	vhosts  map[string]*vhostPlan
	cluster command.ClusterInfo
	globals []Parameter

	administration []step
	links          []step         // shovels and upstreams
	passwords      map[int]string // by index in administration
	noted          map[string]bool
}

type vhostPlan struct {
	command.VHost
	maxQueues int64     // negative for none
	topology  *topology // read when first needed
	steps     []step
}

func newPlan(im Importer, d *Document, options Options) *plan {
	p := &plan{
		Importer: im, document: d, options: options,
		report: &Report{DryRun: options.DryRun, Counts: map[string]*Tally{}, Skipped: []Note{}, Ignored: []Note{}},
		users:  map[string]userPlan{}, vhosts: map[string]*vhostPlan{}, passwords: map[int]string{}, noted: map[string]bool{},
	}
	p.cluster, p.globals = paged.Read(im.Broker, command.View.Cluster), paged.Read(im.Broker, GlobalParameters)
	for _, user := range paged.Read(im.Broker, command.View.Users) {
		p.users[user.Name] = userPlan{len(user.PasswordHash) > 0, slices.Contains(user.Tags, administratorTag)}
	}
	for _, vhost := range paged.Read(im.Broker, command.View.VHosts) {
		p.vhosts[vhost.Name] = &vhostPlan{VHost: vhost.VHost, maxQueues: -1}
		p.vhosts[vhost.Name].limit(vhost.Quotas)
	}
	return p
}

func (v *vhostPlan) limit(limits Limits) {
	if value, set := limits[command.MaxQueues]; set {
		v.maxQueues = value
	}
}

func (p *plan) check(ctx context.Context) error {
	if p.options.Guarded && len(p.document.lists) == 0 && len(p.document.unknown) > 0 {
		return &InvalidError{Note{"the document", "it has none of the lists of a definitions file, such as users, queues or exchanges"}}
	}
	hadAdministrator := p.hasAdministrator()
	for _, name := range p.document.unknown {
		addNote(&p.report.Ignored, name, "not one of the lists that are imported")
	}
	for _, s := range sections {
		entries := p.document.lists[s.name]
		if len(entries) == 0 {
			continue
		}
		if s.clusterWide && p.options.VHost != "" {
			addNote(&p.report.Ignored, s.name, "an import into one vhost leaves these as they are")
			continue
		}
		p.tally = &Tally{}
		p.report.Counts[s.name] = p.tally
		for i, raw := range entries {
			if err := ctx.Err(); err != nil {
				return err
			}
			p.at = entry{list: s.name, index: i}
			if err := s.check(p, raw); err != nil {
				return &InvalidError{Note{p.at.String(), err.Error()}}
			}
		}
	}
	if p.options.Guarded && hadAdministrator && !p.hasAdministrator() {
		return &InvalidError{Note{"users", "no user with the tag administrator and a password would be left"}}
	}
	changes := slices.Concat(p.updated, p.created)
	p.report.Changes = append([]Change{}, changes[:min(len(changes), maxNotes)]...)
	return nil
}

// withDefaults is an entry of a document before its fields are read.
func withDefaults[E any]() (e E) {
	// Whoever lists an object in a file means it to last, with its messages.
	switch entry := any(&e).(type) {
	case *Queue:
		entry.Durable = true
	case *Exchange:
		entry.Durable = true
	}
	return e
}

// decoded reads an entry for its check. Unknown fields are reported once a list.
func decoded[E any](check func(*plan, E) error) func(*plan, json.RawMessage) error {
	return func(p *plan, raw json.RawMessage) error {
		e := withDefaults[E]()
		strict := json.NewDecoder(bytes.NewReader(raw))
		strict.DisallowUnknownFields()
		unknown := strict.Decode(&e)
		if unknown == nil {
			return check(p, e)
		}
		var label struct{ Name, VHost string }
		_ = json.Unmarshal(raw, &label) // whatever can be read helps to find the entry
		p.at.name, p.at.vhost = label.Name, label.VHost
		if err := json.Unmarshal(raw, &e); err != nil {
			return jsontable.Reword(err)
		}
		if reason := unknown.Error()[len("json: "):]; !p.noted[p.at.list+reason] {
			p.noted[p.at.list+reason] = true
			p.ignore(reason + ", here and in any later entry")
		}
		return check(p, e)
	}
}

func (p *plan) ignore(reason string) { addNote(&p.report.Ignored, p.at.String(), reason) }

func (p *plan) skip(reason string) error {
	p.tally.Skipped++
	addNote(&p.report.Skipped, p.at.String(), reason)
	return nil
}

// within finds the vhost of the current entry, whose field it corrects.
func (p *plan) within(vhost *string, name string) (*vhostPlan, error) {
	if p.options.VHost != "" && *vhost != "" {
		p.origin = cmp.Or(p.origin, *vhost)
		if *vhost != p.origin {
			return nil, fmt.Errorf("the file has entries of the vhosts '%.255s' and '%.255s', which an import into one vhost would mix", p.origin, *vhost)
		}
	}
	*vhost = cmp.Or(p.options.VHost, *vhost)
	p.at.name, p.at.vhost = name, *vhost
	if err := checkName("vhost", *vhost); err != nil {
		return nil, err
	}
	if v, found := p.vhosts[*vhost]; found {
		return v, nil
	}
	return nil, fmt.Errorf("vhost '%s' is neither in the document nor in the cluster", *vhost)
}

// add plans the commands of the current entry, and counts it.
func (p *plan) add(steps *[]step, count *int, commands ...command.Command) error {
	for _, c := range commands {
		if err := cause(session.CheckSize(c)); err != nil {
			return err
		}
		*steps = append(*steps, step{p.at, c})
	}
	*count++
	switch {
	case count == &p.tally.Created && len(p.created) < maxNotes:
		p.created = append(p.created, Change{p.at.list, p.at.vhost, p.at.name, "created"})
	case count == &p.tally.Updated && len(p.updated) < maxNotes:
		p.updated = append(p.updated, Change{p.at.list, p.at.vhost, p.at.name, "updated"})
	}
	return nil
}

// replace plans an entry that takes the place of any of its name. One that is the same
// is applied too, for an earlier entry may have that name.
func (p *plan) replace(exists, same bool, commands ...command.Command) error {
	return p.add(&p.administration, p.tally.countOf(exists, same), commands...)
}
