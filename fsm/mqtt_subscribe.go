package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/mqtt"
)

const (
	maxSubscriptions    = 10_000 // of a session
	workPerSubscription = 32

	// maxFilterLevels is as many as a binding key can have. Each takes a node of the index, for one byte of the filter.
	maxFilterLevels = 256

	// The arguments of a subscription's binding. The second is RabbitMQ's.
	filterArgument  = "x-mqtt-filter"
	optionsArgument = "x-mqtt-subscription-opts"
)

// mqttOptions are what a client has asked for with a filter.
type mqttOptions struct {
	Options mqtt.Options
	ID      uint32 `cbor:",omitzero"`
}

// mqttShare is a session's place in a shared subscription.
type mqttShare struct {
	mqttOptions
	Queue  uint64
	Filter string // with $share and the group
}

func bindingKey(filter string) string { return string(mqtt.ShortKey(mqtt.AppendKey(nil, filter))) }

func subscriptionBinding(queueName, filter string, o mqttOptions) *binding {
	options := amqp.Table{}.Append("qos", amqp.Int32(int32(o.Options.QoS())))
	if o.Options.Has(mqtt.NoLocal) {
		options = options.Append("no-local", amqp.Bool(true))
	}
	if o.Options.Has(mqtt.RetainAsPublished) {
		options = options.Append("retain-as-published", amqp.Bool(true))
	}
	if o.ID != 0 {
		options = options.Append("id", amqp.Int32(int32(o.ID)))
	}
	arguments := amqp.Table{}.Append(filterArgument, amqp.String(filter)).Append(optionsArgument, amqp.Nested(options))
	return newBinding(command.BindingInfo{Binding: command.Binding{
		Source: mqtt.Exchange, Destination: queueName, RoutingKey: bindingKey(filter), Arguments: arguments,
	}})
}

// subscribedFilter returns "" for a binding that is no subscription. Any client can set
// arguments, and topic permissions check only the key, so the two must agree.
func subscribedFilter(key string, arguments amqp.Table) string {
	value, _ := arguments.Get(filterArgument)
	filter, _ := value.Text()
	if !mqtt.ValidFilter(filter) || isTooDeep(filter) || bindingKey(filter) != key {
		return ""
	}
	return filter
}

func isTooDeep(filter string) bool { return strings.Count(filter, "/") >= maxFilterLevels }

func optionsOf(arguments amqp.Table, defaultQoS uint8) mqttOptions {
	value, _ := arguments.Get(optionsArgument)
	table, _ := value.Table()
	o := mqttOptions{Options: mqtt.Options(defaultQoS)}
	for name, value := range table.All() {
		number, isNumber := value.Int()
		isSet, _ := value.Bool()
		switch name := string(name); {
		case name == "qos" && isNumber && number >= 0 && number <= 2:
			o.Options = o.Options&(mqtt.NoLocal|mqtt.RetainAsPublished) | mqtt.Options(number)
		case name == "id" && number > 0 && number <= mqtt.MaxVarint:
			o.ID = uint32(number)
		case name == "no-local" && isSet:
			o.Options |= mqtt.NoLocal
		case name == "retain-as-published" && isSet:
			o.Options |= mqtt.RetainAsPublished
		}
	}
	return o
}

// asSubscription converts one of RabbitMQ's bindings, if a filter can say the same.
func asSubscription(b *binding, defaultQoS uint8) *binding {
	filter := cmp.Or(subscribedFilter(b.RoutingKey, b.Arguments), mqtt.FilterOfKey(b.RoutingKey))
	if !mqtt.ValidFilter(filter) || bindingKey(filter) != b.RoutingKey {
		return b
	}
	return subscriptionBinding(b.Destination, filter, optionsOf(b.Arguments, defaultQoS))
}

// subscriptionsTo finds the bindings by which queues have subscribed to a filter.
func (v *vhost) subscriptionsTo(filter string, queues ...*queueState) (found []*binding) {
	key := bindingKey(filter)
	for _, q := range queues {
		first := &binding{BindingInfo: command.BindingInfo{Binding: command.Binding{Source: mqtt.Exchange, Destination: q.Name, RoutingKey: key}}}
		for b := range v.bindings.sharingDestination(first) {
			if b.Source != mqtt.Exchange || b.RoutingKey != key {
				break
			}
			if subscribedFilter(key, b.Arguments) == filter {
				found = append(found, b)
			}
		}
	}
	return found
}

// unbindNow removes bindings of a queue that stays.
func (m *Machine) unbindNow(v *vhost, doomed []*binding) {
	for _, b := range doomed {
		m.removeBinding(v, b)
	}
}

func (m *Machine) subscribeAll(s *mqttSession, c command.MQTTSubscribe) *command.MQTTReply {
	suback := mqtt.Suback{Type: mqtt.SUBACK, PacketID: c.PacketID}
	for _, wanted := range c.Subscriptions {
		m.charge(workPerSubscription)
		reason := mqtt.Reason(wanted.Options.QoS())
		switch err := m.subscribe(s, wanted.Filter, mqttOptions{wanted.Options, c.SubscriptionID}); {
		case err == nil:
		case err.Code == amqp.AccessRefused:
			reason = mqtt.NotAuthorized
		case err.Code == amqp.PreconditionFailed, err.Code == amqp.ResourceError:
			reason = mqtt.QuotaExceeded
		default:
			reason = mqtt.UnspecifiedError
		}
		suback.Reasons = append(suback.Reasons, reason)
	}
	m.scheduleSession(s)
	return &command.MQTTReply{Suback: suback}
}

