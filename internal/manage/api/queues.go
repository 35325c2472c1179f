package api

import (
	"cmp"
	"iter"
	"net/http"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/definitions"
	"github.com/warren-broker/warren/internal/manage/peek"
	settings "github.com/warren-broker/warren/queue"
)

var queueRoutes = []route{
	{"GET", "queues", management, (*request).listQueues},
	{"GET", "queues/detailed", management, (*request).listQueues},
	{"GET", "queues/{vhost}", management, (*request).listQueues},
	{"GET", "queues/{vhost}/{queue}", management, (*request).getQueue},
	{"PUT", "queues/{vhost}/{queue}", management, (*request).putQueue},
	{"DELETE", "queues/{vhost}/{queue}", management, (*request).deleteQueue},
	{"DELETE", "queues/{vhost}/{queue}/contents", management, (*request).purgeQueue},
	{"PUT", "queues/{vhost}/{queue}/arguments", management, (*request).setArguments},
}

// What enters a queue is, to RabbitMQ, published to it.
var queueStatistics = slices.Concat(depthStatistics, []statistic{counted("publish", command.Routed), counted("dead_letter", command.DeadLettered)}, deliveryStatistics)

func (r *request) queueFields() listing.Fields[measured[command.QueueInfo]] {
	type Q = command.QueueInfo
	replicas := r.replicasOnce()
	ifReplicated := func(path string, get func(replicaSet) any) listing.Field[Q] {
		return field(path, func(q *Q) any {
			if q.Type == command.Classic {
				return listing.Absent
			}
			return get(replicas())
		})
	}
	fields := listing.Fields[Q]{
		field("name", func(q *Q) any { return q.Name }),
		field("vhost", func(q *Q) any { return q.VHost }),
		field("type", func(q *Q) any { return q.Type.String() }),
		field("durable", func(q *Q) any { return q.Durable }),
		field("auto_delete", func(q *Q) any { return q.AutoDelete }),
		field("exclusive", func(q *Q) any { return q.Exclusive }),
		field("arguments", func(q *Q) any { return q.Arguments }),
		fixed[Q]("state", "running"),
		field("node", func(*Q) any { return replicas().leader }),
		ifReplicated("leader", func(s replicaSet) any { return s.leader }),
		ifReplicated("members", func(s replicaSet) any { return s.members }),
		ifReplicated("online", func(s replicaSet) any { return s.online }),
		field("consumers", func(q *Q) any { return q.Consumers }),
		field("oldest_message_age", func(q *Q) any { return ageSince(q.OldestAt) }),
		field("consumer_capacity", func(q *Q) any { return q.ConsumerCapacity }),
		field("consumer_utilisation", func(q *Q) any { return q.ConsumerCapacity }),
		field("delivery_limit", deliveryLimit),
		field("policy", func(q *Q) any { return policyName(q.Policy) }),
		field("operator_policy", func(q *Q) any { return policyName(q.OperatorPolicy) }),
		field("effective_policy_definition", func(q *Q) any { return settings.SourcesOf(q).EffectivePolicy() }),
		fixed[Q]("memory", 0),
		field("message_bytes", func(q *Q) any { return q.Bytes() }),
		field("message_bytes_ready", func(q *Q) any { return q.ReadyBytes }),
		field("message_bytes_unacknowledged", func(q *Q) any { return q.UnackedBytes }),
		field("messages_delayed", func(q *Q) any { return q.Retrying }),
		field("retried", func(q *Q) any { return only(q.Extensions.Totals.Retried > 0, q.Extensions.Totals.Retried) }),
		field("first_offset", func(q *Q) any { return only(q.Type == command.Stream, q.Extensions.FirstOffset) }),
		field("next_offset", func(q *Q) any { return only(q.Type == command.Stream, q.Extensions.NextOffset) }),
		field("former_arguments", func(q *Q) any { return only(len(q.Extensions.FormerArguments) > 0, definitions.FormerArguments(q)) }),
		field("redrive", progressOf),
	}
	if r.wantsQueueDetails() {
		fields = append(fields, field("head_message_timestamp", r.headTimestamp))
	}
	window := windowFields(func(q *Q) (*command.WindowInfo, uint64) {
		return &q.Extensions.Window, q.Extensions.Totals.Deduplicated
	})
	drops := dropFields(func(q *Q) *command.Drops { return &q.Drops })
	return append(plain(slices.Concat(fields, window, deadLetterFields, drops)), statisticFields(r, r.Rates.Queue, queueStatistics)...)
}

