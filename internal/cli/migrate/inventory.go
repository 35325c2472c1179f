package migrate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/cli/client"
	"github.com/warren-broker/warren/internal/links"
)

// reader gets a path of one broker's HTTP API.
type reader func(ctx context.Context, path string, out any) error

func (m *Migration) readRabbit(ctx context.Context, path string, out any) error {
	return m.askRabbit(ctx, http.MethodGet, path, nil, out)
}

// listIn joins the lists of several vhosts.
func listIn[T any](ctx context.Context, read reader, kind string, vhosts []string) (all []T, err error) {
	for _, vhost := range vhosts {
		var some []T
		if err := read(ctx, client.Path(kind, vhost), &some); err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}

// name identifies a queue or an exchange.
type name struct {
	VHost string `json:"vhost"`
	Name  string `json:"name"`
}

func (n name) String() string { return fmt.Sprintf("%q in vhost %q", n.Name, n.VHost) }

func (n name) compare(other name) int {
	return cmp.Or(cmp.Compare(n.VHost, other.VHost), cmp.Compare(n.Name, other.Name))
}

// settings are arguments or a policy's definition. RabbitMQ writes none as [].
type settings map[string]any

func (s *settings) UnmarshalJSON(data []byte) error {
	if strings.HasPrefix(string(data), "[") {
		return nil
	}
	return json.Unmarshal(data, (*map[string]any)(s))
}

type queue struct {
	name
	Type       string
	Durable    bool
	Exclusive  bool
	AutoDelete bool `json:"auto_delete"`
	Messages   int64
	Bytes      int64 `json:"message_bytes"`
	Consumers  int
	Arguments  settings
	Policy     settings `json:"effective_policy_definition"`
}

func (q *queue) isStream() bool { return q.Type == "stream" }

// isPrivate tells a queue that no other connection could declare.
func (q *queue) isPrivate() bool { return q.Exclusive || strings.HasPrefix(q.Name, "amq.") }

func (q *queue) isTemporary() bool { return q.isPrivate() || q.AutoDelete }

func (q *queue) setting(key string) any { return cmp.Or(q.Arguments["x-"+key], q.Policy[key]) }

// exceededBy tells whether the queue would be too long with another's messages too.
func (q *queue) exceededBy(other *queue) bool {
	for key, sum := range map[string]int64{"max-length": q.Messages + other.Messages, "max-length-bytes": q.Bytes + other.Bytes} {
		for _, setting := range []any{q.Arguments["x-"+key], q.Policy[key]} {
			if limit, isSet := setting.(float64); isSet && float64(sum) > limit {
				return !q.isStream()
			}
		}
	}
	return false
}

// readQueues leaves out those that the links have made.
func readQueues(ctx context.Context, read reader, vhosts []string) ([]queue, error) {
	all, err := listIn[queue](ctx, read, "queues", vhosts)
	all = slices.DeleteFunc(all, func(q queue) bool { return strings.HasPrefix(q.Name, links.MigrationPrefix) })
	slices.SortFunc(all, func(a, b queue) int { return a.compare(b.name) })
	return all, err
}

func byName(queues []queue) map[name]*queue {
	index := map[name]*queue{}
	for i := range queues {
		index[queues[i].name] = &queues[i]
	}
	return index
}

// link is how one of the migration's links fares.
type link struct {
	VHost, Queue, Status, Error  string
	Role                         string `json:"migration"`
	Backlog, Forwarded, Received int64
}

func (l link) name() name { return name{l.VHost, l.Queue} }

func (m *Migration) readLinks(ctx context.Context, vhosts []string) ([]link, error) {
	all, err := listIn[link](ctx, m.Warren.Get, "federation-links", vhosts)
	return slices.DeleteFunc(all, func(l link) bool { return l.Role == "" }), err
}

// some names the first few of many things.
func some[T any](things []T) string {
	const most = 5
	var texts []string
	for _, thing := range things[:min(len(things), most)] {
		texts = append(texts, fmt.Sprint(thing))
	}
	if len(things) > most {
		texts = append(texts, fmt.Sprintf("and %d more", len(things)-most))
	}
	return strings.Join(texts, ", ")
}
