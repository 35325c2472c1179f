package amqp091

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// handleMethod handles a method on an open channel. The frequent ones allocate nothing.
func (c *codec) handleMethod(ch *channel, id amqp.MethodID, payload []byte) error {
	switch id {
	case amqp.BasicPublishID:
		return ch.beginPublish(payload)
	case amqp.BasicAckID:
		var m amqp.BasicAck
		if err := m.Decode(payload); err != nil {
			return err
		}
		return settle(ch, command.OpAck, m.DeliveryTag, m.Multiple, false)
	case amqp.BasicNackID:
		var m amqp.BasicNack
		if err := m.Decode(payload); err != nil {
			return err
		}
		return settle(ch, command.OpNack, m.DeliveryTag, m.Multiple, m.Requeue)
	case amqp.BasicRejectID:
		var m amqp.BasicReject
		if err := m.Decode(payload); err != nil {
			return err
		}
		return settle(ch, command.OpReject, m.DeliveryTag, false, m.Requeue)
	default:
		method, err := amqp.DecodeMethod(payload)
		if err != nil {
			return err
		}
		if request, noWait := plainCommand(method); request != nil {
			return ch.Request(request, noWait)
		}
		return c.handleChannelMethod(ch, method)
	}
}

// plainCommand translates the methods that need no check.
func plainCommand(method amqp.Method) (c command.Command, noWait bool) {
	switch m := method.(type) {
	case *amqp.ExchangeDeclare:
		return command.DeclareExchange{Passive: m.Passive, Exchange: command.Exchange{
			Name: m.Exchange, Type: m.Type, Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
		}}, m.NoWait
	case *amqp.ExchangeDelete:
		return command.DeleteExchange{Name: m.Exchange, IfUnused: m.IfUnused}, m.NoWait
	case *amqp.ExchangeBind:
		return command.BindExchange{Source: m.Source, Destination: m.Destination, RoutingKey: m.RoutingKey, Arguments: m.Arguments}, m.NoWait
	case *amqp.ExchangeUnbind:
		return command.UnbindExchange{Source: m.Source, Destination: m.Destination, RoutingKey: m.RoutingKey, Arguments: m.Arguments}, m.NoWait
	case *amqp.QueueDeclare:
		declare := command.DeclareQueue{Passive: m.Passive, Queue: command.Queue{
			Name: m.Queue, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
		}}
		if m.Queue == "" && !m.Passive {
			declare.Name, declare.ServerNamed = "amq.gen-"+session.RandomToken(), true
		}
		return declare, m.NoWait
	case *amqp.QueueDelete:
		return command.DeleteQueue{Name: m.Queue, IfUnused: m.IfUnused, IfEmpty: m.IfEmpty}, m.NoWait
	case *amqp.QueuePurge:
		return command.PurgeQueue{Name: m.Queue}, m.NoWait
	case *amqp.QueueBind:
		return command.BindQueue{Source: m.Exchange, Destination: m.Queue, RoutingKey: m.RoutingKey, Arguments: m.Arguments}, m.NoWait
	case *amqp.QueueUnbind:
		return command.UnbindQueue{Source: m.Exchange, Destination: m.Queue, RoutingKey: m.RoutingKey, Arguments: m.Arguments}, false
	case *amqp.BasicConsume:
		consume := command.Consume{Queue: m.Queue, Tag: m.ConsumerTag, NoAck: m.NoAck, Exclusive: m.Exclusive, Arguments: m.Arguments}
		if consume.Tag == "" {
			consume.Tag = "amq.ctag-" + session.RandomToken()
		}
		return consume, m.NoWait
	case *amqp.BasicCancel:
		return command.Cancel{Tag: m.ConsumerTag}, m.NoWait
	case *amqp.BasicGet:
		return command.Get{Queue: m.Queue, NoAck: m.NoAck}, false
	case *amqp.ConfirmSelect:
		return command.SelectConfirms{}, m.NoWait
	case *amqp.TxSelect:
		return command.SelectTx{}, false
	case *amqp.TxCommit:
		return command.Commit{}, false
	case *amqp.TxRollback:
		return command.Rollback{}, false
	default:
		return nil, false
	}
}

func (c *codec) handleChannelMethod(ch *channel, method amqp.Method) error {
	switch m := method.(type) {
	case *amqp.ChannelOpen:
		return errSecondOpen
	case *amqp.ChannelClose:
		ch.close()
	case *amqp.ChannelCloseOK:
		c.acceptCloseOK(ch)
	case *amqp.ChannelFlow:
		if !m.Active {
			// RabbitMQ refuses it, and client libraries count on that.
			return amqp.ConnectionError(amqp.NotImplemented, "active=false")
		}
		return ch.Request(command.Flow{Active: true}, false)
	case *amqp.BasicQos:
		if m.PrefetchSize != 0 {
			return amqp.ConnectionError(amqp.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
		}
		return ch.Request(command.Qos{Prefetch: m.PrefetchCount, Global: m.Global}, false)
	case *amqp.BasicRecover:
		return recoverDeliveries(ch, m.Requeue, false)
	case *amqp.BasicRecoverAsync:
		return recoverDeliveries(ch, m.Requeue, true)
	case *amqp.AccessRequest:
		c.send(ch.number, &amqp.AccessRequestOK{Ticket: 1})
	case *amqp.BasicCancelOK, *amqp.ChannelFlowOK:
	default:
		return amqp.ConnectionError(amqp.CommandInvalid, "unexpected %s on channel %d", method.ID(), ch.number)
	}
	return nil
}

// settle takes tag 0 with multiple for all that the client has been sent.
func settle(ch *channel, op command.Op, tag uint64, multiple, requeue bool) error {
	s := command.Settle{Op: op, First: command.DeliveryTag(tag), Last: command.DeliveryTag(tag)}
	if requeue {
		s.Flags |= command.Requeue
	}
	if multiple {
		s.Flags |= command.Multiple
	}
	if multiple && tag == 0 {
		s.Flags |= command.Everything
	}
	return ch.Settle(s)
}

func recoverDeliveries(ch *channel, requeue, noWait bool) error {
	if !requeue {
		return amqp.ConnectionError(amqp.NotImplemented, "requeue=false")
	}
	return ch.Request(command.Recover{}, noWait)
}
