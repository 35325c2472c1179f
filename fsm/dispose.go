package fsm

import (
	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// disposal is what is to become of one delivery, worked out before anything changes.
type disposal struct {
	channel *channel
	tag     command.DeliveryTag
	op      command.Op
	requeue bool
	overlay command.Overlay
}

func (m *Machine) dispose(ch *channel, d command.Dispose) *amqp.Error {
	if d.Settle.Last-d.Settle.First >= command.MaxDisposed {
		return amqp.ChannelError(amqp.PreconditionFailed, "one command may annotate %d deliveries at most", command.MaxDisposed)
	}
	planned, err := ch.planDisposals(nil, &d)
	if err == nil {
		m.carryOut(planned)
	}
	return err
}

func (m *Machine) commitAcross(ch *channel, c command.CommitAcross) *amqp.Error {
	var planned []disposal
	for _, each := range c.Disposals {
		other := ch.connection.channels[each.Channel]
		if other == nil || other.Failed {
			return amqp.ChannelError(amqp.PreconditionFailed, "nothing was committed: a delivery of the transaction has returned to its queue")
		}
		limit, s := ch.limits().TransactionSize, each.Dispose.Settle
		if s == (command.Settle{}) {
			continue
		}
		if room := limit - len(planned) - len(ch.Tx.Publishes); uint64(s.Last-s.First) >= uint64(max(room, 0)) {
			return amqp.ChannelError(amqp.PreconditionFailed, "the transaction exceeds the maximum (%d) of publishes and acknowledgements", limit)
		}
		var err *amqp.Error
		planned, err = other.planDisposals(planned, &each.Dispose)
		if err != nil {
			return err
		}
	}
	if err := m.commit(ch); err != nil || m.outcome != finished {
		return err
	}
	m.carryOut(planned)
	return nil
}

func (ch *channel) planDisposals(planned []disposal, d *command.Dispose) ([]disposal, *amqp.Error) {
	s := d.Settle
	for tag := s.First; tag <= s.Last; tag++ {
		e := ch.unacked.Find(tag)
		if e == nil || e.Delivery.inTx {
			return nil, unknownTag(tag)
		}
		overlay, err := annotate(e.Delivery.item.Message.Overlay, d)
		if err != nil {
			return nil, err
		}
		planned = append(planned, disposal{channel: ch, tag: tag, op: s.Op, requeue: s.Flags&command.Requeue != 0, overlay: overlay})
	}
	return planned, nil
}

func annotate(overlay command.Overlay, d *command.Dispose) (command.Overlay, *amqp.Error) {
	if len(d.Headers) == 0 && !d.Released {
		return overlay, nil
	}
	changes := overlay.Changes()
	changes.Headers = changes.Headers.Merge(nil, d.Headers)
	changes.Annotations = changes.Annotations.Merge(nil, d.Annotations)
	if len(d.Headers) > 0 && len(changes.Headers)+len(changes.Annotations) > command.MaxAnnotationBytes {
		return "", amqp.ChannelError(amqp.PreconditionFailed,
			"the annotations that consumers have added to a message would exceed the maximum (%d bytes)", command.MaxAnnotationBytes)
	}
	if d.Released {
		changes.Releases++
	}
	return changes.Overlay(), nil
}

func (m *Machine) carryOut(planned []disposal) {
	for _, d := range planned {
		if e := d.channel.unacked.Find(d.tag); e != nil { // a commit may name a tag twice
			m.charge(len(d.overlay) / 256)
			e.Delivery.item.Message.Overlay = d.overlay
			m.conclude(d.channel, e, d.op, d.requeue)
		}
	}
	for _, d := range planned {
		d.channel.touch()
		m.written(d.channel, d.tag)
	}
}
