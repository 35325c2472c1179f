package command

import (
	"fmt"

	"github.com/warren-broker/warren/internal/wire"
)

// opTable says how to decode each op, and since which machine version it exists.
// A field that came later than its op has a tag such as `since:"2"`.
var opTable = indexByOp(
	since[Found](1),
	since[OpenEpoch](1),
	since[EndEpoch](1),
	since[ColdStart](1),
	since[SetAlarm](1),
	since[Refound](1),
	since[RaiseVersion](1),
	since[Resize](1),
	since[OpenConnection](1),
	since[CloseConnection](1),
	since[OpenChannel](1),
	since[CloseChannel](1),
	since[Flow](1),
	since[Qos](1),
	since[Consume](1),
	since[Cancel](1),
	since[Get](1),
	since[Recover](1),
	since[SelectConfirms](1),
	since[SelectTx](1),
	since[Commit](1),
	since[Rollback](1),
	since[DeclareExchange](1),
	since[DeleteExchange](1),
	since[DeclareQueue](1),
	since[DeleteQueue](1),
	since[PurgeQueue](1),
	since[BindQueue](1),
	since[UnbindQueue](1),
	since[BindExchange](1),
	since[UnbindExchange](1),
	since[PutVHost](1),
	since[DeleteVHost](1),
	since[PutUser](1),
	since[DeleteUser](1),
	since[PutPermission](1),
	since[DeletePermission](1),
	since[PutTopicPermission](1),
	since[DeleteTopicPermission](1),
	since[PutPolicy](1),
	since[DeletePolicy](1),
	since[PutParameter](1),
	since[DeleteParameter](1),
	since[SetLimit](1),
	since[KickConnection](1),
	since[SetArguments](1),
	since[Redrive](1),
	since[CancelRedrive](1),
	since[ClaimLink](1),
	since[ReportLink](1),
	since[ForgetLink](1),
	since[ForwardLink](1),
	since[NumberNext](1),

	since[RenewPrincipal](2),
	since[Credit](2),
	since[Dispose](2),
	since[CommitAcross](2),
	since[CheckTarget](2),
	since[DiscardBuffer](2),
	since[Attributed](2),
	since[NoteAct](2),
	since[Reinstate](2),
	since[MQTTConnect](2),
	since[MQTTDisconnect](2),
	since[MQTTSubscribe](2),
	since[MQTTUnsubscribe](2),
	since[MQTTExactlyOnce](2),
	since[MQTTAcknowledge](2),
	since[ClearMQTTSession](2),
	since[ClearMQTTRetained](2),
)

type opEntry struct {
	op     Op
	since  uint32
	decode func(payload []byte) (Command, error)
}

func since[C Command](version uint32) opEntry {
	var zero C
	return opEntry{op: zero.Op(), since: version, decode: decode[C]}
}

func indexByOp(entries ...opEntry) map[Op]opEntry {
	table := map[Op]opEntry{}
	for _, entry := range entries {
		table[entry.op] = entry
	}
	return table
}

// Decode reads the payload of a command that Buffer.Add wrote.
func Decode(op Op, payload []byte) (Command, error) {
	entry, known := opTable[op]
	if !known {
		return nil, fmt.Errorf("command %d is unknown to this build", op)
	}
	return entry.decode(payload)
}

func decode[C Command](payload []byte) (Command, error) {
	var c C
	if err := wire.Unmarshal(payload, &c); err != nil {
		return nil, fmt.Errorf("decode %T: %w", c, err)
	}
	return c, nil
}
