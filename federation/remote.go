package federation

import (
	"context"
	"fmt"
	"net"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// remoteDoor leads to another broker.
type remoteDoor struct {
	*connection
	uri     links.URI
	name    string
	splicer *splicer

	channel *amqp091.Channel // a refusal uses one up
	closed  chan *amqp091.Error
}

func dialSite(ctx context.Context, uri links.URI, name string) (*site, error) {
	splicer := new(splicer)
	conn, err := dial(ctx, uri, name, func(stream net.Conn) net.Conn {
		splicer.Conn = stream
		return splicer
	})
	if err != nil {
		return nil, err
	}
	cluster, _ := conn.Properties["cluster_name"].(string)
	product, _ := conn.Properties["product"].(string)
	return &site{door: &remoteDoor{connection: conn, uri: uri, name: name, splicer: splicer}, uri: uri, cluster: cluster, isWarren: product == "Warren"}, nil
}

func (d *remoteDoor) do(ctx context.Context, commands ...command.Command) (reply command.Reply, err error) {
	err = d.bounded(ctx, replyTimeout, func() (err error) {
		if d.channel == nil {
			if d.channel, err = d.Channel(); err != nil {
				return err
			}
			d.closed = d.channel.NotifyClose(make(chan *amqp091.Error, 1))
		}
		for _, c := range commands {
			if reply, err = d.call(c); err != nil {
				d.channel = nil
				return closeCause(d.closed, err)
			}
		}
		return nil
	})
	return reply, err
}

// call does not wait for bindings of exchanges, of which there can be many and far away.
func (d *remoteDoor) call(c command.Command) (reply command.Reply, err error) {
	ch := d.channel
	switch c := c.(type) {
	case command.DeclareQueue:
		declare := ch.QueueDeclare
		if c.Passive {
			declare = ch.QueueDeclarePassive
		}
		var q amqp091.Queue
		q, err = declare(c.Name, c.Durable, c.AutoDelete, c.Exclusive, false, toTable(c.Arguments))
		reply.Messages, reply.Consumers = uint64(q.Messages), uint64(q.Consumers)
	case command.DeclareExchange:
		declare := ch.ExchangeDeclare
		if c.Passive {
			declare = ch.ExchangeDeclarePassive
		}
		err = declare(c.Name, c.Type, c.Durable, c.AutoDelete, c.Internal, false, toTable(c.Arguments))
	case command.DeleteQueue:
		_, err = ch.QueueDelete(c.Name, c.IfUnused, c.IfEmpty, false)
	case command.DeleteExchange:
		err = ch.ExchangeDelete(c.Name, c.IfUnused, false)
	case command.BindQueue:
		err = ch.QueueBind(c.Destination, c.RoutingKey, c.Source, false, toTable(c.Arguments))
	case command.UnbindQueue:
		err = ch.QueueUnbind(c.Destination, c.RoutingKey, c.Source, toTable(c.Arguments))
	case command.BindExchange:
		d.splicer.arguments = c.Arguments
		err = ch.ExchangeBind(c.Destination, c.RoutingKey, c.Source, true, nil)
	case command.UnbindExchange:
		d.splicer.arguments = c.Arguments
		err = ch.ExchangeUnbind(c.Destination, c.RoutingKey, c.Source, true, nil)
	default:
		err = fmt.Errorf("%T cannot be sent to another broker", c)
	}
	return reply, err
}