func (m *Machine) subscribe(s *mqttSession, text string, o mqttOptions) *amqp.Error {
	group, filter, valid := mqtt.SplitShare(text)
	if !valid || o.Options.QoS() > 2 {
		return amqp.ChannelError(amqp.SyntaxError, "the subscription is not valid")
	}
	if isTooDeep(filter) {
		return tooMany("levels in a topic filter", maxFilterLevels)
	}
	conn, x := s.owner.connection, s.vhost.exchanges.get(mqtt.Exchange)
	if err := conn.allow(read, "exchange", x.Name); err != nil {
		return err
	}
	if err := conn.allowKey(conn.allowedKeys(read, x), read, x.Name, mqtt.AppendKey(nil, filter)); err != nil {
		return err
	}
	if group != "" {
		return m.joinShare(s, text, filter, o)
	}
	replaced := s.vhost.subscriptionsTo(filter, s.ownQueues()...)
	if len(replaced) == 0 {
		if err := m.admitSubscription(s); err != nil {
			return err
		}
	}
	qos := o.Options.QoS()
	q, err := m.useMQTTQueue(s, sessionQueueName(s.ClientID, qos), mqttQueue{ClientID: s.ClientID, Reliable: int(min(qos, 1))})
	if err == nil {
		err = m.consumeMQTT(s, q)
	}
	if err != nil {
		return err
	}
	m.unbindNow(s.vhost, s.vhost.subscriptionsTo(filter, s.ownQueues()...)) // the queue may have brought one
	m.addBinding(subscriptionBinding(q.Name, filter, o), x, &q.destination)
	if !o.Options.Has(mqtt.RetainedNever) && (len(replaced) == 0 || !o.Options.Has(mqtt.RetainedIfNew)) {
		s.startReplay(filter, o)
	}
	return nil
}

func (m *Machine) admitSubscription(s *mqttSession) *amqp.Error {
	if s.subscriptions+len(s.Shares) >= maxSubscriptions {
		return tooMany("subscriptions of a session", maxSubscriptions)
	}
	if limit := s.owner.limits().Bindings; m.totals.bindings >= limit {
		return tooMany("bindings in the cluster", limit)
	}
	return m.checkMemory("subscription")
}

func (m *Machine) unsubscribeAll(s *mqttSession, c command.MQTTUnsubscribe) *command.MQTTReply {
	suback := mqtt.Suback{Type: mqtt.UNSUBACK, PacketID: c.PacketID}
	for _, filter := range c.Filters {
		m.charge(workPerSubscription)
		reason := mqtt.NoSubscriptionExisted
		if m.unsubscribe(s, filter) {
			reason = mqtt.Success
		}
		suback.Reasons = append(suback.Reasons, reason)
	}
	return &command.MQTTReply{Suback: suback}
}

func (m *Machine) unsubscribe(s *mqttSession, filter string) (existed bool) {
	if strings.HasPrefix(filter, mqtt.SharePrefix) {
		q := s.vhost.queue(sharedQueueName(filter))
		if q == nil {
			return false
		}
		i, isMember := s.findShare(q.ID)
		if isMember {
			m.leaveShare(s, i)
		}
		return isMember
	}
	s.stopReplay(filter)
	bindings := s.vhost.subscriptionsTo(filter, s.ownQueues()...)
	m.unbindNow(s.vhost, bindings)
	return len(bindings) > 0
}

func (s *mqttSession) findShare(queueID uint64) (int, bool) {
	return slices.BinarySearchFunc(s.Shares, queueID, func(share mqttShare, id uint64) int { return cmp.Compare(share.Queue, id) })
}

func (s *mqttSession) sharedQueues() (queues []*queueState) {
	for _, share := range s.Shares {
		if q := s.vhost.queuesByID[share.Queue]; q != nil {
			queues = append(queues, q)
		}
	}
	return queues
}

// joinShare makes the session one of the consumers of a shared subscription's queue.
func (m *Machine) joinShare(s *mqttSession, text, filter string, o mqttOptions) *amqp.Error {
	name := sharedQueueName(text)
	if s.owner.consumers[name] == nil {
		if err := m.admitSubscription(s); err != nil {
			return err
		}
	}
	q, err := m.useMQTTQueue(s, name, mqttQueue{})
	if err != nil {
		return err
	}
	if err := m.consumeMQTT(s, q); err != nil {
		if q.MQTT.Members == 0 {
			m.removeQueue(q)
		}
		return err
	}
	role, share := *q.MQTT, mqttShare{mqttOptions: o, Queue: q.ID, Filter: text}
	i, isMember := s.findShare(q.ID)
	if isMember {
		role.count(s.Shares[i], -1)
		s.Shares[i] = share
	} else {
		s.Shares = slices.Insert(s.Shares, i, share)
	}
	role.count(share, 1)
	m.setRole(q, role)
	if len(s.vhost.subscriptionsTo(filter, q)) == 0 {
		// Each member's own options apply at delivery.
		b := subscriptionBinding(q.Name, filter, mqttOptions{Options: 2 | mqtt.RetainAsPublished})
		m.addBinding(b, s.vhost.exchanges.get(mqtt.Exchange), &q.destination)
	}
	return nil
}

func (r *mqttQueue) count(member mqttShare, sign int) {
	r.Members += sign
	if member.Options.QoS() > 0 {
		r.Reliable += sign
	}
}

// leaveShare deletes the queue with its last member.
func (m *Machine) leaveShare(s *mqttSession, i int) {
	share := s.Shares[i]
	s.Shares = slices.Delete(s.Shares, i, i+1)
	q := s.vhost.queuesByID[share.Queue]
	if q == nil {
		return
	}
	if s.owner != nil && s.owner.consumers[q.Name] != nil {
		m.cancel(s.owner.consumers[q.Name])
	}
	role := *q.MQTT
	role.count(share, -1)
	if role.Members == 0 {
		m.removeTemporary(q)
	} else {
		m.setRole(q, role)
	}
}
