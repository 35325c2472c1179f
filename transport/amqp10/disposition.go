package amqp10

import (
	"cmp"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

// maxModifiedAnnotations bounds those of one outcome.
const maxModifiedAnnotations = 64

// unsettled is a delivery that the client holds.
type unsettled struct {
	link        *link
	tag         command.DeliveryTag
	transaction *transaction // that has its outcome
}

// disposed is an unsettled delivery that a disposition names.
type disposed struct {
	id uint32
	unsettled
}

func (s *amqpSession) track(id uint32, u unsettled) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsettled[id] = u
}

// claim appends the deliveries of a range that have no outcome yet, in order.
// They stay unsettled only if a transaction has their outcome, and the client keeps them.
func (s *amqpSession) claim(claimed []disposed, d *proto.Disposition, t *transaction) []disposed {
	s.mu.Lock()
	defer s.mu.Unlock()
	visit := func(id uint32, u unsettled) {
		if u.transaction == nil {
			claimed = append(claimed, disposed{id, u})
			u.transaction = t
		}
		if d.Settled || u.transaction == nil {
			delete(s.unsettled, id)
		} else {
			s.unsettled[id] = u
		}
	}
	span := d.Last - d.First
	if uint64(span) < uint64(len(s.unsettled)) {
		for i := range span + 1 {
			if u, found := s.unsettled[d.First+i]; found {
				visit(d.First+i, u)
			}
		}
		return claimed
	}
	for id, u := range s.unsettled {
		if id-d.First <= span {
			visit(id, u)
		}
	}
	first := d.First
	slices.SortFunc(claimed, func(a, b disposed) int { return cmp.Compare(a.id-first, b.id-first) })
	return claimed
}

func (c *codec) handleDisposition(s *amqpSession, frame *proto.Frame) error {
	var d proto.Disposition
	if err := d.Parse(frame.Fields); err != nil {
		return err
	}
	if d.Role == proto.Sender {
		return nil // it settles a publish that has had its outcome, of which nothing is kept
	}
	if kind, _ := d.State.Type(); kind == proto.TransactionalStateType {
		return c.disposeInTransaction(s, &d)
	}
	outcome, terminal := dispositionFor(d.State)
	if !terminal && !d.Settled {
		return nil
	}
	if refusal := annotate(&outcome, d.State); refusal != nil {
		return c.endSession(s, refusal)
	}
	c.disposed = s.claim(c.disposed[:0], &d, nil)
	for _, each := range c.disposed {
		if !terminal {
			outcome, _ = dispositionFor(each.link.defaultOutcome)
		}
		if err := c.dispose(each.unsettled, outcome); err != nil {
			return err
		}
	}
	if d.Settled {
		return nil
	}
	return c.settleOnceApplied(s, d)
}

// dispositionFor translates an outcome, but for its annotations.
func dispositionFor(state proto.Value) (d command.Dispose, terminal bool) {
	released := command.Dispose{Settle: command.Settle{Op: command.OpNack, Flags: command.Requeue}, Released: true}
	switch kind, fields := state.Type(); kind {
	case proto.AcceptedType:
		d.Settle.Op = command.OpAck
	case proto.RejectedType:
		d.Settle.Op = command.OpReject
	case proto.ReleasedType:
		d = released
	case proto.ModifiedType:
		failed, _ := fields.At(0).Bool()
		undeliverable, _ := fields.At(1).Bool()
		switch {
		case undeliverable:
			d.Settle.Op = command.OpReject
		case failed:
			d.Settle = command.Settle{Op: command.OpReject, Flags: command.Requeue}
		default:
			d = released
		}
	}
	return d, d.Settle.Op != 0
}

// annotate adds the annotations of a modified outcome. Names without "x-" are reserved by the standard.
func annotate(d *command.Dispose, state proto.Value) *proto.Error {
	kind, fields := state.Type()
	if kind != proto.ModifiedType {
		return nil
	}
	annotations := fields.At(2)
	if annotations.Len() > maxModifiedAnnotations {
		return proto.Errorf(proto.ResourceLimitExceeded, "an outcome may add %d annotations at most", maxModifiedAnnotations)
	}
	for key, value := range annotations.Entries() {
		name, _ := key.Bytes()
		if !proto.IsAnnotation(name) || len(name) > amqp.MaxShortString {
			return proto.Errorf(proto.InvalidField, "the name of annotation '%.50s' must start with x- and have %d bytes at most", name, amqp.MaxShortString)
		}
		field, _ := value.Field()
		d.Headers = d.Headers.Without(string(name)).Append(string(name), field)
		d.Annotations = d.Annotations.Without(string(name)).Append(string(name), amqp.Value{Kind: amqp.KindBytes, Data: value.Append(nil)})
	}
	if len(d.Headers)+len(d.Annotations) > command.MaxAnnotationBytes {
		return proto.Errorf(proto.ResourceLimitExceeded, "the annotations of an outcome exceed the maximum (%d bytes)", command.MaxAnnotationBytes)
	}
	return nil
}

func (c *codec) dispose(u unsettled, d command.Dispose) error {
	d.Settle.First, d.Settle.Last = u.tag, u.tag
	switch {
	case u.link.closed:
		return nil
	case d.Released || len(d.Headers) > 0:
		return u.link.channel.Request(d, true)
	default:
		return u.link.channel.Settle(d.Settle)
	}
}

// settleOnceApplied answers a client that settles second, when the log has the
// outcomes of the deliveries that were last claimed.
func (c *codec) settleOnceApplied(s *amqpSession, d proto.Disposition) error {
	d.Role, d.Settled = proto.Sender, true
	frame := d.AppendFrame(nil, s.channel)
	links := map[*link]bool{}
	for _, each := range c.disposed {
		if !each.link.closed {
			links[each.link] = true
		}
	}
	if len(links) == 0 {
		c.conn.Session.Send(frame)
	}
	missing := len(links) // the writer's own from here on
	settle := func(out *transport.Output) error {
		missing--
		if missing == 0 {
			out.Bytes = append(out.Bytes, frame...)
		}
		return nil
	}
	for l := range links {
		c.mu.Lock()
		l.barriers.push(settle)
		c.mu.Unlock()
		// A settlement has no reply of its own, so follow it with a command that changes nothing.
		if err := l.channel.Request(command.Flow{Active: true}, false); err != nil {
			return err
		}
	}
	return nil
}

func (c *codec) passBarrier(out *transport.Output, l *link) error {
	c.mu.Lock()
	next := l.barriers.pop()
	c.mu.Unlock()
	return next(out)
}
