package fsm

import (
	"iter"
	"slices"

	"github.com/warren-broker/warren/internal/command"
)

// View reads the state, until the next Apply.
func (m *Machine) View() command.View { return view{m} }

type view struct{ m *Machine }

// vhost stands an empty one in for one that is missing.
func (w view) vhost(name string) *vhost {
	if v := w.m.vhosts.get(name); v != nil {
		return v
	}
	return &vhost{bindings: newBindings()}
}

// describeIf describes an object that may be missing.
func describeIf[T, Info any](object *T, describe func(*T) Info) (info Info, found bool) {
	if object == nil {
		return info, false
	}
	return describe(object), true
}

func (w view) Cluster() command.ClusterInfo {
	s, totals := &w.m.state, w.m.totals
	return command.ClusterInfo{
		ID: s.ClusterID, Name: w.m.clusterName(), MachineVersion: s.MachineVersion, Size: s.Size, Index: s.Index, Wall: s.Wall,
		Connections: totals.connections, Channels: totals.channels, Consumers: totals.consumers,
		Queues: totals.queues, Exchanges: totals.exchanges, Bindings: totals.bindings,
		Churn: s.Churn, Traffic: s.Traffic, Drops: s.Drops, Deaths: s.Deaths, Extensions: w.m.extensions(),
	}
}

func (w view) Epochs() []command.EpochInfo {
	return listOf(&w.m.epochs, func(e *epoch) command.EpochInfo { return e.EpochInfo })
}

func (w view) Alarms() (alarms []command.Alarm) {
	for e := range w.m.epochs.all() {
		if e.DiskAlarm {
			alarms = append(alarms, command.Alarm{NodeName: e.NodeName, Resource: command.Disk})
		}
		if e.MemoryAlarm {
			alarms = append(alarms, command.Alarm{NodeName: e.NodeName, Resource: command.Memory})
		}
	}
	return alarms
}

func (w view) Activity(node command.NodeID) command.Activity {
	e := w.m.epochs.get(string(node))
	if e == nil {
		return command.Activity{}
	}
	return command.Activity{
		Connections: e.totals.connections, Channels: e.totals.channels, Consumers: e.totals.consumers,
		OtherConsumers: e.otherConsumers, ClientCounts: e.Counts,
	}
}

func (u *user) info() command.UserInfo { return command.UserInfo{User: u.User, Quotas: u.Quotas} }

func (w view) User(name string) (command.UserInfo, bool) {
	return describeIf(w.m.users.get(name), (*user).info)
}

func (w view) Users() []command.UserInfo { return listOf(&w.m.users, (*user).info) }

func (v *vhost) info() command.VHostInfo {
	return command.VHostInfo{
		VHost: v.VHost, Quotas: v.Quotas, Counters: v.Counters, Drops: v.Drops, StoredBytes: v.storedBytes, QuotasReached: v.quotasReached(),
		Objects: command.ObjectCounts{
			Queues: v.listedQueues, Exchanges: v.exchanges.len(), Connections: v.connections, Channels: v.channels, Consumers: v.listedConsumers,
		},
	}
}

// VHost does not find one that is being deleted, and VHosts does not list it:
// an import or an export would take what is left of it for the whole.
func (w view) VHost(name string) (command.VHostInfo, bool) {
	if w.m.deleting.get(name) != nil {
		return command.VHostInfo{}, false
	}
	return describeIf(w.m.vhosts.get(name), (*vhost).info)
}

func (w view) VHosts() []command.VHostInfo {
	isBeingDeleted := func(v command.VHostInfo) bool { return w.m.deleting.get(v.Name) != nil }
	return slices.DeleteFunc(listOf(&w.m.vhosts, (*vhost).info), isBeingDeleted)
}

func (p *permission) info() command.Permission { return p.Permission }

func (w view) Permission(vhost, user string) (command.Permission, bool) {
	return describeIf(w.vhost(vhost).permissions.get(user), (*permission).info)
}

func (w view) Permissions(vhost string) []command.Permission {
	return listOf(&w.vhost(vhost).permissions, (*permission).info)
}

func (w view) TopicPermissions(vhost string) []command.TopicPermission {
	return listOf(&w.vhost(vhost).topicPermissions, func(t *topicPermission) command.TopicPermission { return t.TopicPermission })
}

func (w view) Policies(vhost string) []command.Policy {
	return listOf(&w.vhost(vhost).policies, func(p *policy) command.Policy { return p.Policy })
}

func (w view) Parameters(vhost string) []command.Parameter {
	return listParameters(&w.vhost(vhost).parameters)
}

func (w view) GlobalParameters() []command.Parameter { return listParameters(&w.m.parameters) }

func (q *queueState) depth() command.Depth {
	dead, deadBytes := q.deadLetters()
	return q.withFeatures(command.Depth{
		Ready: int64(q.ready.Len()), ReadyBytes: q.ready.Bytes(), Unacked: int64(q.unacked), UnackedBytes: q.unackedBytes,
		DeadLetters: int64(dead), DeadLetterBytes: deadBytes,
	})
}

