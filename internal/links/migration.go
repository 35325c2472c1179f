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
	MaxLength     int64 // of a queue that is sent back whole; math.MaxInt64 for none
}

// Migration is the value of the parameter.
type Migration struct {
	Phase string
	URIs  []URI
}

// ParseMigration reads the parameter of a vhost.
func ParseMigration(value json.RawMessage, vhost string) (m Migration, err error) {
	var values jsontable.Table
	if values.UnmarshalJSON(value) != nil {
		return m, errors.New("the value must be an object with a phase and a uri")
	}
	err = keys{
		"phase": oneOf(&m.Phase, Linked, Finishing, Undoing, Finished), "uri": uris(&m.URIs, vhost), "from": name(new(string)),
	}.set(amqp.Table(values))
	if err != nil {
		return m, err
	}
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
			l.Move.MaxLength = leastSetting(q, "max-length")
		}
		if expires := leastSetting(q, "expires"); expires != math.MaxInt64 && role == Fetch {
			l.Move.ExpiresMillis = expires
		}
		links = append(links, Link{VHost: q.VHost, Key: fmt.Sprintf("migration %s %q", role, q.Name), Queue: l})
	}
	return links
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
