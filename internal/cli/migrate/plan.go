package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

// Plan tells what a start would do.
type Plan struct {
	From    string         `json:"from"`
	Version string         `json:"rabbitmq_version"`
	VHosts  []string       `json:"vhosts"`
	Counts  map[string]int `json:"definitions"`
	Queues  []PlannedQueue `json:"queues"`

	Differences []string `json:"differences"`
	Staying     []string `json:"cannot_move"`
	Blockers    []string `json:"blockers"` // start refuses while there are any

	definitions definitions
}

// PlannedQueue is a queue that will move.
type PlannedQueue struct {
	name
	Type     string `json:"type"`
	Messages int64  `json:"messages"`
	Bytes    int64  `json:"bytes"`
}

func note(list *[]string, format string, args ...any) {
	*list = append(*list, fmt.Sprintf(format, args...))
}

// Plan changes nothing at either broker.
func (m *Migration) Plan(ctx context.Context) (*Plan, error) {
	vhosts, err := m.offered(ctx)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		From: m.overview.Cluster, Version: m.overview.Version, VHosts: vhosts, Counts: map[string]int{},
		Queues: []PlannedQueue{}, Differences: []string{}, Staying: []string{}, Blockers: []string{},
	}
	for _, step := range []func(context.Context, *Plan) error{m.planQueues, m.planClients, m.planDefinitions, m.planPlugins} {
		if err := step(ctx, p); err != nil {
			return nil, err
		}
	}
	if err := m.checkSource(vhosts); err != nil {
		note(&p.Blockers, "%v.", err)
	}
	for _, vhost := range vhosts {
		if phase := m.states[vhost].Phase; phase == links.Finished || phase == links.Undoing {
			note(&p.Blockers, `The migration of vhost %q is %s. To begin again, complete "warren migrate undo" first.`, vhost, phase)
		}
	}
	return p, nil
}

// queueNotes are what an operator should know of each kind of queue. The queues' names follow.
var queueNotes = []struct {
	applies func(*queue) bool
	text    string
}{
	{(*queue).isTemporary, "Temporary queues move with their clients. Move such a subscriber before its publishers, or together with them"},
	{(*queue).isStream, "Streams are copied from the start, with new timestamps, and with new offsets if RabbitMQ has trimmed them. Move their readers before their publishers"},
	{
		func(q *queue) bool { return !q.isTemporary() && q.setting("message-ttl") != nil },
		"A message's time to live starts again when it changes broker",
	},
	{
		func(q *queue) bool {
			return !q.isTemporary() && !q.isStream() && (q.setting("max-length") != nil || q.setting("max-length-bytes") != nil)
		},
		"A length limit holds at each broker apart, and finish and undo refuse to overfill a queue",
	},
	{
		func(q *queue) bool { return !q.isTemporary() && q.Arguments["x-single-active-consumer"] == true },
		"Each broker may have an active consumer of its own, so move all the consumers of these queues together",
	},
	{
		func(q *queue) bool { return !q.isTemporary() && !q.Durable },
		"Queues that are not durable outlast a node's restart at Warren, and go when the whole cluster stops",
	},
}

func (m *Migration) planQueues(ctx context.Context, p *Plan) error {
	queues, err := readQueues(ctx, m.readRabbit, p.VHosts)
	if err != nil {
		return err
	}
	var here []queue // of all vhosts, since Warren may not have these yet
	if err := m.Warren.Get(ctx, client.Path("queues"), &here); err != nil {
		return err
	}
	p.checkNamesakes(queues, byName(here))
	perVHost := map[string]int{}
	for _, q := range queues {
		if !q.isTemporary() {
			p.Queues = append(p.Queues, PlannedQueue{q.name, q.Type, q.Messages, q.Bytes})
			perVHost[q.VHost]++
		} else if q.isPrivate() && !q.Exclusive && !q.AutoDelete {
			note(&p.Staying, "The queue %v has a name that only a broker may give.", q.name)
		}
	}
	for _, vhost := range p.VHosts {
		if count := perVHost[vhost]; count > links.MaxMigratedQueues {
			note(&p.Blockers, "The vhost %q has %d queues, and a migration can link %d in one vhost.", vhost, count, links.MaxMigratedQueues)
		}
	}
	for _, n := range queueNotes {
		var names []name
		for i := range queues {
			if n.applies(&queues[i]) {
				names = append(names, queues[i].name)
			}
		}
		if len(names) > 0 {
			note(&p.Differences, "%s: %s.", n.text, some(names))
		}
	}
	note(&p.Differences, "The two sides of a request and its reply must move together, if the reply goes to a temporary queue or by direct reply-to.")
	note(&p.Differences, "A consumer at RabbitMQ gets what was published at Warren from an exchange %s*, with its own in the header x-original-exchange.", links.MigrationPrefix)
	return nil
}

// checkNamesakes refuses a link that would consume from an auto-delete queue,
// since RabbitMQ deletes the rest of that queue when the link breaks.
func (p *Plan) checkNamesakes(there []queue, here map[name]*queue) {
	for _, q := range there {
		if namesake := here[q.name]; q.AutoDelete && namesake != nil && !namesake.AutoDelete {
			note(&p.Blockers, "The queue %v is auto-delete at RabbitMQ, and is not at Warren. Delete it at Warren, or declare it alike.", q.name)
		}
	}
}

