package amqp091

import (
	"math"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// causingMethods names the method behind a command, for the close that reports its failure.
var causingMethods = map[command.Op]amqp.MethodID{
	command.OpPublish:         amqp.BasicPublishID,
	command.OpStage:           amqp.BasicPublishID,
	command.OpAck:             amqp.BasicAckID,
	command.OpNack:            amqp.BasicNackID,
	command.OpReject:          amqp.BasicRejectID,
	command.OpOpenConnection:  amqp.ConnectionOpenID,
	command.OpOpenChannel:     amqp.ChannelOpenID,
	command.OpFlow:            amqp.ChannelFlowID,
	command.OpQos:             amqp.BasicQosID,
	command.OpConsume:         amqp.BasicConsumeID,
	command.OpCancel:          amqp.BasicCancelID,
	command.OpGet:             amqp.BasicGetID,
	command.OpRecover:         amqp.BasicRecoverID,
	command.OpSelectConfirms:  amqp.ConfirmSelectID,
	command.OpSelectTx:        amqp.TxSelectID,
	command.OpCommit:          amqp.TxCommitID,
	command.OpRollback:        amqp.TxRollbackID,
	command.OpDeclareExchange: amqp.ExchangeDeclareID,
	command.OpDeleteExchange:  amqp.ExchangeDeleteID,
	command.OpDeclareQueue:    amqp.QueueDeclareID,
	command.OpDeleteQueue:     amqp.QueueDeleteID,
	command.OpPurgeQueue:      amqp.QueuePurgeID,
	command.OpBindQueue:       amqp.QueueBindID,
	command.OpUnbindQueue:     amqp.QueueUnbindID,
	command.OpBindExchange:    amqp.ExchangeBindID,
	command.OpUnbindExchange:  amqp.ExchangeUnbindID,
}

// bareReplies are the replies that have no fields.
var bareReplies = map[command.Op]amqp.Method{
	command.OpRenewPrincipal:  &amqp.ConnectionUpdateSecretOK{},
	command.OpOpenChannel:     &amqp.ChannelOpenOK{},
	command.OpQos:             &amqp.BasicQosOK{},
	command.OpGet:             &amqp.BasicGetEmpty{},
	command.OpRecover:         &amqp.BasicRecoverOK{},
	command.OpSelectConfirms:  &amqp.ConfirmSelectOK{},
	command.OpSelectTx:        &amqp.TxSelectOK{},
	command.OpCommit:          &amqp.TxCommitOK{},
	command.OpRollback:        &amqp.TxRollbackOK{},
	command.OpDeclareExchange: &amqp.ExchangeDeclareOK{},
	command.OpDeleteExchange:  &amqp.ExchangeDeleteOK{},
	command.OpBindQueue:       &amqp.QueueBindOK{},
	command.OpUnbindQueue:     &amqp.QueueUnbindOK{},
	command.OpBindExchange:    &amqp.ExchangeBindOK{},
	command.OpUnbindExchange:  &amqp.ExchangeUnbindOK{},
}

// replyMethod returns nil for a command that no method stands behind.
func replyMethod(reply *command.Reply) amqp.Method {
	switch reply.Op {
	case command.OpFlow:
		return &amqp.ChannelFlowOK{Active: reply.Active}
	case command.OpConsume:
		return &amqp.BasicConsumeOK{ConsumerTag: reply.Name}
	case command.OpCancel:
		return &amqp.BasicCancelOK{ConsumerTag: reply.Name}
	case command.OpDeclareQueue:
		return &amqp.QueueDeclareOK{Queue: reply.Name, MessageCount: count32(reply.Messages), ConsumerCount: count32(reply.Consumers)}
	case command.OpDeleteQueue:
		return &amqp.QueueDeleteOK{MessageCount: count32(reply.Messages)}
	case command.OpPurgeQueue:
		return &amqp.QueuePurgeOK{MessageCount: count32(reply.Messages)}
	default:
		return bareReplies[reply.Op]
	}
}

func count32(n uint64) uint32 { return uint32(min(n, math.MaxUint32)) }
