package fsm

import (
	"math"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

func (w view) ForecastPolicy(c command.Policy, from string, most int) (forecasts []command.Forecast, next string, err *amqp.Error) {
	v := w.vhost(c.VHost)
	old := v.policies.get(policyKey(c.Name, c.Operator))
	var added *policy
	if len(c.Definition) > 0 {
		added, err = compilePolicy(c)
		if err != nil {
			return nil, "", err
		}
		added.FollowsTypes = w.m.followsTypes(added, old)
	}
	for q := range v.queues.from(from) {
		if most <= 0 {
			return forecasts, q.Name, nil
		}
		most--
		ordinary, operator := q.policy, q.operatorPolicy
		changed := &ordinary
		if c.Operator {
			changed = &operator
		}
		before, isCovered := *changed, added != nil && added.coversQueue(q)
		if !isCovered && (old == nil || before != old) {
			continue
		}
		*changed = v.bestPolicy(q.Name, false, func(p *policy) bool { return p != old && p.Operator == c.Operator && p.coversQueue(q) })
		if isCovered && added.outranks(*changed) {
			*changed = added
		}
		if *changed != before {
			forecast := w.m.forecast(q, q.sources(q.Arguments, ordinary, operator))
			forecast.Before, forecast.After = before.name(), (*changed).name()
			forecasts = append(forecasts, forecast)
		}
	}
	return forecasts, "", nil
}

func (p *policy) name() string {
	if p == nil {
		return ""
	}
	return p.Name
}

func (w view) ForecastArguments(vhost string, change command.SetArguments) (command.Forecast, *amqp.Error) {
	q := w.vhost(vhost).queue(change.Queue)
	if q == nil {
		return command.Forecast{}, amqp.ChannelError(amqp.NotFound, "no queue '%s' in vhost '%s'", change.Queue, vhost)
	}
	arguments, err := q.changedArguments(change)
	if err != nil {
		return command.Forecast{}, err
	}
	forecast := w.m.forecast(q, q.sources(arguments, q.policy, q.operatorPolicy))
	forecast.Before, forecast.After = q.policy.name(), q.policy.name()
	return forecast, nil
}

// forecast finds no excess by a time to live, which a message gets when it enters.
func (m *Machine) forecast(q *queueState, from queue.Sources) command.Forecast {
	settings, features := from.Settings(), from.FeatureSettings()
	f := command.Forecast{Queue: q.Name, Messages: int64(q.held()), Excess: func() (int64, error) { return 0, nil }}
	if len(q.consumers) == 0 && settings.Expires != queue.Unlimited && settings.Expires != q.settings.Expires {
		f.ExpiresAfter = settings.Expires
	}
	switch {
	case q.isStream():
		f.Excess = m.streamExcess(q.features.stream.Freeze(), settings.LengthLimit, features.MaxAge)
	case settings.Overflow != queue.DropHead:
		f.Refuses = settings.Exceeded(q.ready.Len()+1, q.ready.Bytes()) || features.OperatorLimit.Exceeded(q.waiting())
	case settings.Exceeded(q.ready.Len(), q.ready.Bytes()) || features.OperatorLimit.Exceeded(q.waiting()):
		f.Excess, f.DeadLetters = q.excess(settings.LengthLimit, features.OperatorLimit), q.hasDeadLetterExchange(&settings)
		if settings.HasDeadLetterExchange && !settings.AtMostOnce {
			f.DeadLetters = true // they would wait for it
		}
	}
	f.Discards = q.discards(&settings)
	return f
}

func (q *queueState) hasDeadLetterExchange(s *queue.Settings) bool {
	return s.HasDeadLetterExchange && q.vhost.exchanges.get(s.DeadLetterExchange) != nil
}

// discards counts the waiting dead letters that new settings would drop. It
// expects another exchange or key to take them, if that exchange exists.
func (q *queueState) discards(s *queue.Settings) int64 {
	old := &q.settings
	isRerouted := !old.HasDeadLetterExchange || s.DeadLetterExchange != old.DeadLetterExchange ||
		s.HasDeadLetterKey != old.HasDeadLetterKey || s.DeadLetterKey != old.DeadLetterKey
	if !s.AtMostOnce || !q.isBlocked() || isRerouted && q.hasDeadLetterExchange(s) {
		return 0
	}
	waiting, _ := q.deadLetters()
	return int64(waiting)
}

func (w view) PoliciesOfNewQueue(vhost, name string, kind command.QueueType) (ordinary, operator amqp.Table) {
	v := w.m.vhosts.get(vhost)
	if v == nil {
		return nil, nil
	}
	q := &queueState{vhost: v}
	q.Name, q.Type, q.ID = name, kind, math.MaxUint64 // newer than any upgrade
	best := func(isOperator bool) *policy {
		return v.bestPolicy(name, false, func(p *policy) bool { return p.Operator == isOperator && p.coversQueue(q) })
	}
	from := q.sources(nil, best(false), best(true))
	return from.Policy, from.OperatorPolicy
}

// excess takes messages in the order that trim does.
func (q *queueState) excess(limit queue.LengthLimit, operatorLimit *queue.LengthLimit) func() (int64, error) {
	ready := q.ready.Freeze()
	var retrying queue.Schedule
	if q.features != nil {
		retrying = q.features.retrying.Freeze()
	}
	return func() (excess int64, err error) {
		defer catchUnreadablePage(func(cause error) { err = cause })
		messages, bytes := ready.Len(), ready.Bytes()
		take := func(item *queue.Item) {
			excess++
			messages--
			bytes -= int64(item.Message.BodyBytes)
		}
		for item := range ready.From(0) {
			if !limit.Exceeded(messages, bytes) {
				break
			}
			take(item)
		}
		messages, bytes = messages+retrying.Len(), bytes+retrying.Bytes()
		for item := range retrying.All() {
			if operatorLimit.Exceeded(messages, bytes) {
				take(item)
			}
		}
		return excess, nil
	}
}

func (m *Machine) streamExcess(s *queue.Stream, limit queue.LengthLimit, maxAge command.Millis) func() (int64, error) {
	now, bodies := m.state.Now, m.bodies
	return func() (excess int64, err error) {
		var cursor queue.Cursor
		messages, bytes := s.Len(), s.Bytes()
		for offset := s.First(); offset < s.Next(); offset++ {
			r, err := s.Record(offset, &cursor, bodies)
			if err != nil || !limit.Exceeded(messages, bytes) && (maxAge == 0 || now <= r.At+maxAge) {
				return excess, err
			}
			excess++
			messages--
			bytes -= int64(r.Message.BodyBytes)
		}
		return excess, nil
	}
}
