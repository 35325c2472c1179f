package migrate

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/links"
)

// definition is an entry of RabbitMQ's export: its text, and the fields by which entries are chosen.
type definition struct {
	text json.RawMessage
	name
	User, Component     string
	Source, Destination string
	DestinationType     string `json:"destination_type"`
	AutoDelete          bool   `json:"auto_delete"`
}

func (d *definition) UnmarshalJSON(data []byte) error {
	type fields definition
	d.text = slices.Clone(data)
	return json.Unmarshal(data, (*fields)(d))
}

func (d definition) MarshalJSON() ([]byte, error) { return d.text, nil }

// isLink tells RabbitMQ's own shovels and upstreams. Running at both brokers, they would bring each message twice.
func (d *definition) isLink() bool {
	return d.Component == links.ShovelComponent || d.Component == links.UpstreamComponent || d.Component == links.SetComponent
}

// definitions are the lists of an export, by their names.
type definitions map[string][]definition

// keep gives those entries of a list that it drops.
func (d definitions) keep(list string, wanted func(*definition) bool) (dropped []definition) {
	d[list] = slices.DeleteFunc(append([]definition{}, d[list]...), func(e definition) bool {
		if wanted(&e) {
			return false
		}
		dropped = append(dropped, e)
		return true
	})
	return dropped
}

// keepQueues drops the others with their bindings.
func (d definitions) keepQueues(wanted func(*definition) bool) {
	d.keep("queues", wanted)
	kept := map[name]bool{}
	for _, q := range d["queues"] {
		kept[q.name] = true
	}
	d.keep("bindings", func(b *definition) bool { return b.DestinationType != "queue" || kept[name{b.VHost, b.Destination}] })
}

// export reads the definitions of the vhosts, without what a migration has made.
func (m *Migration) export(ctx context.Context, vhosts []string) (definitions, error) {
	var parts map[string]json.RawMessage
	if err := m.readRabbit(ctx, "definitions", &parts); err != nil {
		return nil, err
	}
	d := definitions{}
	for list, text := range parts {
		if !strings.HasPrefix(string(text), "[") {
			continue // a heading, such as the version
		}
		var entries []definition
		if err := json.Unmarshal(text, &entries); err != nil {
			return nil, fmt.Errorf("read RabbitMQ's %s: %w", list, err)
		}
		d[list] = entries
		d.keep(list, func(e *definition) bool {
			isOurs := strings.HasPrefix(e.Name+e.Source, links.MigrationPrefix) || strings.HasPrefix(e.Name+e.User, userPrefix)
			return !isOurs && (e.VHost == "" || slices.Contains(vhosts, e.VHost))
		})
	}
	d.keep("vhosts", func(v *definition) bool { return slices.Contains(vhosts, v.Name) })
	d.keep("global_parameters", func(p *definition) bool {
		return len(m.Named) == 0 && p.Name != "cluster_name" && p.Name != "internal_cluster_id"
	})
	permitted := map[string]bool{}
	for _, p := range slices.Concat(d["permissions"], d["topic_permissions"]) {
		permitted[p.User] = true
	}
	d.keep("users", func(u *definition) bool { return len(m.Named) == 0 || permitted[u.Name] })
	d.keepQueues(func(q *definition) bool { return !strings.HasPrefix(q.Name, "amq.") })
	return d, nil
}

// importReport is Warren's answer to an import.
type importReport struct {
	Changes          []struct{ List, Name, Action string }
	Skipped, Ignored []struct{ Entry, Reason string }
}

func (m *Migration) load(ctx context.Context, d definitions, dryRun bool) (report importReport, err error) {
	err = m.Warren.Do(ctx, http.MethodPost, fmt.Sprint("definitions?report=true&dry_run=", dryRun), d, &report)
	return report, err
}

// loadNewcomers imports the queues, exchanges and bindings that RabbitMQ has
// gained since the start, and temporary queues whose messages nobody came for.
// Counts lag, so one that looks empty is left out only while clients may be using it.
func (m *Migration) loadNewcomers(ctx context.Context, all definitions, vhosts []string, clientsRemain bool) error {
	there, err := readQueues(ctx, m.readRabbit, vhosts)
	if err != nil {
		return err
	}
	queues := byName(there)
	d := definitions{"queues": all["queues"], "exchanges": all["exchanges"], "bindings": all["bindings"]}
	d.keepQueues(func(e *definition) bool {
		q := queues[e.name]
		return !e.AutoDelete || q != nil && (!clientsRemain || q.Messages > 0 && q.Consumers == 0)
	})
	for _, list := range []string{"queues", "exchanges"} {
		here, err := listIn[name](ctx, m.Warren.Get, list, vhosts)
		if err != nil {
			return err
		}
		known := map[name]bool{}
		for _, n := range here {
			known[n] = true
		}
		d.keep(list, func(e *definition) bool { return !known[e.name] })
	}
	_, err = m.load(ctx, d, false)
	return err
}
