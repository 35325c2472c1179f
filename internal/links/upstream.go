package links

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
)

// Upstream is the value of a federation-upstream parameter.
type Upstream struct {
	Pace
	URIs             []URI
	Exchange         string // empty for the name of the downstream exchange
	MaxHops          int64
	ExpiresMillis    int64 // 0 for never
	MessageTTLMillis int64 // negative for none
	QueueType        string
	CleanupMode      string
	TrustUserID      bool

	ForQueues QueueOptions `json:"-"` // no part of an exchange's link
}

func (u *Upstream) keys(vhost string) keys {
	k := u.addKeys(keys{
		"uri":                   uris(&u.URIs, vhost),
		"exchange":              name(&u.Exchange),
		"max-hops":              number(&u.MaxHops, 0, math.MaxInt16),
		"expires":               number(&u.ExpiresMillis, 0, math.MaxInt64),
		"message-ttl":           number(&u.MessageTTLMillis, 0, math.MaxInt64),
		"queue-type":            oneOf(&u.QueueType, "classic", "quorum"),
		"resource-cleanup-mode": oneOf(&u.CleanupMode, "default", "never"),
		"trust-user-id":         boolean(&u.TrustUserID),

		"queue":        name(&u.ForQueues.Name),
		"consumer-tag": name(&u.ForQueues.ConsumerTag),

		// These tune RabbitMQ's links.
		"bind-nowait":      boolean(new(bool)),
		"channel-use-mode": oneOf(new(string), "multiple", "single"),
	})
	setPrefetch := k["prefetch-count"]
	k["prefetch-count"] = func(value amqp.Value) error {
		u.ForQueues.PrefetchCount, _ = value.Int()
		return setPrefetch(value)
	}
	return k
}

// ParseUpstream reads a parameter of the vhost.
func ParseUpstream(value json.RawMessage, vhost string) (Upstream, error) {
	u := Upstream{Pace: defaultPace, MaxHops: 1, MessageTTLMillis: -1, QueueType: "classic", ForQueues: QueueOptions{PrefetchCount: defaultQueuePrefetch}}
	var values jsontable.Table
	if err := values.UnmarshalJSON(value); err != nil {
		return u, errors.New("the value must be an object with a uri")
	}
	if _, found := amqp.Table(values).Get("uri"); !found {
		return u, errors.New("uri is missing")
	}
	err := u.keys(vhost).set(amqp.Table(values))
	return u, err
}

// Member is an entry of a federation-upstream-set parameter.
type Member struct {
	Upstream  string
	overrides amqp.Table
	maker     string // of the set
}

// ParseSet reads a federation-upstream-set parameter.
func ParseSet(value json.RawMessage) ([]Member, error) {
	var entries []jsontable.Table
	if err := json.Unmarshal(value, &entries); err != nil || entries == nil {
		return nil, errors.New("the value must be a list of objects that each name an upstream")
	}
	members := make([]Member, len(entries))
	for i, entry := range entries {
		if err := members[i].parse(amqp.Table(entry)); err != nil {
			return nil, fmt.Errorf("member %d: %w", i+1, err)
		}
	}
	return members, nil
}

func (m *Member) parse(entry amqp.Table) error {
	upstream, _ := entry.Get("upstream")
	if err := name(&m.Upstream)(upstream); err != nil {
		return fmt.Errorf("upstream %w", err)
	}
	if _, found := entry.Get("uri"); found {
		return errors.New("a set cannot override uri")
	}
	m.overrides = entry.Without("upstream")
	return m.override(&Upstream{})
}

// PicksSource tells whether the member names an exchange or a queue in place of the upstream's.
func (m *Member) PicksSource() bool {
	_, exchange := m.overrides.Get("exchange")
	_, queue := m.overrides.Get("queue")
	return exchange || queue
}

func (m *Member) override(u *Upstream) error {
	if len(m.overrides) == 0 {
		return nil
	}
	// Whoever picks another source must be allowed to read it.
	if m.PicksSource() && m.maker != "" {
		u.URIs = madeBy(m.maker, u.URIs)
	}
	return u.keys("").set(m.overrides)
}
