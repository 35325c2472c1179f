package api

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/links"
	"github.com/warren-broker/warren/internal/manage/rates"
	settings "github.com/warren-broker/warren/queue"
)

const (
	// recentDrops is how long a drop counts as a present problem.
	recentDrops command.Millis = 15 * 60 * 1000

	// A queue that grows past so many messages is reported without patience.
	largeBacklog = 1000
)

func (e *examination) examineVHost(vhost *command.VHostInfo) {
	for _, quota := range vhost.QuotasReached {
		e.found(problem{
			Severity: warning, Kind: "vhost_blocked", VHost: vhost.Name, Next: commandLine("list queues", vhost.Name),
			Summary: fmt.Sprintf("The publishers of vhost %q are held back.", vhost.Name),
			Cause:   fmt.Sprintf("It is at its limit %s of %d.", quota, vhost.Quotas[quota]),
		})
	}
	for q := range paged.Queues(e.Broker, vhost.Name) {
		e.examineBacklog(&q, e.examineConsumers(&q))
		e.examineDeadLetters(&q)
		if q.Type != command.Stream { // whose retention is no loss
			e.examineDrops(q.LastDrop, &q.Drops, problem{VHost: q.VHost, Queue: q.Name})
		}
	}
	for x := range paged.Exchanges(e.Broker, vhost.Name) {
		e.examineDrops(x.LastDrop, &x.Drops, problem{VHost: x.VHost, Exchange: cmp.Or(x.Name, defaultExchange)})
	}
	if e.has(monitoringOrPolicymaker) {
		for _, l := range links.Reports(e.Broker, vhost.Name) {
			e.examineLink(&l)
		}
	}
}

// isStuck spares a slow consumer with a large prefetch, whose deliveries are old while it works.
func isStuck(c *consumer, now, patience command.Millis) bool {
	return c.UnackedSince != 0 && now-c.UnackedSince >= patience && now-c.Acks.Last >= patience
}

func (e *examination) examineConsumers(q *command.QueueInfo) (stuck int) {
	if q.Unacked == 0 {
		return 0
	}
	for _, c := range paged.Read(e.Broker, func(v command.View) []consumer { return v.QueueConsumers(q.VHost, q.Name) }) {
		if !isStuck(&c, e.now, e.patience) {
			continue
		}
		stuck++
		e.found(problem{
			Severity: warning, Kind: "stuck_consumer", VHost: q.VHost, Queue: q.Name, Connection: c.Connection.Name, size: int64(e.now - c.UnackedSince),
			Summary: fmt.Sprintf("Consumer %q of %s is stuck.", c.Tag, inVHost("queue", q.Name, q.VHost)),
			Cause: fmt.Sprintf("It holds %s, the oldest for %s, and acks nothing. It is user %q on %s. Closing its connection requeues them.",
				english.Plural(c.Unacked, "unacked message", ""), e.since(c.UnackedSince), c.Connection.User, c.Connection.PeerHost),
			Next: commandLine("close", "", c.Connection.Name),
		})
	}
	return stuck
}

// examineBacklog passes over streams, which keep their messages.
func (e *examination) examineBacklog(q *command.QueueInfo, stuck int) {
	isOld := q.OldestAt != 0 && e.now-q.OldestAt >= e.patience
	if q.Type == command.Stream || q.Ready == 0 || !isOld && q.Ready < largeBacklog {
		return
	}
	// A queue in which messages wait out a time to live, on their way to another, is not meant to be read.
	if s := settings.SourcesOf(q).Settings(); q.Consumers == 0 && s.MessageTTL != settings.Unlimited && s.HasDeadLetterExchange {
		return
	}
	reading := e.Rates.Queue(q)
	p := problem{VHost: q.VHost, Queue: q.Name, Next: commandLine("queue", q.VHost, q.Name), size: q.Ready}
	holds := english.Plural(int(q.Ready), "ready message", "")
	if q.OldestAt != 0 {
		holds += fmt.Sprintf(", the oldest published %s ago", e.since(q.OldestAt))
	}
	switch growth := reading.Rates[rates.Ready]; {
	case growth > 0:
		p.Severity, p.Kind, p.Cause = warning, "growing_queue", e.whyGrowing(q, &reading, stuck)
		p.Summary = fmt.Sprintf("The %s grows by %.1f/s. It has %s.", inVHost("queue", q.Name, q.VHost), growth, holds)
	case q.Consumers == 0 && growth == 0:
		p.Severity, p.Kind, p.Cause = notice, "no_consumer", "Its application is not running, or consumes from another name."
		p.Summary = fmt.Sprintf("The %s has no consumer. It has %s.", inVHost("queue", q.Name, q.VHost), holds)
	default:
		return
	}
	e.found(p)
}

