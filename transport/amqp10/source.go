package amqp10

import (
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport/amqp10/filter"
)

const (
	directReplyCapability = "rabbitmq:volatile-queue"
	offsetArgument        = "x-stream-offset"
	filterArgument        = "x-stream-filter"
	unfilteredArgument    = "x-stream-match-unfiltered"
)

// streamArguments are the filters that stand for arguments of a consumer.
var streamArguments = map[string]string{
	"rabbitmq:stream-offset-spec":      offsetArgument,
	"rabbitmq:stream-filter":           filterArgument,
	"rabbitmq:stream-match-unfiltered": unfilteredArgument,
}

var allOutcomes = proto.Symbols("amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list")

func (c *codec) attachSource(l *link, request, answer *proto.Attach) error {
	var source proto.Terminus
	if err := source.Parse(request.Source, proto.SourceType); err != nil {
		return err
	}
	l.sendsSettled, l.maxMessageBytes = request.SenderMode == proto.SendSettled, request.MaxMessageBytes
	if source.Address == managementAddress {
		l.node, l.metered, answer.Properties = managementNode, true, paired
		l.sendsSettled = request.SenderMode != proto.SendUnsettled
		return nil
	}
	if _, terminal := dispositionFor(source.DefaultOutcome); !terminal {
		source.DefaultOutcome = proto.Released
	}
	l.defaultOutcome, source.Outcomes = source.DefaultOutcome.Clone(), allOutcomes

	consume := command.Consume{Tag: nameFragment(l.name), NoAck: l.sendsSettled, Credited: true}
	if priority, given := request.Properties.Get("rabbitmq:priority").Int(); given {
		consume.Arguments = consume.Arguments.Append("x-priority", amqp.Int64(priority))
	}
	if err := c.findQueue(l, &source, &consume); err != nil {
		return err
	}
	if err := c.applyFilters(l, &source, &consume); err != nil {
		return err
	}
	if err := c.consume(l, consume); err != nil {
		return err
	}
	if consume.Queue == command.ReplyTo {
		source.Address = proto.QueueAddress(l.channel.ReplyAddress())
	}
	answer.Source = source.Value()
	return nil
}

// findQueue names the queue that a source stands for, and makes it if it must.
func (c *codec) findQueue(l *link, source *proto.Terminus, consume *command.Consume) error {
	if source.Dynamic && source.Capabilities.Has(directReplyCapability) {
		consume.Queue, consume.NoAck = command.ReplyTo, true
		return nil
	}
	if source.Dynamic {
		err := c.declareOwned(l)
		consume.Queue, source.Address = l.owned, proto.QueueAddress(l.owned)
		return err
	}
	from, refusal := parseAddress([]byte(source.Address))
	switch {
	case refusal != nil:
		return refusal
	case from.binds:
		if err := c.declareOwned(l); err != nil {
			return err
		}
		consume.Queue = l.owned
		_, err := c.administer(command.BindQueue{Source: string(from.exchange), Destination: l.owned, RoutingKey: string(from.key)})
		return err
	case !from.isQueue:
		return proto.Errorf(proto.InvalidField, "'%.100s' is no source: expected /queues/QUEUE", source.Address)
	}
	consume.Queue = string(from.key)
	if from.declares {
		return c.declareIfMissing(consume.Queue, source)
	}
	return nil
}

// applyFilters leaves in the source those that are in force, as the standard asks.
func (c *codec) applyFilters(l *link, source *proto.Terminus, consume *command.Consume) error {
	browses := source.DistributionMode.Text() == "copy"
	inForce := proto.NewMap(nil, 0)
	for key, described := range source.Filter.Entries() {
		known, err := l.addFilter(key, described, consume)
		if err != nil {
			return err
		}
		if known {
			inForce.Value(key).Value(described)
		}
	}
	consume.Arguments = withEmptyFilterValue(consume.Arguments)
	source.Filter = proto.Value{}
	if filters := inForce.Done(); filters.Len() > 0 {
		source.Filter = filters
	} else if !browses {
		return nil
	}
	if info, found := c.queueInfo(consume.Queue); found && info.Type != command.Stream {
		return proto.Errorf(proto.NotImplemented, "queue '%s' is no stream, so it cannot be filtered or browsed", consume.Queue)
	}
	if _, given := consume.Arguments.Get(offsetArgument); !given {
		// With an offset the machine refuses any other queue, should this node not know it yet.
		consume.Arguments = consume.Arguments.Append(offsetArgument, amqp.String("next"))
	}
	// Expressions cost what their clients choose, so they run here and not in the machine.
	// It reads ahead as far as the channel's window, and the link's credit is kept here too.
	l.metered = len(l.filters) > 0
	consume.NoAck = consume.NoAck || l.metered
	return nil
}

func (l *link) addFilter(key, described proto.Value, consume *command.Consume) (known bool, err error) {
	descriptor, value := described.Described()
	for _, name := range []string{descriptor.Text(), key.Text()} {
		if argument, found := streamArguments[name]; found {
			field, _ := value.Field()
			consume.Arguments = consume.Arguments.Append(argument, field)
			return true, nil
		}
	}
	var parsed filter.Filter
	switch kind, _ := described.Type(); kind {
	case proto.PropertiesFilterType:
		parsed, err = filter.Properties(value)
	case proto.ApplicationPropertiesFilterType:
		parsed, err = filter.ApplicationProperties(value)
	case proto.SQLFilterType:
		parsed, err = filter.SQL(value.Text())
	default:
		return false, nil
	}
	switch {
	case err != nil:
		return false, proto.Errorf(proto.InvalidField, "filter '%.50s': %v", key.Text(), err)
	case len(l.filters) == filter.MaxPerLink:
		return false, proto.Errorf(proto.InvalidField, "a link may have %d filter expressions at most", filter.MaxPerLink)
	}
	l.filters = append(l.filters, parsed)
	return true, nil
}

// withEmptyFilterValue makes a message whose filter value is empty count as unfiltered, as on RabbitMQ.
func withEmptyFilterValue(arguments amqp.Table) amqp.Table {
	option, _ := arguments.Get(unfilteredArgument)
	values, given := arguments.Get(filterArgument)
	if unfiltered, _ := option.Bool(); !unfiltered || !given {
		return arguments
	}
	elements := []amqp.Value{values}
	if values.Kind == amqp.KindArray {
		elements = slices.Collect(values.Elements())
	}
	return arguments.Without(filterArgument).Append(filterArgument, amqp.Array(append(elements, amqp.String(""))...))
}

func (c *codec) consume(l *link, consume command.Consume) error {
	l.tag = consume.Tag
	c.openChannel(l)
	l.channel.Pace()
	if _, err := l.channel.Call(consume); err != nil || !l.metered {
		return err
	}
	return l.channel.Request(command.Credit{Tag: l.tag, Grant: command.EndlessCredit}, true)
}

func (c *codec) queueInfo(name string) (info command.QueueInfo, found bool) {
	c.conn.Config.Broker.Query(func(view command.View) { info, found = view.Queue(c.conn.Peer.VHost, name) })
	return info, found
}
