package amqp10

import (
	"bytes"
	"errors"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

var (
	errCutShort         = proto.Errorf(proto.DecodeError, "the message ends in the middle of a section")
	errSectionsTooLarge = proto.Errorf(proto.ResourceLimitExceeded,
		"the sections around the body are larger than the maximum (%d bytes)", session.MaxCommandBytes)
)

// staging is a large message whose body goes to the log as it arrives. The
// link's parts then hold only what cannot be placed yet: the start of a section, or the footer.
type staging struct {
	head     []byte // the sections before the body
	prefix   []byte // of the first section, if that is data
	last     proto.Descriptor
	sections int
	left     uint64       // bytes of the last section that are still to come
	refusal  *proto.Error // with which the rest is dropped
}

// mayStage leaves in memory the messages of a transaction, whose channel other
// links share, and those that an alarm holds back.
func (c *codec) mayStage(l *link) bool {
	a := &l.current
	return len(l.parts) > session.MaxCommandBytes && l.node == messageNode && a.transaction == "" && a.format == 0 && !c.mustHold(l)
}

// stageParts passes on what it can of the link's parts.
func (c *codec) stageParts(l *link) error {
	rest := l.parts
	if l.staging == nil {
		l.staging = new(staging)
		rest, l.staging.refusal = c.beginStaging(l)
	}
	var err error
	if l.staging.refusal == nil {
		rest, err = l.staging.pass(l.channel, rest)
	}
	if l.staging.refusal != nil {
		rest = nil
	}
	if passed := len(l.parts) - len(rest); passed > 0 {
		c.unbuffer(passed)
		l.parts = append([]byte{}, rest...) // the old memory no longer counts, so it must go
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Scope == amqp.ScopeChannel {
		return c.failLink(l, tooLarge(c.conn.Config.MaxMessageBytes))
	}
	return err
}

func (c *codec) beginStaging(l *link) (body []byte, refusal *proto.Error) {
	head, body := proto.SplitHead(l.parts)
	if body == nil {
		return nil, errSectionsTooLarge
	}
	var m proto.Message
	if refusal := m.Parse(head); refusal != nil {
		return nil, refusal
	}
	to, refusal := l.addressOf(&m)
	if refusal != nil {
		return nil, refusal
	}
	if err := l.channel.Begin(0, to.exchange, to.key); err != nil {
		return nil, errorFor(err)
	}
	if refusal := c.buffer(len(head)); refusal != nil {
		return nil, refusal
	}
	l.staging.head = bytes.Clone(head)
	return body, nil
}

func (s *staging) pass(channel *session.Channel, data []byte) (rest []byte, err error) {
	for len(data) > 0 {
		if s.left > 0 {
			n := min(s.left, uint64(len(data)))
			if err := channel.Append(data[:n], false); err != nil {
				return nil, err
			}
			data, s.left = data[n:], s.left-n
			continue
		}
		start, ok := proto.ReadSectionStart(data)
		if !ok || !start.IsBody() {
			break
		}
		s.refusal = start.CheckAfter(s.last)
		if s.refusal != nil {
			return nil, nil
		}
		s.last, s.left = start.Type, start.Bytes
		s.sections++
		if s.sections == 1 && start.IsData() {
			s.prefix = bytes.Clone(data[:start.PrefixBytes])
			channel.StagePrefix(s.prefix)
			data, s.left = data[start.PrefixBytes:], s.left-uint64(start.PrefixBytes)
		}
	}
	if len(data) > session.MaxCommandBytes {
		s.refusal = errSectionsTooLarge
	}
	return data, nil
}

// finishStaging follows the last transfer of a delivery.
func (c *codec) finishStaging(l *link) error {
	refusal := c.publishStaged(l)
	l.receiving = false
	if refusal == nil {
		c.dropParts(l)
		return nil
	}
	if err := c.abandon(l); err != nil {
		return err
	}
	return c.reject(l, l.current, refusal)
}

func (c *codec) publishStaged(l *link) *proto.Error {
	s := l.staging
	switch {
	case s.refusal != nil:
		return s.refusal
	case s.left > 0:
		return errCutShort
	case l.current.transaction != "":
		return proto.Errorf(proto.InvalidField, "only the first transfer of a delivery may bring its transaction")
	}
	// An empty body stands in for the staged one, so that the sections around it are checked in their order.
	var m proto.Message
	if refusal := m.Parse(slices.Concat(s.head, proto.Describe(proto.ValueType, proto.Value{}).Append(nil), l.parts)); refusal != nil {
		return refusal
	}
	flags := publishFlags
	if s.prefix != nil && s.sections == 1 {
		m.BodyPrefix = s.prefix
		flags |= command.WithoutPrefix
	}
	properties, refusal := c.convert(&m)
	if refusal != nil {
		return refusal
	}
	if refusal := l.publishes.add(l, l.current); refusal != nil {
		return refusal
	}
	if err := l.channel.End(flags, properties, m.AppendStored(nil)); err != nil {
		l.publishes.takeBack()
		return errorFor(err)
	}
	return nil
}

// abandon forgets the delivery that has begun. What was staged of it goes with
// the link's channel, for which the link gets a new one.
func (c *codec) abandon(l *link) error {
	wasStaged := l.staging != nil
	l.receiving = false
	c.dropParts(l)
	if !wasStaged {
		return nil
	}
	l.channel.Close()
	c.numbers.giveBack(l.number)
	if err := l.channel.AwaitReleased(); err != nil {
		return err
	}
	return c.openConfirming(l)
}
