package fsm

import (
	"slices"
	"strconv"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// encodeDisposal serves scripts. "of" is the channel whose deliveries a commit settles.
func encodeDisposal(b *command.Buffer, channel command.ChannelID, name string, f fields) {
	of, tag := command.ChannelID(f.number("of")), command.DeliveryTag(f.number("tag"))
	d := command.Dispose{Settle: command.Settle{Op: command.OpAck, First: tag, Last: tag}}
	switch f.take("outcome", "accepted") {
	case "released":
		d.Settle.Op, d.Settle.Flags, d.Released = command.OpNack, command.Requeue, true
	case "rejected":
		d.Settle.Op = command.OpReject
	}
	d.Headers = f.table()
	if name == "dispose" {
		b.AddNoWait(channel, d)
	} else {
		b.Add(channel, command.CommitAcross{Disposals: []command.ChannelDisposal{{Channel: of, Dispose: d}}})
	}
}

// useCredit serves the simulation.
func (w *world) useCredit(ch *simulatedChannel, b *command.Buffer) {
	tag := "link " + strconv.Itoa(w.pick(3))
	running := w.first.View().Consumers(command.ConnectionRef{Epoch: ch.epoch, Connection: ch.connection})
	switch {
	case !slices.ContainsFunc(running, func(c command.ConsumerInfo) bool { return c.Tag == tag }):
		b.Add(1, command.CheckTarget{Queue: "kept"})
		b.Add(1, command.Consume{Queue: w.anyQueue(), Tag: tag, Credited: true})
		b.Add(1, command.Credit{Tag: tag, Grant: uint32(w.pick(20))})
	case len(ch.unacked) == 0 || w.chance(3):
		b.Add(1, command.Credit{Tag: tag, Count: uint32(w.pick(10)), Grant: uint32(w.pick(20)), Drain: w.chance(3), Again: w.chance(5)})
	default:
		note := amqp.Table{}.Append("x-opt-try", amqp.Int64(int64(w.pick(9))))
		d := command.Dispose{Headers: note, Annotations: note, Released: w.chance(2), Settle: command.Settle{
			Op: command.OpNack, Flags: oneOf(w, 0, command.Requeue), First: ch.unacked[0], Last: ch.unacked[0],
		}}
		ch.unacked = ch.unacked[1:]
		if ch.confirms {
			b.Add(1, d)
		} else {
			b.Add(1, command.CommitAcross{Disposals: []command.ChannelDisposal{{Channel: 1, Dispose: d}}})
		}
	}
}
