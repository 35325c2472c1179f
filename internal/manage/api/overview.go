package api

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/manage/api/listing"
	"github.com/warren-broker/warren/internal/manage/rates"
)

var overviewRoutes = []route{
	{"GET", "overview", management, (*request).overview},
}

// Listener is a port of the answering node.
type Listener struct {
	Node      string `json:"node"`
	Protocol  string `json:"protocol"` // amqp, amqp/ssl, http, https or http/prometheus
	IPAddress string `json:"ip_address"`
	Port      int    `json:"port"`
}

var exchangeTypes = []map[string]any{
	{"name": "direct", "enabled": true, "description": "Routes by an equal key"},
	{"name": "fanout", "enabled": true, "description": "Routes along every binding"},
	{"name": "headers", "enabled": true, "description": "Routes by headers"},
	{"name": "topic", "enabled": true, "description": "Routes by a pattern of words"},
	{"name": "x-consistent-hash", "enabled": true, "description": "Routes along one binding, chosen by a hash"},
	{"name": "x-delayed-message", "enabled": true, "description": "Holds a message for its x-delay, then routes as x-delayed-type"},
	{"name": "x-local-random", "enabled": true, "description": "Routes along one binding, chosen at random"},
	{"name": "x-message-deduplication", "enabled": true, "description": "Drops repeats, and routes the rest along every binding"},
}

// overview is the whole cluster for a monitor, and for others the vhosts that they may enter.
type overview struct {
	cluster command.ClusterInfo
	traffic rates.Reading
	history []rates.Point // empty unless the overview is of the whole cluster
}

func (r *request) overview() error {
	o := overview{cluster: paged.Read(r.Broker, command.View.Cluster)}
	var ownDrops command.Drops
	for vhost := range r.vhostsUnless(monitoring) {
		for reason, count := range vhost.Drops {
			ownDrops[reason] += count
		}
		reading := r.Rates.VHost(&vhost)
		for i := range reading.Totals {
			o.traffic.Totals[i] += reading.Totals[i]
			o.traffic.Rates[i] += reading.Rates[i]
		}
	}
	listeners := []Listener{}
	if r.has(monitoring) {
		listeners = append(listeners, r.Listeners...)
		o.history = r.Rates.History(time.Hour)
		// Counters must not fall when a vhost is deleted.
		whole := rates.ClusterTotals(&o.cluster)
		copy(o.traffic.Totals[:rates.Ready], whole[:])
	} else {
		r.countOwn(&o.cluster)
		o.cluster.Drops = ownDrops
	}
	lengths, lengthsErr := o.statistics(r, "lengths", depthStatistics)
	traffic, trafficErr := o.statistics(r, "msg_rates", slices.Concat(publishStatistics, deliveryStatistics))
	if err := cmp.Or(lengthsErr, trafficErr); err != nil {
		return err
	}
	set, drops := fixed[overview], dropFields(func(o *overview) *command.Drops { return &o.cluster.Drops })
	return sendObject(r, slices.Concat(listing.Fields[overview]{
		set("product_name", "Warren"), set("product_version", r.Version),
		set("rabbitmq_version", amqp.RabbitMQVersion), set("management_version", amqp.RabbitMQVersion),
		set("erlang_version", "0"), set("erlang_full_version", "none"), set("statistics_db_event_queue", 0), set("rates_mode", "basic"),
		set("disable_stats", false), set("enable_queue_totals", false), set("is_op_policy_updating_enabled", true),
		set("default_queue_type", command.Classic.String()), set("node_tags", struct{}{}), set("cluster_tags", paged.Read(r.Broker, clusterTags)),
		set("cluster_name", o.cluster.Name), set("node", r.NodeName), set("listeners", listeners), set("contexts", none),
		set("exchange_types", exchangeTypes), set("alarms", alarmsOf(paged.Read(r.Broker, command.View.Alarms))),
		set("object_totals.connections", o.cluster.Connections), set("object_totals.channels", o.cluster.Channels),
		set("object_totals.consumers", o.cluster.Consumers), set("object_totals.queues", o.cluster.Queues),
		set("object_totals.exchanges", o.cluster.Exchanges), set("queue_totals.messages_dlx", o.traffic.Totals[rates.DeadLetters]),
	}, lengths.Under("queue_totals"), traffic, drops, o.churn()), o)
}

// clusterTags is the global parameter of that name, as an object.
func clusterTags(v command.View) json.RawMessage {
	for _, p := range v.GlobalParameters() {
		if p.Name == "cluster_tags" {
			return jsontable.PairsAsObject(p.Value)
		}
	}
	return json.RawMessage("{}")
}

// countOwn replaces the cluster's counts with those of what the caller can list.
func (r *request) countOwn(c *command.ClusterInfo) {
	*c = command.ClusterInfo{Name: c.Name}
	for vhost := range r.vhosts() {
		for queue := range paged.Queues(r.Broker, vhost) {
			c.Queues++
			c.Consumers += queue.Consumers
		}
		for range paged.Exchanges(r.Broker, vhost) {
			c.Exchanges++
		}
	}
	for connection := range r.connections() {
		c.Connections++
		c.Channels += connection.Channels
	}
}

// statistics adds samples if the query has PREFIX_age, one every PREFIX_incr seconds.
func (o *overview) statistics(r *request, prefix string, statistics []statistic) (fields listing.Fields[overview], err error) {
	age, ageErr := r.number(prefix+"_age", 0, 0, math.MaxInt32)
	step, stepErr := r.number(prefix+"_incr", 0, 0, math.MaxInt32)
	for _, s := range statistics {
		fields = append(fields,
			fixed[overview](s.name, sum(s, o.traffic.Totals[:])),
			fixed[overview](s.name+"_details.rate", rounded(sum(s, o.traffic.Rates[:]))),
		)
		if age > 0 {
			fields = append(fields, field(s.name+"_details.samples", func(o *overview) any {
				return o.samples(s, time.Duration(age)*time.Second, time.Duration(step)*time.Second)
			}))
		}
	}
	return fields, cmp.Or(ageErr, stepErr)
}

func (o *overview) samples(s statistic, age, step time.Duration) []sample {
	now := time.Now()
	if len(o.history) == 0 {
		return []sample{{sum(s, o.traffic.Totals[:]), now.UnixMilli()}}
	}
	samples := []sample{}
	for i := len(o.history) - 1; i >= 0 && now.Sub(o.history[i].At) <= age; i -= max(int(step/rates.Interval), 1) {
		samples = append(samples, sample{sum(s, o.history[i].Totals[:]), o.history[i].At.UnixMilli()})
	}
	return samples
}

func churnCounts(c command.Churn) [7]uint64 {
	return [...]uint64{c.ConnectionsOpened, c.ConnectionsClosed, c.ChannelsOpened, c.ChannelsClosed, c.QueuesDeclared, c.QueuesCreated, c.QueuesDeleted}
}

func (o *overview) churn() (fields listing.Fields[overview]) {
	now := churnCounts(o.cluster.Churn)
	before, span := now, rates.Interval
	if len(o.history) > 0 {
		point := o.history[max(len(o.history)-2, 0)]
		before, span = churnCounts(point.Churn), max(time.Since(point.At), span)
	}
	for i, name := range []string{"connection_created", "connection_closed", "channel_created", "channel_closed", "queue_declared", "queue_created", "queue_deleted"} {
		rate := float64(now[i]-min(before[i], now[i])) / span.Seconds()
		fields = append(fields, fixed[overview](name, now[i]), fixed[overview](name+"_details.rate", rounded(rate)))
	}
	return fields.Under("churn_rates")
}