func (w view) Depth(vhost, from string, most int) (sum command.Depth, next string) {
	for q := range w.vhost(vhost).queues.from(from) {
		if most <= 0 {
			return sum, q.Name
		}
		most--
		sum.Add(q.depth())
	}
	return sum, ""
}

func (q *queueState) info() command.QueueInfo {
	info := command.QueueInfo{
		Queue: q.Queue, Depth: q.depth(), VHost: q.vhost.Name, ID: q.ID, Type: q.Type, Owner: q.Owner, OfMQTT: q.MQTT != nil,
		Consumers: len(q.consumers), Policy: q.policy.info(), OperatorPolicy: q.operatorPolicy.info(),
		AckTimeout: max(q.settings.AckTimeout, 0), Counters: q.Counters, Extensions: q.extensions(),
		DeliveryLimit: q.settings.DeliveryLimit, ConsumerCapacity: q.consumerCapacity(), Strategy: q.strategy(), DeadLetterWait: q.deadLetterWait(),
		OldestAt: q.oldestPublishedAt(),
	}
	if q.features != nil {
		info.Drops, info.LastDrop = q.features.Drops, q.features.lastDrop
	}
	return info
}

func (w view) Queue(vhost, name string) (command.QueueInfo, bool) {
	return describeIf(w.vhost(vhost).queue(name), (*queueState).info)
}

func (w view) Queues(vhost, from string) iter.Seq[command.QueueInfo] {
	return func(yield func(command.QueueInfo) bool) {
		for q := range w.vhost(vhost).queues.from(from) {
			if !q.Reply && !yield(q.info()) {
				return
			}
		}
	}
}

func (w view) QueueConsumers(vhost, name string) (consumers []command.ConsumerInfo) {
	if q := w.vhost(vhost).queue(name); q != nil {
		since := unackedSince{}
		for _, c := range q.consumers {
			consumers = append(consumers, c.info(since))
		}
	}
	return consumers
}

func (x *exchange) info() command.ExchangeInfo {
	return command.ExchangeInfo{
		Exchange: x.Exchange, VHost: x.vhost.Name, Policy: x.policy.info(), Alternate: x.alternate, HasAlternate: x.hasAlternate,
		PublishIn: x.PublishIn, PublishOut: x.PublishOut, Unroutable: slices.Clip(x.Unroutable), Drops: x.Drops,
		LastDrop: x.lastDrop, Extensions: x.extensions(),
	}
}

func (w view) Exchange(vhost, name string) (command.ExchangeInfo, bool) {
	return describeIf(w.vhost(vhost).exchanges.get(name), (*exchange).info)
}

func (w view) Exchanges(vhost, from string) iter.Seq[command.ExchangeInfo] {
	return func(yield func(command.ExchangeInfo) bool) {
		for x := range w.vhost(vhost).exchanges.from(from) {
			if !yield(x.info()) {
				return
			}
		}
	}
}

func (w view) Bindings(vhost string, from command.BindingInfo) iter.Seq[command.BindingInfo] {
	return func(yield func(command.BindingInfo) bool) {
		w.vhost(vhost).bindings.bySource.AscendGreaterOrEqual(newBinding(from), func(b *binding) bool { return b.isRemoved() || yield(b.BindingInfo) })
	}
}

func (w view) BindingsTo(vhost string, from command.BindingInfo) iter.Seq[command.BindingInfo] {
	return func(yield func(command.BindingInfo) bool) {
		for b := range w.vhost(vhost).bindings.sharingDestination(newBinding(from)) {
			if !yield(b.BindingInfo) {
				return
			}
		}
	}
}

func (w view) Browse(vhost, name string, skip int) iter.Seq[command.QueuedMessage] {
	return func(yield func(command.QueuedMessage) bool) {
		if q := w.vhost(vhost).queue(name); q != nil {
			w.m.browse(q, max(skip, 0))(yield)
		}
	}
}

func (w view) BrowseDeadLetters(vhost, name string, skip int) iter.Seq[command.QueuedMessage] {
	return func(yield func(command.QueuedMessage) bool) {
		if q := w.vhost(vhost).queue(name); q != nil {
			q.browseDeadLetters(max(skip, 0))(yield)
		}
	}
}

func (m *Machine) extensions() command.ClusterExtensions {
	return command.ClusterExtensions{Held: int64(m.totals.held), Retrying: int64(m.totals.retrying), Totals: m.state.Extensions}
}

// browse yields the messages that length counts, after the first skip.
func (m *Machine) browse(q *queueState, skip int) iter.Seq[command.QueuedMessage] {
	if q.isStream() {
		return m.browseStream(q.features.stream, skip)
	}
	return func(yield func(command.QueuedMessage) bool) {
		defer catchUnreadablePage(func(error) {}) // the list ends early, as that of a stream does
		for item := range q.ready.From(skip) {
			if !yield(command.QueuedMessage{Message: item.Message, Number: item.Number, Redelivered: item.Returns > 0}) {
				return
			}
		}
	}
}