// deliveryLimit is absent where RabbitMQ's queue of that type has none.
func deliveryLimit(q *command.QueueInfo) any {
	if q.DeliveryLimit < 0 {
		return only(q.Type == command.Quorum, "unlimited")
	}
	return q.DeliveryLimit
}

// wantsQueueDetails keeps what costs a read from the disk out of a plain list.
func (r *request) wantsQueueDetails() bool {
	return r.path["queue"] != "" || r.query.Has("columns") || r.http.URL.Path == "/api/queues/detailed"
}

func (r *request) headTimestamp(q *command.QueueInfo) any {
	seconds, found := peek.HeadTimestamp(r.Broker, q)
	if !found {
		return nil
	}
	return seconds
}

func (r *request) listQueues() error {
	queues := paged.Across(r.vhosts(), func(vhost string) iter.Seq[command.QueueInfo] { return paged.Queues(r.Broker, vhost) })
	return sendCountedList(r, r.queueFields(), mapped(queues, unmeasured), r.countObjects(administrator).Queues)
}

func (r *request) pathQueue() (command.QueueInfo, error) {
	queue, found := paged.Find(r.Broker, func(v command.View) (command.QueueInfo, bool) { return v.Queue(r.vhost, r.path["queue"]) })
	if !found {
		return queue, errNotFound
	}
	return queue, nil
}

func (r *request) getQueue() error {
	queue, err := r.pathQueue()
	if err != nil {
		return err
	}
	consumers := field("consumer_details", func(*measured[command.QueueInfo]) any {
		return consumerFields.All(paged.Read(r.Broker, func(v command.View) []consumer { return v.QueueConsumers(r.vhost, queue.Name) }))
	})
	owner := field("owner_pid_details", func(*measured[command.QueueInfo]) any { return r.ownerOf(&queue) })
	warnings := warningsField[measured[command.QueueInfo]](r.queueWarnings(&queue))
	return sendObject(r, append(slices.Concat(r.queueFields(), r.inflowFields(&queue)), consumers, owner, warnings), unmeasured(queue))
}

func (r *request) ownerOf(queue *command.QueueInfo) any {
	return paged.Read(r.Broker, func(v command.View) any {
		for c := range v.Connections(queue.Owner) {
			return only(queue.Exclusive && c.Ref == queue.Owner, map[string]any{"name": c.Name, "peer_host": c.PeerHost, "peer_port": c.PeerPort})
		}
		return listing.Absent
	})
}

func (r *request) putQueue() error {
	var entry definitions.Queue
	if err := r.decode(&entry); err != nil {
		return err
	}
	entry.Name = r.path["queue"]
	return r.stored(r.run(command.DeclareQueue{Queue: entry.Declared()}))
}

func (r *request) setArguments() error {
	if err := r.mayConfigure("queue", r.path["queue"]); err != nil {
		return err
	}
	var body struct {
		Set    jsontable.Table
		Remove []string
	}
	if err := r.decodeOnly(&body, "set", "remove"); err != nil {
		return err
	}
	if len(body.Set)+len(body.Remove) == 0 {
		return badRequest("set or remove is needed")
	}
	queue, err := r.pathQueue()
	if err != nil {
		return err
	}
	change := command.SetArguments{Queue: queue.Name, Arguments: amqp.Table(body.Set), Remove: body.Remove}
	if err := r.Rules.Change(change, queue.Arguments); err != nil {
		return invalid(err)
	}
	switch dryRun, err := r.isDryRun(); {
	case err != nil:
		return err
	case dryRun:
		return r.forecastArguments(change)
	}
	return r.applied(r.run(change))
}

func (r *request) deleteQueue() error {
	ifUnused, unusedErr := r.flag("if-unused")
	ifEmpty, emptyErr := r.flag("if-empty")
	if err := cmp.Or(unusedErr, emptyErr); err != nil {
		return err
	}
	return r.deleted(r.run(command.DeleteQueue{Name: r.path["queue"], IfUnused: ifUnused, IfEmpty: ifEmpty}))
}

func (r *request) purgeQueue() error {
	wantsReport, err := r.flag("report")
	if err != nil {
		return err
	}
	return r.purge(command.PurgeQueue{Name: r.path["queue"]}, wantsReport)
}

func (r *request) purge(purge command.PurgeQueue, wantsReport bool) error {
	reply, err := r.run(purge)
	switch {
	case isMissing(err):
		return errNotFound
	case err == nil && wantsReport:
		return r.send(http.StatusOK, map[string]any{"purged": reply.Messages})
	default:
		return r.applied(reply, err)
	}
}
