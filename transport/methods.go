package transport

import (
	"crypto/rand"
	"encoding/base64"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// handleMethod handles a method on an open channel. The frequent ones allocate nothing.
func (r *reader) handleMethod(ch *channel, id amqp.MethodID, payload []byte) error {
	switch id {
	case amqp.BasicPublishID:
		return r.beginPublish(ch, payload)
	case amqp.BasicAckID:
		var m amqp.BasicAck
		if err := m.Decode(payload); err != nil {
			return err
		}
		return r.settle(ch, command.OpAck, m.DeliveryTag, m.Multiple, false)
	case amqp.BasicNackID:
		var m amqp.BasicNack
		if err := m.Decode(payload); err != nil {
			return err
		}
		return r.settle(ch, command.OpNack, m.DeliveryTag, m.Multiple, m.Requeue)
	case amqp.BasicRejectID:
		var m amqp.BasicReject
		if err := m.Decode(payload); err != nil {
			return err
		}
		return r.settle(ch, command.OpReject, m.DeliveryTag, false, m.Requeue)
	default:
		method, err := amqp.DecodeMethod(payload)
		if err != nil {
			return err
		}
		if c, noWait := plainCommand(method); c != nil {
			r.request(ch, c, noWait)
			return nil
		}
		return r.handleChannelMethod(ch, method)
	}
}

// plainCommand translates the methods that the node has nothing to check or remember of.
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
			declare.Name, declare.ServerNamed = "amq.gen-"+randomToken(), true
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

func (r *reader) handleChannelMethod(ch *channel, method amqp.Method) error {
	switch m := method.(type) {
	case *amqp.ChannelOpen:
		return errSecondOpen
	case *amqp.ChannelClose:
		r.closeChannel(ch)
	case *amqp.ChannelCloseOK:
		r.acceptCloseOK(ch)
	case *amqp.ChannelFlow:
		if !m.Active {
			// RabbitMQ refuses it, and client libraries count on that.
			return amqp.ConnectionError(amqp.NotImplemented, "active=false")
		}
		r.request(ch, command.Flow{Active: true}, false)
	case *amqp.BasicQos:
		if m.PrefetchSize != 0 {
			return amqp.ConnectionError(amqp.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
		}
		r.request(ch, command.Qos{Prefetch: m.PrefetchCount, Global: m.Global}, false)
	case *amqp.BasicConsume:
		r.consume(ch, m)
	case *amqp.BasicCancel:
		if m.ConsumerTag == ch.replyTag {
			ch.replyTag, ch.replyAddress = "", nil
		}
		r.request(ch, command.Cancel{Tag: m.ConsumerTag}, m.NoWait)
	case *amqp.BasicRecover:
		return r.recoverDeliveries(ch, m.Requeue, false)
	case *amqp.BasicRecoverAsync:
		return r.recoverDeliveries(ch, m.Requeue, true)
	case *amqp.AccessRequest:
		r.send(ch.number, &amqp.AccessRequestOK{Ticket: 1})
	case *amqp.BasicCancelOK, *amqp.ChannelFlowOK:
	default:
		return amqp.ConnectionError(amqp.CommandInvalid, "unexpected %s on channel %d", method.ID(), ch.number)
	}
	return nil
}

func (r *reader) request(ch *channel, c command.Command, noWait bool) {
	if noWait {
		r.buffer().AddNoWait(ch.id, c)
	} else {
		r.buffer().Add(ch.id, c)
	}
}

func (r *reader) consume(ch *channel, m *amqp.BasicConsume) {
	consume := command.Consume{Queue: m.Queue, Tag: m.ConsumerTag, NoAck: m.NoAck, Exclusive: m.Exclusive, Arguments: m.Arguments}
	if consume.Tag == "" {
		consume.Tag = "amq.ctag-" + randomToken()
	}
	if m.Queue == command.ReplyTo {
		consume.ReplyToken = randomToken()
		ch.replyTag, ch.replyAddress = consume.Tag, []byte(command.ReplyAddress(consume.ReplyToken))
	}
	r.request(ch, consume, m.NoWait)
}

func (r *reader) recoverDeliveries(ch *channel, requeue, noWait bool) error {
	if !requeue {
		return amqp.ConnectionError(amqp.NotImplemented, "requeue=false")
	}
	r.request(ch, command.Recover{Written: r.lastOffered(ch)}, noWait)
	return nil
}

// settle refuses tags that the client cannot have seen, since the machine runs ahead of the socket.
func (r *reader) settle(ch *channel, op command.Op, tag uint64, multiple, requeue bool) error {
	s := command.Settle{Op: op, Last: command.DeliveryTag(tag)}
	if requeue {
		s.Flags |= command.Requeue
	}
	if multiple {
		s.Flags |= command.Multiple
	}
	switch {
	case tag == 0 && multiple:
		s.Flags |= command.Everything
		if s.Last = r.lastOffered(ch); s.Last == 0 {
			return nil
		}
	case tag == 0, s.Last > ch.knownOffered && s.Last > r.lastOffered(ch):
		return amqp.ChannelError(amqp.PreconditionFailed, "unknown delivery tag %d", tag)
	}
	s.First = s.Last
	r.buffer().Settle(ch.id, s)
	return nil
}

func (r *reader) lastOffered(ch *channel) command.DeliveryTag {
	r.mu.Lock()
	defer r.mu.Unlock()
	ch.knownOffered = ch.offered
	return ch.offered
}

// randomToken has the length and the alphabet of RabbitMQ's generated names.
func randomToken() string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	return base64.RawURLEncoding.EncodeToString(random[:])
}
