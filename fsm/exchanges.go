package fsm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/routing"
)

const (
	maxUnroutableSamples = 8
	maxSampledHeaders    = 1024 // bytes
)

type exchange struct {
	exchangeRecord
	imageStatus
	destination  destination
	vhost        *vhost
	index        routing.Index[*destination]
	bindings     int // with this exchange as their source
	policy       *policy
	alternate    string
	hasAlternate bool
	deleted      bool
	picksOne     bool // of its bindings for each message
	lastDrop     command.LastDrop
	interceptor  *interceptor // nil unless Intercepts

	bindingRevision uint64 // the machine's, when its bindings last changed
}

type exchangeRecord struct {
	command.Exchange
	PublishIn, PublishOut uint64
	Unroutable            []command.UnroutableSample // only appended to or resliced
	Intercepts            bool                       `cbor:"Gated,omitempty"`
	Drops                 command.Drops              `cbor:",omitzero" since:"2"`
}

func (x *exchange) describe() string { return x.vhost.describe("exchange", x.Name) }

func defaultExchangeRefused() *amqp.Error {
	return amqp.ChannelError(amqp.AccessRefused, "operation not permitted on the default exchange")
}

// CheckExchange tells whether a new exchange would be accepted.
func CheckExchange(x command.Exchange) *amqp.Error {
	if err := checkExchange(x, fmt.Sprintf("exchange '%s'", x.Name)); err != nil {
		return err
	}
	return checkNewName("exchange", x.Name)
}

func checkExchange(x command.Exchange, description string) *amqp.Error {
	if err := checkExchangeType(x, description); err != nil {
		return err
	}
	if value, given := x.Arguments.Get("alternate-exchange"); given && value.Kind != amqp.KindString {
		return invalidArgument("alternate-exchange", description, "expected a string")
	}
	return checkRelay(x, description)
}

func (m *Machine) declareExchange(ch *channel, c command.DeclareExchange) (existed bool, err *amqp.Error) {
	conn, v := ch.connection, ch.connection.vhost
	c.Name = cleanName(c.Name)
	if c.Name == "" {
		return false, defaultExchangeRefused()
	}
	x := v.exchanges.get(c.Name)
	if c.Passive {
		if x == nil {
			return false, v.notFound("exchange", c.Name)
		}
		return true, nil
	}
	if err := conn.allow(configure, "exchange", c.Name); err != nil {
		return false, err
	}
	if routing.KindOf(c.Type, c.Arguments) == routing.LocalRandom && !m.has(randomExchanges) {
		return false, command.NotInForce(uint32(randomExchanges), m.state.MachineVersion)
	}
	if err := checkExchange(c.Exchange, v.describe("exchange", c.Name)); err != nil {
		return false, err
	}
	if x != nil {
		return true, x.checkEquivalent(c.Exchange)
	}
	if err := checkNewName("exchange", c.Name); err != nil {
		return false, err
	}
	if err := conn.allowForwarding("exchange", c.Name, c.Arguments, "alternate-exchange"); err != nil {
		return false, err
	}
	if err := m.checkMemory("exchange"); err != nil {
		return false, err
	}
	if limit := ch.limits().Exchanges; m.totals.exchanges >= limit {
		return false, amqp.ChannelError(amqp.PreconditionFailed,
			"cannot declare exchange '%s': exchange limit in cluster (%d) is reached", c.Name, limit)
	}
	m.addExchange(v, exchangeRecord{Exchange: c.Exchange})
	return false, nil
}

func (x *exchange) checkEquivalent(wanted command.Exchange) *amqp.Error {
	switch {
	case wanted.Type != x.Type:
		return inequivalent("type", x.describe(), wanted.Type, x.Type)
	case wanted.Durable != x.Durable:
		return inequivalent("durable", x.describe(), wanted.Durable, x.Durable)
	case wanted.AutoDelete != x.AutoDelete:
		return inequivalent("auto_delete", x.describe(), wanted.AutoDelete, x.AutoDelete)
	case wanted.Internal != x.Internal:
		return inequivalent("internal", x.describe(), wanted.Internal, x.Internal)
	}
	for _, name := range comparedArguments {
		if argumentDiffers(name, wanted.Arguments, x.Arguments) {
			return inequivalentArgument(name, x.describe(), wanted.Arguments, x.Arguments)
		}
	}
	return x.checkEquivalentRelay(wanted)
}

func (m *Machine) addExchange(v *vhost, record exchangeRecord) *exchange {
	x := &exchange{exchangeRecord: record, vhost: v}
	x.destination.exchange = x
	x.picksOne = x.kind() == routing.ConsistentHash || x.kind() == routing.LocalRandom
	x.index, _ = indexFor(x.Exchange)
	m.copyToLinks(x)
	x.applyPolicy()
	v.exchanges.put(x.Name, x)
	x.touch()
	m.totals.exchanges++
	m.revision++
	return x
}

func (m *Machine) deleteExchange(ch *channel, c command.DeleteExchange) (existed bool, err *amqp.Error) {
	conn, name := ch.connection, cleanName(c.Name)
	switch {
	case name == "":
		return false, defaultExchangeRefused()
	case strings.HasPrefix(name, "amq."):
		return false, amqp.ChannelError(amqp.AccessRefused, "deletion of system %s not allowed", conn.vhost.describe("exchange", name))
	}
	if err := conn.allow(configure, "exchange", name); err != nil {
		return false, err
	}
	x := conn.vhost.exchanges.get(name)
	switch {
	case x == nil:
		return false, nil
	case c.IfUnused && x.bindings > 0:
		return true, amqp.ChannelError(amqp.PreconditionFailed, "%s in use", x.describe())
	}
	m.removeExchanges(x)
	return true, nil
}

// removeExchanges also removes the auto-delete exchanges that lose their last binding by it.
func (m *Machine) removeExchanges(doomed ...*exchange) {
	for i := 0; i < len(doomed); i++ {
		x := doomed[i]
		if x.deleted {
			continue
		}
		v := x.vhost
		x.deleted = true
		m.charge(workPerObject)
		m.abandonBindingsFrom(x)
		doomed = append(doomed, m.abandonBindingsTo(v, &x.destination)...)
		m.dropInterceptor(x)
		v.exchanges.remove(x.Name)
		m.forgetImage(x)
		m.totals.exchanges--
		m.revision++
	}
}

// countPublish counts a message that has come in, and the queues that it went to.
func (x *exchange) countPublish(queues int) {
	x.touch()
	x.PublishIn++
	x.PublishOut += uint64(queues)
}

// noteUnroutable leaves a trace of a message that has no publisher to return to.
func (m *Machine) noteUnroutable(x *exchange, key []byte, headers amqp.Table) {
	x.sampleUnroutable(m.state.Wall, key, headers)
	x.vhost.Counters[command.DroppedUnroutable]++
	m.state.Traffic[command.Classic][command.DroppedUnroutable]++
}

// sampleUnroutable keeps a publish for the explainer. A flood of them keeps one
// a millisecond.
func (x *exchange) sampleUnroutable(wall command.Millis, key []byte, headers amqp.Table) {
	kept := x.Unroutable
	if len(kept) == maxUnroutableSamples {
		if kept[len(kept)-1].Wall == wall {
			return
		}
		kept = kept[1:]
	}
	sample := command.UnroutableSample{Wall: wall, RoutingKey: string(key), Truncated: len(headers) > maxSampledHeaders}
	if !sample.Truncated {
		sample.Headers = slices.Clone(headers)
	}
	x.touch()
	x.Unroutable = append(kept, sample)
}
