package restore

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/session"
	"github.com/warren-broker/warren/queue"
)

const (
	browsePage = 4096

	// A batch waits for its confirms, and is followed by a look at the alarms.
	batchMessages = 1024
	batchBytes    = 16 << 20
)

// stillQueued finds the messages of the backup that have never left the queue. In
// the cluster that a backup is from, a message's place in the log identifies it.
func (r *restorer) stillQueued(old, live *command.QueueInfo) map[command.Extent]int {
	present := map[command.Extent]int{}
	taken := r.old.Cluster()
	if live.ID != old.ID || paged.Read(r.broker, command.View.Cluster).ID != taken.ID {
		return present
	}
	for _, browse := range []func(command.View, string, string, int) iter.Seq[command.QueuedMessage]{command.View.Browse, command.View.BrowseDeadLetters} {
		for skip, more := 0, true; more; {
			more = false
			r.broker.Query(func(v command.View) {
				for queued := range browse(v, live.VHost, live.Name, skip) {
					if queued.Message.Extent.Index <= taken.Index {
						present[queued.Message.Extent] = 1
					}
					skip++
					more = skip%browsePage == 0
					if more {
						break
					}
				}
			})
		}
	}
	// These come last, since a consumer may have got them during the browse.
	for _, m := range paged.Read(r.broker, func(v command.View) []command.Message { return v.Taken(live.VHost, live.Name) }) {
		present[m.Extent] = 1
	}
	return present
}

func (r *restorer) restoreMessages(ctx context.Context, old, live *command.QueueInfo, report *QueueReport) error {
	present := r.stillQueued(old, live)
	send := r.rehearsal(old, live, report)
	var out *sender
	if !r.DryRun && old.Messages() > 0 {
		var err error
		out, err = r.openSender(ctx, report)
		if err != nil {
			return err
		}
		defer out.publisher.Close()
		send = func(m command.Message) error { return out.send(ctx, m) }
	}
	for message := range r.backup.OfQueue(r.VHost, old.Name) {
		report.InBackup++
		if present[message.Extent] > 0 {
			present[message.Extent]--
			report.Present++
		} else if err := send(message); err != nil {
			return err
		}
	}
	if out != nil {
		if err := out.flush(ctx); err != nil {
			return err
		}
	}
	if report.InBackup < old.Ready {
		return fmt.Errorf("only %d of the %d messages of queue %q can be read from the backup", report.InBackup, old.Ready, old.Name)
	}
	return nil
}

// rehearsal counts what a queue has room for now.
func (r *restorer) rehearsal(old, live *command.QueueInfo, report *QueueReport) func(command.Message) error {
	from := queue.SourcesOf(live)
	if !report.Exists {
		from = r.sourcesOfNew(old, report.Name)
	}
	limit := from.Settings().LengthLimit
	messages, bytes := int(live.Ready+live.DeadLetters), live.ReadyBytes+live.DeadLetterBytes
	return func(m command.Message) error {
		if limit.Exceeded(messages+1, bytes+int64(m.BodyBytes)) {
			report.Refused++
			return nil
		}
		messages, bytes = messages+1, bytes+int64(m.BodyBytes)
		report.Restored++
		return nil
	}
}

// sourcesOfNew is what would configure a queue that the restore declares.
func (r *restorer) sourcesOfNew(old *command.QueueInfo, name string) queue.Sources {
	from := queue.Sources{Type: old.Type, Arguments: old.Arguments}
	if r.hasVHost() {
		r.broker.Query(func(v command.View) {
			from.Policy, from.OperatorPolicy = v.PoliciesOfNewQueue(r.ToVHost, name, old.Type)
		})
	} else {
		from.Policy, from.OperatorPolicy = r.old.PoliciesOfNewQueue(r.VHost, name, old.Type)
	}
	return from
}

// load reads a message as it was published, and gives the rest as an overlay.
func (r *restorer) load(m command.Message) (envelope command.Envelope, overlay command.Overlay, err error) {
	stored, err := r.backup.Read(m.Extent)
	if err == nil {
		err = envelope.Parse(stored)
	}
	if err != nil {
		return envelope, "", err
	}
	changes := m.Overlay.Changes()
	var start []byte
	for _, extent := range changes.Chunks {
		chunk, err := r.backup.Read(extent)
		if err != nil {
			return envelope, "", err
		}
		start = append(start, chunk...)
	}
	envelope.Body, changes.Chunks = append(start, envelope.Body...), nil
	return envelope, changes.Overlay(), nil
}

// restoreDelayed publishes to a new exchange what it held, whose delays begin again.
func (r *restorer) restoreDelayed(ctx context.Context, exchange string) error {
	for message := range r.backup.OfExchange(r.VHost, exchange) {
		if !r.DryRun && r.newExchanges[exchange] {
			envelope, _, err := r.load(message)
			if err != nil {
				return err
			}
			envelope.Exchange = []byte(exchange)
			if _, err := r.client.Publish(ctx, envelope); err != nil {
				return err
			}
		}
		r.report.Created["delayed message"]++
	}
	return nil
}

// sender fills one queue.
type sender struct {
	*restorer
	publisher *session.Publisher
	queue     *QueueReport
	batch     []command.Message
	bytes     int

	answers chan bool // has room for a whole batch
	failed  chan error
}

func (r *restorer) openSender(ctx context.Context, report *QueueReport) (s *sender, err error) {
	s = &sender{restorer: r, queue: report, answers: make(chan bool, batchMessages), failed: make(chan error, 1)}
	var once sync.Once
	s.publisher, err = session.OpenPublisher(ctx, r.broker, r.ToVHost, session.AsBroker(), session.Answers{
		Answered: func(accepted bool) { s.answers <- accepted },
		Failed:   func(cause error) { once.Do(func() { s.failed <- cause }) },
	})
	return s, err
}

func (s *sender) send(ctx context.Context, m command.Message) error {
	s.batch, s.bytes = append(s.batch, m), s.bytes+int(m.BodyBytes)
	if len(s.batch) < batchMessages && s.bytes < batchBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *sender) flush(ctx context.Context) error {
	if len(paged.Read(s.broker, command.View.Alarms)) > 0 {
		return errors.New("a node is low on disk space or memory")
	}
	if err := s.publisher.Batch(ctx, s.publishBatch); err != nil {
		return err
	}
	for range s.batch {
		select {
		case accepted := <-s.answers:
			if accepted {
				s.queue.Restored++
			} else {
				s.queue.Refused++
			}
		case err := <-s.failed:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	s.batch, s.bytes = s.batch[:0], 0
	return nil
}

func (s *sender) publishBatch(ch *session.Channel) error {
	var mode command.Reinstate
	for _, m := range s.batch {
		envelope, overlay, err := s.load(m)
		if err != nil {
			return err
		}
		if wanted := (command.Reinstate{Queue: s.queue.Name, Overlay: overlay}); wanted != mode {
			mode = wanted
			if err := ch.Request(mode, true); err != nil {
				return err
			}
		}
		if err := ch.Publish(0, envelope); err != nil {
			return err
		}
	}
	return nil
}