func (m *Migration) planClients(ctx context.Context, p *Plan) error {
	clients, err := readClients(ctx, m.readRabbit, p.VHosts)
	if err != nil {
		return err
	}
	byProtocol := map[string][]Client{}
	for _, c := range clients {
		byProtocol[c.Protocol] = append(byProtocol[c.Protocol], c)
	}
	for _, protocol := range slices.Sorted(maps.Keys(byProtocol)) {
		users := some(byProtocol[protocol])
		switch lower := strings.ToLower(protocol); {
		case strings.HasPrefix(lower, "amqp"), lower == "":
		case strings.Contains(lower, "mqtt"):
			note(&p.Differences, "%s needs its listener turned on at Warren. Sessions and retained messages do not move, and the clients must move together: %s.", protocol, users)
		case strings.Contains(lower, "stomp"), strings.Contains(lower, "amqp"):
			note(&p.Differences, "%s needs its listener turned on at Warren: %s.", protocol, users)
		default:
			note(&p.Staying, "Warren does not speak the protocol %q, so these clients must change to AMQP: %s.", protocol, users)
		}
	}
	return nil
}

func (m *Migration) planDefinitions(ctx context.Context, p *Plan) error {
	d, err := m.export(ctx, p.VHosts)
	if err != nil {
		return err
	}
	d.keepQueues(func(q *definition) bool { return !q.AutoDelete })
	for _, u := range d.keep("users", func(u *definition) bool { return u.Name != m.Warren.User }) {
		note(&p.Differences, "The user %q keeps the password and tags that it has at Warren, because this command logs in with it.", u.Name)
	}
	for _, l := range d.keep("parameters", func(e *definition) bool { return !e.isLink() }) {
		note(&p.Differences, "The %s %v runs at RabbitMQ until finish imports it. Check its URIs, and stop RabbitMQ then.", l.Component, l.name)
	}
	for _, e := range d["parameters"] {
		if e.Component == "vhost-limits" {
			note(&p.Differences, "The limits of vhost %q move. At RabbitMQ the links count against them: one connection, and up to two for each queue in motion.", e.VHost)
		}
	}
	p.definitions = d
	for list, entries := range d {
		if len(entries) > 0 {
			p.Counts[list] = len(entries)
		}
	}
	report, err := m.load(ctx, d, true)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusBadRequest {
		note(&p.Blockers, "Warren refuses the definitions: %s.", refusal.Reason)
		return nil
	}
	p.addReport(report)
	return err
}

func (p *Plan) addReport(report importReport) {
	for _, n := range report.Skipped {
		note(&p.Staying, "%s: %s.", n.Entry, n.Reason)
	}
	for _, n := range report.Ignored {
		note(&p.Differences, "%s: %s.", n.Entry, n.Reason)
	}
	var replaced []string
	for _, c := range report.Changes {
		if c.Action == "updated" {
			replaced = append(replaced, fmt.Sprintf("%s %q", c.List, c.Name))
		}
	}
	if len(replaced) > 0 {
		note(&p.Differences, "RabbitMQ's definitions replace Warren's of the same name: %s.", some(replaced))
	}
}

// pluginNotes has each plugin whose job Warren does, with what an operator must do about it.
var pluginNotes = map[string]string{
	"management": "", "management_agent": "", "web_dispatch": "", "prometheus": "", "amqp1_0": "", "consistent_hash_exchange": "",
	"federation": "", "federation_management": "", "federation_prometheus": "", "exchange_federation": "", "queue_federation": "", "federation_common": "",
	"shovel": "", "shovel_management": "", "shovel_prometheus": "",

	"mqtt": "set mqtt-addr", "web_mqtt": "set web-mqtt-addr", "stomp": "set stomp-addr", "web_stomp": "set web-stomp-addr",
	"auth_mechanism_ssl":       "set tls-client-ca-file",
	"auth_backend_ldap":        "give Warren its own settings for the directory",
	"auth_backend_oauth2":      "give Warren its own settings for tokens",
	"delayed_message_exchange": "the messages that its exchanges hold move only once they are due, so wait for those before finish",
	"message_deduplication":    "the keys that it remembers do not move",
}

func (m *Migration) planPlugins(ctx context.Context, p *Plan) error {
	var nodes []struct {
		Plugins []string `json:"enabled_plugins"`
	}
	if err := m.readRabbit(ctx, "nodes", &nodes); err != nil {
		return err
	}
	var plugins []string
	for _, n := range nodes {
		plugins = append(plugins, n.Plugins...)
	}
	for _, plugin := range slices.Compact(slices.Sorted(slices.Values(plugins))) {
		switch advice, covered := pluginNotes[strings.TrimPrefix(plugin, "rabbitmq_")]; {
		case !covered:
			note(&p.Staying, "Warren has no plugins, so see what takes the place of %s in the manual's list of differences.", plugin)
		case advice != "":
			note(&p.Differences, "Warren does the job of the plugin %s: %s.", plugin, advice)
		}
	}
	return nil
}
