package links

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

// A migration is one parameter of a vhost. Its links follow from that and from the
// vhost's queues, so it needs no policy, which would displace the users' own.
const (
	MigrationComponent = "migration"
	MigrationName      = "rabbitmq"

	// MigrationPrefix starts the names of the exchanges and queues that its links make at RabbitMQ.
	MigrationPrefix = "warren.migration."

	// MigrationConnection is the name of their connections there.
	MigrationConnection = "Migration to Warren"

	// MaxMigratedQueues keeps a vhost within its limit of links, of which a queue has two.
	MaxMigratedQueues = 4500
)

// The phases of a migration.
const (
	Linked    = "linked"    // messages go to the broker where their queue has idle consumers
	Finishing = "finishing" // all come here
	Undoing   = "undoing"   // all go back
	Finished  = "finished"  // there are no links
)

// The roles of a migration's links.
const (
	Fetch  = "fetch"  // from a queue at RabbitMQ to its namesake
	Return = "return" // the other way
	Mirror = "mirror" // to a subscriber's temporary queue, from the exchanges at RabbitMQ
)

// Move is what a migration wants of a link.
type Move struct {
	Phase, Role   string
	Stream        bool
	ExpiresMillis int64 // after which the queue here would be deleted as unused, or 0
	Bound         Bound // of a queue that is sent back whole
}

// Unbounded, or more, stands for no limit. Any reader of JSON keeps it exact.
const Unbounded = 1 << 53

// Bound is what RabbitMQ's management plugin says of a queue with a length limit. Its counts lag.
type Bound struct {
	MaxLength int64 `json:"max-length"`
	MaxBytes  int64 `json:"max-length-bytes"`
	Messages  int64 `json:"messages"`
	Bytes     int64 `json:"bytes"` // of those messages
}

// Room is how many messages may go to the queue, which has so many ready, from one of that depth.
// RabbitMQ would confirm one more, and drop the oldest.
func (b Bound) Room(ready int64, here command.Depth) (int64, error) {
	if ready >= b.MaxLength {
		return 0, errors.New("the queue is full at RabbitMQ")
	}
	room := b.MaxLength - ready
	if b.MaxBytes >= Unbounded {
		return room, nil
	}
	if ready > b.Messages {
		return 0, errors.New("the queue has a limit in bytes at RabbitMQ, which has yet to report the size of its latest messages")
	}
	bytes := here.Bytes()
	if ready > 0 {
		bytes += b.Bytes
	}
	if bytes > b.MaxBytes {
		return 0, fmt.Errorf("the messages at both brokers have %d bytes, and the length limit at RabbitMQ is %d", bytes, b.MaxBytes)
	}
	return min(room, here.Messages()), nil // what comes later has not been weighed
}

// Migration is the value of the parameter.
type Migration struct {
	Phase  string
	URIs   []URI
	Bounds map[string]Bound // by queue
}

// ParseMigration reads the parameter of a vhost.
func ParseMigration(value json.RawMessage, vhost string) (m Migration, err error) {
	var values jsontable.Table
	if values.UnmarshalJSON(value) != nil {
		return m, errors.New("the value must be an object with a phase and a uri")
	}
	err = keys{
		"phase": oneOf(&m.Phase, Linked, Finishing, Undoing, Finished), "uri": uris(&m.URIs, vhost), "from": name(new(string)),
		"bounds": table(new(amqp.Table)),
	}.set(amqp.Table(values))
	if err != nil {
		return m, err
	}
	var measured struct{ Bounds map[string]Bound }
	if json.Unmarshal(value, &measured) != nil {
		return m, errors.New("bounds must have an object of whole numbers for each queue")
	}
	m.Bounds = measured.Bounds
	for _, uri := range m.URIs {
		if uri.Local() {
			return m, errors.New("uri must name RabbitMQ's host")
		}
	}
	if m.Phase == "" || m.Phase != Finished && len(m.URIs) == 0 {
		return m, errors.New("phase or uri is missing")
	}
	return m, nil
}

func (m Migration) links(state command.Querier, q *command.QueueInfo) (links []Link) {
	for _, role := range m.roles(state, q) {
		l := &QueueLink{
			Pace: defaultPace, URIs: m.URIs, Upstream: MigrationComponent, Remote: q.Name, Local: q.Queue, TrustUserID: true,
			Move: Move{Phase: m.Phase, Role: role, Stream: q.Type == command.Stream},
		}
		if m.Phase == Linked && role != Mirror && !l.Move.Stream {
			l.PrefetchCount = safePrefetch(q)
		}
		if m.Phase == Undoing {
			l.Move.Bound = m.boundOf(q)
		}
		if expires := leastSetting(q, "expires"); expires != math.MaxInt64 && role == Fetch {
			l.Move.ExpiresMillis = expires
		}
		links = append(links, Link{VHost: q.VHost, Key: fmt.Sprintf("migration %s %q", role, q.Name), Queue: l})
	}
	return links
}

// boundOf takes a queue that RabbitMQ has not reported on to have the limits that it has here.
func (m Migration) boundOf(q *command.QueueInfo) Bound {
	if bound, measured := m.Bounds[q.Name]; measured {
		return bound
	}
	return Bound{MaxLength: leastSetting(q, "max-length"), MaxBytes: leastSetting(q, "max-length-bytes")}
}

// roles gives no link a queue that deletes itself while clients use it: the link would count as a consumer.
func (m Migration) roles(state command.Querier, q *command.QueueInfo) (roles []string) {
	private := q.Owner != command.ConnectionRef{} || isServerNamed(q)
	temporary := private || q.AutoDelete
	if temporary && (m.Phase == Linked || m.Phase == Finishing) && hasBindings(state, q) {
		roles = append(roles, Mirror)
	}
	switch {
	case private:
	case m.Phase == Finishing, m.Phase == Linked && q.Type == command.Stream:
		roles = append(roles, Fetch)
	case m.Phase == Undoing:
		roles = append(roles, Return)
	case m.Phase == Linked && !temporary:
		roles = append(roles, Fetch, Return)
	}
	return roles
}

func hasBindings(state command.Querier, q *command.QueueInfo) bool {
	for range paged.BindingsTo(state, q.VHost, q.Name, false) {
		return true
	}
	return false
}

// safePrefetch keeps the messages in flight within the queue's length limit, which RabbitMQ would drop over.
func safePrefetch(q *command.QueueInfo) int64 {
	const largeMessageBytes = 128 << 10
	most := min(leastSetting(q, "max-length"), leastSetting(q, "max-length-bytes")/largeMessageBytes)
	return max(min(most/2, defaultQueuePrefetch), 1)
}

// leastSetting gives math.MaxInt64 if neither an argument nor a policy has the key.
func leastSetting(q *command.QueueInfo, key string) int64 {
	least := int64(math.MaxInt64)
	lower := func(table amqp.Table, name string) {
		value, _ := table.Get(name)
		if n, ok := value.Int(); ok {
			least = min(least, n)
		}
	}
	lower(q.Arguments, "x-"+key)
	for _, policy := range []*command.Policy{q.Policy, q.OperatorPolicy} {
		if policy != nil {
			lower(policy.Definition, key)
		}
	}
	return least
}
