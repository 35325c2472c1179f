package fsm

import (
	"cmp"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
	"github.com/warren-broker/warren/routing"
)

// This file is the upstream's side of a federation link.

// relayIndex is a fanout for the messages that may go on to one downstream.
type relayIndex struct {
	routing.Index[*destination]
	rule command.HopRule
}

func (x relayIndex) Match(m *routing.Message, out []*destination) []*destination {
	if !x.rule.Passes(m.Headers) {
		return out
	}
	return x.Index.Match(m, out)
}

func newRelayIndex(arguments amqp.Table) relayIndex {
	fanout, _ := routing.NewIndex[*destination](routing.Fanout)
	rule, _ := command.ParseHopRule(arguments)
	return relayIndex{fanout, rule}
}

func checkRelay(x command.Exchange, description string) *amqp.Error {
	if _, ok := command.ParseHopRule(x.Arguments); !ok && x.Type == command.RelayType {
		return invalidArgument("x-max-hops", description, "expected an integer")
	}
	return nil
}

func (x *exchange) checkEquivalentRelay(wanted command.Exchange) *amqp.Error {
	rule, _ := command.ParseHopRule(wanted.Arguments)
	if relay, ok := x.index.(relayIndex); ok && relay.rule.MaxHops != rule.MaxHops {
		return inequivalentArgument("x-max-hops", x.describe(), wanted.Arguments, x.Arguments)
	}
	return nil
}

// admitConsumer is consumerRecord.check, and more for the consumer of a link
// from another Warren. That one starts only when no message is out with anyone
// else, or it would get later messages before earlier ones.
func (m *Machine) admitConsumer(ch *channel, q *queueState, r *consumerRecord) *amqp.Error {
	value, given := r.Arguments.Get(command.LinkArgument)
	if !given {
		return cmp.Or(r.check(q), m.admitHandOver(ch, q, r))
	}
	request, ok := command.ParseLinkRequest(value)
	if !ok {
		return invalidArgument(command.LinkArgument, q.describe(), "not a link request of version 1")
	}
	if len(q.consumers) > 0 || q.unacked > 0 {
		if q.hasOtherLink(request.Link) {
			return amqp.ChannelError(amqp.AccessRefused, "another link reads %s: two upstreams may lead to one cluster, or two downstreams share a name", q.describe())
		}
		m.displaceLink(ch, q, request.Claim)
		return amqp.ChannelError(amqp.AccessRefused, "%s in exclusive use", q.describe())
	}
	r.Exclusive, r.LinkClaim = true, request.Claim
	if err := r.check(q); err != nil {
		return err
	}
	// A downstream that has seen more than was ever offered knows a history that
	// a restore has undone. Its numbers may by now belong to new messages.
	if seen := request.Highest; q.Series == "" || seen.Series == q.Series && seen.Number > q.HighestOffered {
		q.Series = request.NewSeries
	}
	return nil
}

// hasOtherLink keeps two links from displacing each other in turn, and each repeating the other's messages.
func (q *queueState) hasOtherLink(link string) bool {
	if len(q.consumers) == 0 {
		return false
	}
	value, _ := q.consumers[0].Arguments.Get(command.LinkArgument)
	holder, isLink := command.ParseLinkRequest(value)
	return isLink && holder.Link != link
}

// displaceLink cuts off a link's former owner, whose connection may be dead
// without our knowing it yet.
func (m *Machine) displaceLink(by *channel, q *queueState, claim int64) {
	if len(q.consumers) == 0 {
		return
	}
	if c := q.consumers[0]; c.LinkClaim != 0 && c.LinkClaim < claim && c.channel.connection != by.connection {
		m.failConnection(c.channel.connection, 0, 0, amqp.ConnectionError(amqp.ConnectionForced, "the link has connected anew"))
	}
}

// offer marks a delivery to a link. The effect is nil on other nodes.
func (q *queueState) offer(item *queue.Item, effect *command.Effect) {
	q.HighestOffered = max(q.HighestOffered, item.Number)
	if effect != nil {
		effect.Headers = effect.Headers.Append(command.MarkHeader, command.Mark{Series: q.Series, Number: item.Number}.Value())
	}
}
