package federation

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// A buffer is the queue that a link makes at its source, to hold what an
// exchange routes while the link is away. retire.go has how one ends.

// bufferName is RabbitMQ's, so that either make of downstream can take over from the other.
func bufferName(f *links.Federation, vhost, upstreamVHost string) string {
	name := "federation: " + f.Exchange + " -> " + f.Cluster
	switch {
	case vhost != upstreamVHost:
		return name + ":" + vhost + ":" + f.Downstream.Name
	case f.Exchange != f.Downstream.Name:
		return name + ":" + f.Downstream.Name
	default:
		return name
	}
}

func bufferArguments(f *links.Federation, upstream *site) amqp.Table {
	arguments := amqp.Table{}.Append("x-internal-purpose", amqp.String("federation")).Append("x-queue-type", amqp.String(f.QueueType))
	if f.QueueType == "quorum" {
		// RabbitMQ 4 would otherwise drop a message that 20 reconnects have caught in flight.
		limit := int64(-1)
		if upstream.lacksUnlimitedDeliveries() {
			limit = math.MaxInt32
		}
		arguments = arguments.Append("x-delivery-limit", amqp.Int64(limit))
	}
	if f.ExpiresMillis > 0 {
		arguments = arguments.Append("x-expires", amqp.Int64(f.ExpiresMillis))
	}
	if f.MessageTTLMillis >= 0 {
		arguments = arguments.Append("x-message-ttl", amqp.Int64(f.MessageTTLMillis))
	}
	return arguments
}

// lacksUnlimitedDeliveries tells a RabbitMQ to which a delivery limit of -1
// means that a message is dropped the first time that it comes back.
func (s *site) lacksUnlimitedDeliveries() bool { return !s.isWarren && s.majorVersion < 4 }

// nameBuffer records the buffer before it is made. It keeps its name when the
// cluster is renamed, but a copy of the cluster gets a buffer of its own.
func (r *runner) nameBuffer(ctx context.Context, link links.Link, name string, at *site) error {
	old, next := r.checkpoint, r.checkpoint
	next.Link, next.Buffer, next.BufferVHost = link, name, at.uri.VHost
	next.ClusterID, next.UpstreamCluster = r.cluster().ID, at.cluster
	hadOne := old.Buffer != "" && old.ClusterID == next.ClusterID
	if hadOne && old.BufferVHost == next.BufferVHost {
		next.Buffer = old.Buffer
	}
	if longest := amqp.MaxShortString - len(" A"); len(next.Buffer) > longest {
		return fmt.Errorf("the names in %q are too long: together they may have %d bytes", next.Buffer, longest)
	}
	if hadOne && !old.SharesSource(next) && r.keepsBacklogs() {
		return r.leaveBuffer(ctx, next)
	}
	r.checkpoint = next
	return r.save()
}

// keepsBacklogs tells that no node is left that would delete a removed link's buffer with its messages.
func (r *runner) keepsBacklogs() bool { return r.cluster().MachineVersion >= 2 }

// leaveBuffer moves the link on to the next checkpoint. The present one becomes
// that of a removed link, and so a runner of its own clears its buffer away.
func (r *runner) leaveBuffer(ctx context.Context, next links.Checkpoint) error {
	id := linkID{r.id.vhost, fmt.Sprintf("%s, former buffer %s", r.id.key, rand.Text())}
	former, err := openLease(ctx, r.config.Broker, id, func(error) {})
	if err != nil {
		return err
	}
	defer former.close() // only then may a runner claim it
	if _, err := former.claim(); err != nil {
		return err
	}
	old := r.checkpoint
	old.Stream = links.StreamPlace{}
	status := command.LinkStatus{URI: old.Link.SourceURIs()[0].Shown}
	if err := former.report(status, old.Encode(r.cluster().MachineVersion)); err != nil {
		return err
	}
	r.catalog.fresh() // a new record is no change of settings, so the service would not notice it
	r.checkpoint = next
	r.checkpoint.Letter = ""
	return r.save()
}

func (l *exchangeLink) declareBuffer(ctx context.Context, link links.Link) error {
	if err := l.nameBuffer(ctx, link, bufferName(l.settings, l.id.vhost, l.upstream.uri.VHost), l.upstream); err != nil {
		return err
	}
	buffer := command.Queue{Name: l.checkpoint.Buffer, Durable: true, Arguments: bufferArguments(l.settings, l.upstream)}
	reply, err := l.upstream.do(ctx, command.DeclareQueue{Queue: buffer})
	if l.dropsReturnedMessages(err) {
		next := l.checkpoint
		next.Buffer += " 2"
		if err := l.leaveBuffer(ctx, next); err != nil {
			return err
		}
		return l.declareBuffer(ctx, link)
	}
	if hasCode(err, amqp.PreconditionFailed) {
		if kept, missing := l.upstream.do(ctx, checkQueue(buffer.Name)); missing == nil {
			l.status.warn(fmt.Errorf("the buffer keeps its earlier arguments, for making it anew would lose messages: %w", err))
			reply, err = kept, nil
		}
	}
	if err != nil {
		return fmt.Errorf("declare the buffer: %w", err)
	}
	l.status.setReady(reply.Messages)
	l.rebinding.noteBuffer(reply.Messages)
	return nil
}

// dropsReturnedMessages tells, by the refusal of a declare, a buffer that has a
// delivery limit of -1 where that is taken literally. It must be replaced.
func (l *exchangeLink) dropsReturnedMessages(refusal error) bool {
	return l.upstream.lacksUnlimitedDeliveries() && hasCode(refusal, amqp.PreconditionFailed) &&
		strings.Contains(refusal.Error(), "'x-delivery-limit'") && strings.HasSuffix(refusal.Error(), "'-1'")
}

// consumeWithMarks is for a Warren upstream, which admits one link to a buffer.
func (r *runner) consumeWithMarks(ctx context.Context, upstream *site, prefetch int) (switchable, error) {
	info, _ := readLink(r.config.Broker, r.id)
	request := command.LinkRequest{
		Link:  fmt.Sprintf("%s %q %s", r.cluster().ID, r.id.vhost, r.id.key),
		Claim: int64(r.claim), Highest: info.Highest, NewSeries: rand.Text(),
	}
	arguments := upstream.patient(amqp.Table{}.Append(command.LinkArgument, request.Value()))
	source, err := upstream.consume(ctx, r.checkpoint.Buffer, prefetch, arguments)
	if hasCode(err, amqp.AccessRefused) && sleep(ctx, 50*time.Millisecond) == nil {
		// The refusal has cut off a former owner, if there was one.
		return upstream.consume(ctx, r.checkpoint.Buffer, prefetch, arguments)
	}
	return source, err
}

// takeMark moves a message's mark out of its headers. Only Warren sets one: from another broker it would be a publisher's.
func takeMark(m *message, p *amqp.Properties, upstream *site) {
	if mark, found := p.Headers.Get(command.MarkHeader); found && upstream.isWarren {
		m.mark, p.Headers = command.ParseMark(mark), p.Headers.Without(command.MarkHeader)
	}
}
