package fsm

import (
	"cmp"
	"slices"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/queue"
)

// This file has both sides of a link between two queues.

// publishToQueue gives a link's message to the link's queue, whatever its address.
func (m *Machine) publishToQueue(ch *channel, a *arrival, p *amqp.Properties, e *command.Envelope) (err *amqp.Error) {
	f, v := &ch.Forwarding, ch.connection.vhost
	q := v.queue(f.Queue)
	if q == nil {
		return v.notFound("queue", f.Queue)
	}
	a.TTL, err = m.checkProperties(ch, p)
	if err != nil {
		return err
	}
	changes := command.Changes{Chunks: ch.Staged}
	if f.KeepsDeaths && p.Flags&amqp.HasExpiration == 0 {
		adoptDeaths(&changes, q, e, p.Headers)
	}
	a.Message.Overlay = changes.Overlay()
	queues := []*queueState{q}
	if m.publishMustWait(ch, queues) {
		return nil
	}
	ch.Staged, ch.StagedBytes = nil, 0
	l, err := m.forwardedLink(ch)
	if err != nil {
		return err
	}
	if mark := f.takeMark(); !l.Seen.has(mark) {
		if !q.hasRoomForLinked(a.Message) {
			return amqp.ChannelError(amqp.ResourceError, "%s is full", q.describe())
		}
		if mark.Number != 0 {
			l.Seen.add(mark, f.Window)
		}
		l.Placed++
		m.count(ch, nil, command.Published)
		a.hasRoom = true
		m.enqueue(q, a)
	}
	m.confirm(ch)
	return nil
}

func (f *forwarding) takeMark() command.Mark {
	mark := f.Next
	if mark.Number != 0 {
		f.Next.Number++
	}
	return mark
}

// hasRoomForLinked lets a link push no message out. One that a consumer takes at once needs no room.
func (q *queueState) hasRoomForLinked(message command.Message) bool {
	return q.hasRoomForRedriven(message) || q.ready.Len() == 0 && q.demand().Idle
}

// adoptDeaths makes another broker's x-death the machine's own record, so that
// its counts go on and a redrive finds the way back.
func adoptDeaths(c *command.Changes, q *queueState, e *command.Envelope, headers amqp.Table) {
	history, _ := headers.Get("x-death")
	var deaths []command.Death
	for element := range history.Elements() {
		death, ok := parseDeath(element)
		if !ok || len(deaths) == maxDeaths {
			return
		}
		deaths = append(deaths, death)
	}
	// Dead-lettering cannot have brought such a message here, so a client has copied the header.
	if len(deaths) == 0 || q.vhost.machine.isCycle(deaths, q) {
		return
	}
	first := slices.IndexFunc(deaths, func(d command.Death) bool {
		return d.Queue == textIn(headers, "x-first-death-queue") && d.Reason == textIn(headers, "x-first-death-reason")
	})
	if first < 0 {
		first = len(deaths) - 1
	}
	c.Deaths, c.FirstDeath, c.Exchange, c.RoutingKey = deaths, first, string(e.Exchange), string(e.RoutingKey)
}

func parseDeath(element amqp.Value) (d command.Death, ok bool) {
	entry, _ := element.Table()
	d.Queue, d.Reason, d.Exchange = textIn(entry, "queue"), textIn(entry, "reason"), textIn(entry, "exchange")
	d.OriginalExpiration = textIn(entry, "original-expiration")
	count, _ := entry.Get("count")
	times, _ := count.Int()
	at, _ := entry.Get("time")
	seconds, _ := at.Timestamp()
	d.Count, d.Wall = uint64(times), command.Millis(seconds)*1000
	keys, _ := entry.Get("routing-keys")
	for _, key := range appendKeys(nil, keys) {
		d.RoutingKeys = append(d.RoutingKeys, string(key))
	}
	return d, d.Queue != "" && d.Reason != "" && times > 0 && len(d.RoutingKeys) > 0 && len(d.Exchange) <= amqp.MaxShortString
}

func textIn(table amqp.Table, name string) string {
	value, _ := table.Get(name)
	text, _ := value.Text()
	return text
}

// admitHandOver reads the argument of a consumer that fills a link's buffer. Its
// prefetch count is all that it may take, since nothing is acked.
func (m *Machine) admitHandOver(ch *channel, q *queueState, r *consumerRecord) *amqp.Error {
	buffer := textIn(r.Arguments, command.HandOverArgument)
	if buffer == "" || !m.has(queuesAreLinked) {
		return nil
	}
	if q.isStream() || ch.linkBuffer(buffer) == nil {
		return invalidArgument(command.HandOverArgument, q.describe(), "it needs a queue, and a buffer that a link reads on the same channel")
	}
	r.HandsOverTo, r.Credit = buffer, linkCredit{On: true, Left: uint32(cmp.Or(r.Prefetch, 1))}
	return ch.connection.allow(write, "queue", buffer)
}

// linkBuffer finds a queue that the channel reads for a link. That has no other consumer, so it hands nothing on.
func (ch *channel) linkBuffer(name string) *queueState {
	q := ch.connection.vhost.queue(name)
	if q == nil || q.isStream() || len(q.consumers) == 0 || q.consumers[0].LinkClaim == 0 || q.consumers[0].channel != ch {
		return nil
	}
	return q
}

// handOver moves a message into a link's buffer, in place of delivering it. There
// it is the link's alone: after a lost ack, no consumer of this site gets it too.
func (m *Machine) handOver(c *consumer, item *queue.Item) bool {
	buffer := c.channel.linkBuffer(c.HandsOverTo)
	if buffer == nil || !buffer.hasRoomForRedriven(item.Message) {
		return false
	}
	c.Credit.spend()
	c.queue.freeKey(item.Number)
	m.count(nil, c.queue, command.DeliveredNoAck)
	m.enqueue(buffer, &arrival{Message: item.Message, TTL: queue.Unlimited, hasRoom: true})
	return true
}

// demand leaves out consumers with a negative priority, which is how links consume.
func (q *queueState) demand() command.Demand {
	d := command.Demand{Ready: q.ready.Len()}
	for _, c := range q.consumers[:min(len(q.consumers), capacitySample)] {
		if c.Priority >= 0 {
			d.HasConsumers = true
			d.Idle = d.Idle || c.isActive() && c.hasCredit() && c.channelHasRoom()
		}
	}
	return d
}

func (w view) Demand(vhost, name string) command.Demand {
	if q := w.vhost(vhost).queue(name); q != nil {
		return q.demand()
	}
	return command.Demand{}
}
