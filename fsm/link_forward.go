package fsm

import (
	"cmp"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

// forwarding is the state of a channel that publishes for a link.
type forwarding struct {
	command.ForwardLink
	Next command.Mark // zero if the source marks no messages
}

func (m *Machine) forwardedLink(ch *channel) (*link, *amqp.Error) {
	f := &ch.Forwarding
	if v := m.vhosts.get(f.VHost); v != nil {
		if l := v.links.get(f.Key); l != nil && l.Claim == f.Claim {
			return l, nil
		}
	}
	return nil, notLinkOwner()
}

// admitForwarded tells whether a link's message is new, and records its mark if
// so. Only a message that every queue and delayed exchange will take gets that far.
func (m *Machine) admitForwarded(ch *channel, x *exchange, a *arrival, queues []*queueState) (isNew bool, err *amqp.Error) {
	l, err := m.forwardedLink(ch)
	if err != nil {
		return false, err
	}
	f := &ch.Forwarding
	mark := f.takeMark()
	if l.Seen.has(mark) {
		m.confirm(ch)
		return false, nil
	}
	if m.unroutable(queues) && (f.MustRoute || m.awaitsBinding(x, a)) {
		return false, amqp.ChannelError(amqp.NotFound, "a message to %s reached no queue", x.describe())
	}
	for _, q := range queues {
		if q.refuses(1, int64(a.Message.BodyBytes)) {
			return false, amqp.ChannelError(amqp.ResourceError, "%s is full", q.describe())
		}
	}
	if holder := m.fullHolder(); holder != nil {
		return false, amqp.ChannelError(amqp.ResourceError, "%s is full", holder.describe())
	}
	if mark.Number != 0 {
		l.Seen.add(mark, f.Window)
	}
	return true, nil
}

// awaitsBinding keeps a federated backlog while its exchange has no binding at
// all, as between the deletion of a queue and its new declare.
func (m *Machine) awaitsBinding(x *exchange, a *arrival) bool {
	return m.has(linksAwaitBindings) && x.bindings == 0 && m.header(a, command.ReceivedFrom).Kind != 0
}

// marks is a set of messages of one series. The highest number alone would not
// do: a message that someone takes from the upstream queue and gives back
// arrives late, and is still new.
type marks struct {
	Series string
	Spans  []span // ascending, and mostly just one
}

type span struct{ First, Last uint64 }

func (s *marks) find(number uint64) (int, bool) {
	i, _ := slices.BinarySearchFunc(s.Spans, number, func(s span, n uint64) int { return cmp.Compare(s.Last, n) })
	return i, i < len(s.Spans) && s.Spans[i].First <= number
}

func (s *marks) has(mark command.Mark) bool {
	_, found := s.find(mark.Number)
	return found && mark.Series == s.Series
}

// add takes a mark that the set lacks. Past maxSpans it forgets the oldest,
// which can cause a repeat but never a loss.
func (s *marks) add(mark command.Mark, maxSpans int) {
	if mark.Series != s.Series {
		*s = marks{Series: mark.Series}
	}
	i, _ := s.find(mark.Number)
	if i > 0 && s.Spans[i-1].Last+1 == mark.Number {
		s.Spans[i-1].Last++
		return
	}
	s.Spans = slices.Insert(s.Spans, i, span{mark.Number, mark.Number})
	s.Spans = s.Spans[max(len(s.Spans)-max(maxSpans, 1), 0):]
}

func (s *marks) highest() command.Mark {
	if len(s.Spans) == 0 {
		return command.Mark{}
	}
	return command.Mark{Series: s.Series, Number: s.Spans[len(s.Spans)-1].Last}
}
