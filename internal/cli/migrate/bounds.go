package migrate

import (
	"context"
	"maps"

	"github.com/warren-broker/warren/internal/links"
)

// limit is the least that an argument or a policy sets.
func (q *queue) limit(key string) int64 {
	least := float64(links.Unbounded)
	for _, setting := range []any{q.Arguments["x-"+key], q.Policy[key]} {
		if limit, isSet := setting.(float64); isSet {
			least = min(least, limit)
		}
	}
	return int64(least)
}

func (q *queue) isBounded() bool {
	return !q.isStream() && min(q.limit("max-length"), q.limit("max-length-bytes")) < links.Unbounded
}

// noteBound keeps for the queue's link what AMQP cannot tell it.
func (m *Migration) noteBound(q *QueueStatus) {
	if q.here == nil || q.there == nil || !q.here.isBounded() && !q.there.isBounded() {
		return
	}
	if m.bounds[q.VHost] == nil {
		m.bounds[q.VHost] = map[string]links.Bound{}
	}
	m.bounds[q.VHost][q.Name] = links.Bound{
		MaxLength: q.there.limit("max-length"), MaxBytes: q.there.limit("max-length-bytes"),
		Messages: q.there.Messages, Bytes: q.there.Bytes,
	}
}

// renewBounds tells only the links that are held up, since news makes a link start again.
func (m *Migration) renewBounds(ctx context.Context, account []*QueueStatus) error {
	for _, q := range account {
		if q.Error != "" {
			m.noteBound(q)
		}
	}
	for vhost, bounds := range m.bounds {
		next := m.states[vhost]
		if maps.Equal(next.Bounds, bounds) {
			continue
		}
		next.Bounds = maps.Clone(bounds)
		if err := m.putState(ctx, vhost, next); err != nil {
			return err
		}
	}
	return nil
}
