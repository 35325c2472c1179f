package amqp10

import (
	"math"
	"sync"

	"github.com/warren-broker/warren/internal/amqp"
	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/transport"
)

var queueFull = proto.Rejected(proto.Errorf(proto.ResourceLimitExceeded, "a queue is full and rejects publishes"))

// awaited is a run of deliveries with consecutive ids, of which arrival is the first.
type awaited struct {
	link *link
	arrival
	count uint32
}

// publishes are those of one channel that the machine has yet to answer, in
// order. The reader adds them, and the writer takes them.
type publishes struct {
	mu      sync.Mutex
	runs    fifo[awaited]
	failure *proto.Error // after which the channel answers no more
}

// add comes before the publish, so before its answer can.
func (p *publishes) add(l *link, a arrival) (refusal *proto.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil {
		return p.failure
	}
	if p.runs.len() > 0 {
		if run := p.runs.last(); run.link == l && run.settled == a.settled && run.id+run.count == a.id {
			run.count++
			return nil
		}
	}
	p.runs.push(awaited{l, a, 1})
	return nil
}

func (p *publishes) fail(cause *proto.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failure = cause
}

// takeBack undoes the last add, unless the channel's failure has taken it already.
func (p *publishes) takeBack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runs.len() == 0 {
		return
	}
	run := p.runs.last()
	run.count--
	if run.count == 0 {
		p.runs.dropLast()
	}
}

// take appends the runs of the oldest deliveries, up to so many.
func (p *publishes) take(taken []awaited, count uint32) []awaited {
	p.mu.Lock()
	defer p.mu.Unlock()
	for count > 0 && p.runs.len() > 0 {
		run := p.runs.first()
		part := *run
		part.count = min(run.count, count)
		taken = append(taken, part)
		count -= part.count
		run.id += part.count
		run.count -= part.count
		if run.count == 0 {
			p.runs.pop()
		}
	}
	return taken
}

// answerPublishes gives a run of confirmed messages one disposition.
func (c *codec) answerPublishes(out *transport.Output, p *publishes, e *session.Event) {
	switch e.Kind {
	case session.Confirmed:
		c.answered = p.take(c.answered[:0], e.Count)
		for _, run := range c.answered {
			run.writeOutcome(out, proto.Accepted)
		}
	case session.Refused:
		for _, run := range p.take(c.answered[:0], 1) {
			run.writeRefusal(out, e)
		}
	case session.Failed:
		cause := errorFor(e.Channel.State().Err)
		p.fail(cause)
		rejected := proto.Rejected(cause)
		for _, run := range p.take(nil, math.MaxUint32) {
			run.writeOutcome(out, rejected)
		}
	}
}

func (a *awaited) writeRefusal(out *transport.Output, e *session.Event) {
	if e.Reply == nil {
		a.writeOutcome(out, queueFull)
		return
	}
	l, cause := a.link, e.Reply.Err
	targetIsUseless := !l.anonymous && (cause.Code == amqp.NotFound || cause.Code == amqp.AccessRefused)
	switch {
	case cause.Code == amqp.NoRoute && l.target.isQueue:
		l.writeDetach(out, proto.Errorf(proto.ResourceDeleted, "queue '%s' has been deleted", l.target.key))
	case cause.Code == amqp.NoRoute:
		a.writeOutcome(out, proto.Released)
	case a.settled || targetIsUseless: // a settled delivery has no other way to be told
		l.writeDetach(out, proto.ErrorFor(cause))
	default:
		a.writeOutcome(out, proto.Rejected(proto.ErrorFor(cause)))
	}
}

// writeOutcome ends deliveries, and renews the link's credit when enough of it is free.
func (a *awaited) writeOutcome(out *transport.Output, outcome proto.Value) {
	l := a.link
	if l.detached.Load() {
		return
	}
	if a.transaction != "" {
		outcome = proto.InTransaction([]byte(a.transaction), outcome)
	}
	if !a.settled {
		d := proto.Disposition{Role: proto.Receiver, First: a.id, Last: a.id + a.count - 1, Settled: !l.settlesSecond, State: outcome}
		out.Bytes = d.AppendFrame(out.Bytes, l.session.channel)
	}
	l.finished += a.count
	if !l.isDueCredit() {
		return
	}
	l.window = l.findWindow() // the quota may have changed
	if l.isDueCredit() {
		l.creditEnd.Store(l.finished + l.window)
		_ = l.writeCredit(out) // it only appends
	}
}

// isDueCredit tells whether a quarter of the window is free. After it has shrunk, less than none may be.
func (l *link) isDueCredit() bool {
	free := int32(l.finished + l.window - l.creditEnd.Load())
	return free > int32((l.window-1)/4)
}

// findWindow allows a quarter of a second's messages at the vhost's rate. Those
// that wait for the rate stop the reader, and with it the connection's consumers.
func (l *link) findWindow() uint32 {
	var rate int64
	conn := l.codec.conn
	conn.Config.Broker.Query(func(view command.View) {
		vhost, _ := view.VHost(conn.Peer.VHost)
		rate = vhost.Quotas[command.MaxPublishRate]
	})
	if rate <= 0 || l.node != messageNode {
		return linkCredit
	}
	return uint32(min(max(rate/4, 1), linkCredit))
}

func (l *link) writeCredit(out *transport.Output) error {
	if l.detached.Load() {
		return nil
	}
	received := l.received.Load()
	return l.session.writeFlow(out, proto.Flow{
		Handle: proto.Some(l.handle), DeliveryCount: proto.Some(received), LinkCredit: proto.Some(l.creditEnd.Load() - received),
	})
}

// answer is for a delivery that the reader has dealt with by itself.
func (c *codec) answer(l *link, a arrival, outcome proto.Value) {
	c.onWriter(func(out *transport.Output) error {
		run := awaited{l, a, 1}
		run.writeOutcome(out, outcome)
		return nil
	})
}

// reject ends the link for a delivery that is settled, which cannot be told otherwise.
func (c *codec) reject(l *link, a arrival, cause *proto.Error) error {
	c.doom(a.transaction, cause)
	if a.settled {
		return c.failLink(l, cause)
	}
	c.answer(l, a, proto.Rejected(cause))
	return nil
}