func (e *examination) whyGrowing(q *command.QueueInfo, reading *rates.Reading, stuck int) string {
	var cause string
	switch {
	case q.Consumers == 0:
		cause = "It has no consumer."
	case stuck > 0:
		cause = fmt.Sprintf("Of its %s, %d stuck.", english.Plural(q.Consumers, "consumer", ""), stuck)
	default:
		cause = fmt.Sprintf("Its consumers take %.1f/s of the %.1f/s that come. Add consumers, or raise their prefetch.",
			sum(deliveryStatistics[0], reading.Rates[:]), reading.Rates[command.Routed])
	}
	switch inflows := e.inflows(q); {
	case len(inflows) == 0:
		return cause
	case inflows[0].DeadLettersOf != "":
		return cause + fmt.Sprintf(" Most are dead letters of queue %q.", inflows[0].DeadLettersOf)
	case inflows[0].Host != "":
		return cause + fmt.Sprintf(" Most come from user %q on %s, through exchange %q.", inflows[0].User, inflows[0].Host, cmp.Or(inflows[0].Exchange, defaultExchange))
	default:
		return cause + fmt.Sprintf(" Most come through exchange %q.", cmp.Or(inflows[0].Exchange, defaultExchange))
	}
}

func (e *examination) examineDeadLetters(q *command.QueueInfo) {
	if q.DeadLetters == 0 || q.DeadLetterWait.Reason == "" {
		return
	}
	e.found(problem{
		Severity: warning, Kind: "dead_letters", VHost: q.VHost, Queue: q.Name, size: q.DeadLetters,
		Summary: fmt.Sprintf("The %s holds %s that no queue takes.", inVHost("queue", q.Name, q.VHost), english.Plural(int(q.DeadLetters), "dead letter", "")),
		Cause:   q.DeadLetterWait.String(), Next: commandLine("browse --dead-letters", q.VHost, q.Name),
	})
}

var dropCauses = map[command.DropReason]string{
	command.DropExpired:       "Their time to live ended, and there is no dead-letter exchange.",
	command.DropMaxLength:     "It is at its length limit, and the oldest messages make room.",
	command.DropDeliveryLimit: "They came back from consumers too often, and there is no dead-letter exchange.",
	command.DropRejected:      "Consumers rejected them, and there is no dead-letter exchange.",
	command.DropCycle:         "They were dead letters that led back to a queue that they had died in.",
	command.DropUnroutable:    "No binding matched them.",
	command.DropRefused:       "It is full, and turns new messages away.",
}

// examineDrops completes a problem that names a queue or an exchange.
func (e *examination) examineDrops(last command.LastDrop, drops *command.Drops, p problem) {
	if last.Wall == 0 || e.now-last.Wall > recentDrops {
		return
	}
	p.Severity, p.Kind, p.Cause, p.size = warning, "drops", dropCauses[last.Reason], int64(drops[last.Reason])
	if last.Reason == command.DropExpired || last.Reason == command.DropRejected || last.Reason == command.DropUnroutable {
		p.Severity = notice // applications do these on purpose
	}
	object := inVHost("queue", p.Queue, p.VHost)
	p.Next = commandLine("queue", p.VHost, p.Queue)
	if p.Queue != "" && last.Reason == command.DropUnroutable {
		p.Cause = "They were dead letters that no queue took, and its strategy is at-most-once."
	}
	if p.Exchange != "" {
		object, p.Next = inVHost("exchange", p.Exchange, p.VHost), commandLine("explain --unroutable", p.VHost, p.Exchange)
	}
	p.Summary = fmt.Sprintf("The %s has dropped %s as %s, the last %s ago.", object, english.Plural(int(p.size), "message", ""), last.Reason, e.since(last.Wall))
	e.found(p)
}

func (e *examination) examineLink(l *links.Report) {
	if l.State != links.Failing {
		return
	}
	p := problem{Severity: warning, Kind: "link_down", VHost: l.VHost, Cause: l.Error, size: int64(l.Backlog)}
	if l.Shovel != nil {
		p.Summary, p.Next = fmt.Sprintf("The %s is down.", inVHost("shovel", l.Shovel.Name, l.VHost)), commandLine("shovel list", l.VHost)
	} else {
		names, kind := l.Names(), "exchange"
		if l.Queue != nil {
			kind = "queue"
		}
		p.Summary = fmt.Sprintf("The link from upstream %q to %s is down.", names.Upstream, inVHost(kind, names.Name, l.VHost))
		p.Next = commandLine("link list", l.VHost)
	}
	e.found(p)
}
