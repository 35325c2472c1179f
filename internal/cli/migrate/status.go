package migrate

import (
	"context"
	"maps"
	"slices"

	"github.com/warren-broker/warren/internal/links"
)

// Status is how far a migration has come.
type Status struct {
	Phases  map[string]string `json:"phases"` // by vhost
	Queues  []*QueueStatus    `json:"queues"`
	Clients []Client          `json:"clients"` // at RabbitMQ
}

// QueueStatus accounts for one queue.
type QueueStatus struct {
	name
	AtRabbit  int64    `json:"at_rabbitmq"` // of a stream: those that have yet to be copied
	AtWarren  int64    `json:"at_warren"`
	Fetched   int64    `json:"fetched"`
	Returned  int64    `json:"returned"`
	Consumers []string `json:"consumers_at_rabbitmq"`
	Error     string   `json:"error,omitempty"`

	there, here *queue // nil where it is missing
	links       []link
}

func (q *QueueStatus) isStream() bool {
	return q.here != nil && q.here.isStream() || q.there != nil && q.there.isStream()
}

// Status reads the present one.
func (m *Migration) Status(ctx context.Context) (*Status, error) {
	if err := m.readStates(ctx); err != nil {
		return nil, err
	}
	vhosts, err := m.started()
	if err != nil {
		return nil, err
	}
	s := &Status{Phases: map[string]string{}}
	for _, vhost := range vhosts {
		s.Phases[vhost] = m.states[vhost].Phase
	}
	s.Queues, err = m.account(ctx, vhosts)
	if err != nil {
		return nil, err
	}
	s.Clients, err = readClients(ctx, m.readRabbit, vhosts)
	if err != nil {
		return nil, err
	}
	return s, m.addConsumers(ctx, s, vhosts)
}

func (m *Migration) addConsumers(ctx context.Context, s *Status, vhosts []string) error {
	type consumer struct {
		Queue   name
		Channel settings `json:"channel_details"`
	}
	consumers, err := listIn[consumer](ctx, m.readRabbit, "consumers", vhosts)
	clients, users := map[any]Client{}, map[name][]string{}
	for _, c := range s.Clients {
		clients[c.Name] = c
	}
	for _, c := range consumers {
		if client, found := clients[c.Channel["connection_name"]]; found {
			users[c.Queue] = append(users[c.Queue], client.String())
		}
	}
	for _, q := range s.Queues {
		q.Consumers = append([]string{}, slices.Compact(slices.Sorted(slices.Values(users[q.name])))...)
	}
	return err
}

// account joins what both brokers and the links say of each queue.
func (m *Migration) account(ctx context.Context, vhosts []string) ([]*QueueStatus, error) {
	rows := map[name]*QueueStatus{}
	row := func(n name) *QueueStatus {
		if rows[n] == nil {
			rows[n] = &QueueStatus{name: n, Consumers: []string{}}
		}
		return rows[n]
	}
	there, err := readQueues(ctx, m.readRabbit, vhosts)
	if err != nil {
		return nil, err
	}
	for n, q := range byName(there) {
		row(n).there = q
		if !q.isStream() {
			row(n).AtRabbit = q.Messages
		}
	}
	here, err := readQueues(ctx, m.Warren.Get, vhosts)
	if err != nil {
		return nil, err
	}
	for n, q := range byName(here) {
		row(n).here, row(n).AtWarren = q, q.Messages
	}
	all, err := m.readLinks(ctx, vhosts)
	if err != nil {
		return nil, err
	}
	for _, l := range all {
		row(l.name()).add(l)
	}
	return slices.SortedFunc(maps.Values(rows), func(a, b *QueueStatus) int { return a.compare(b.name) }), nil
}

func (q *QueueStatus) add(l link) {
	q.links = append(q.links, l)
	if l.Error != "" {
		q.Error = l.Error
	}
	switch {
	case l.Role == links.Return:
		q.Returned += l.Forwarded
	case q.isStream():
		q.Fetched, q.AtRabbit = l.Received, l.Backlog
	default:
		q.Fetched += l.Received
	}
}
