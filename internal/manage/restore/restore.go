// Package restore puts one queue or one vhost of a backup into a running cluster.
// It only adds: what exists keeps its settings and its messages.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
	"github.com/warren-broker/warren/internal/session"
)

// Backup is a verified backup.
type Backup interface {
	io.Closer
	View() command.View
	OfQueue(vhost, name string) iter.Seq[command.Message]
	OfExchange(vhost, name string) iter.Seq[command.Message]
	Read(extent command.Extent) ([]byte, error)
}

// Options say what to restore, and where. An empty To keeps the name.
type Options struct {
	VHost, Queue     string // without a queue, the whole vhost
	ToVHost, ToQueue string
	DryRun           bool
	Creator          string // gets full permissions on a new vhost
}

// Report tells what was done, or in a dry run what would be.
type Report struct {
	DryRun   bool           `json:"dry_run"`
	Cluster  string         `json:"cluster"`
	TakenAt  int64          `json:"taken_at"`
	VHost    string         `json:"vhost"`
	Queues   []QueueReport  `json:"queues"`
	Created  map[string]int `json:"created"` // by kind
	Restored int64          `json:"restored"`
	Notes    []string       `json:"notes"`
}

// QueueReport is the part about one queue.
type QueueReport struct {
	Name     string `json:"name"`
	Exists   bool   `json:"exists"`
	Holds    int64  `json:"holds"`     // before the restore
	InBackup int64  `json:"in_backup"` // the sum of the next three
	Present  int64  `json:"present"`   // have never left the queue, and are passed over
	Restored int64  `json:"restored"`
	Refused  int64  `json:"refused"` // for want of room
}

type restorer struct {
	Options
	broker command.Broker
	backup Backup
	old    command.View
	report Report
	client *session.Client // nil in a dry run

	newExchanges map[string]bool
}

// Run returns an *amqp.Error for what it refuses before it begins. After any
// other error, the report tells how far it came.
func Run(ctx context.Context, broker command.Broker, backup Backup, options Options) (Report, error) {
	options.ToVHost, options.ToQueue = cmp.Or(options.ToVHost, options.VHost), cmp.Or(options.ToQueue, options.Queue)
	r := &restorer{Options: options, broker: broker, backup: backup, old: backup.View(), newExchanges: map[string]bool{}}
	taken := r.old.Cluster()
	r.report = Report{
		DryRun: r.DryRun, Cluster: taken.Name, TakenAt: int64(taken.Wall), VHost: r.ToVHost,
		Queues: []QueueReport{}, Created: map[string]int{}, Notes: []string{},
	}
	err := r.check()
	if err == nil {
		err = r.run(ctx)
	}
	return r.report, err
}

func (r *restorer) check() error {
	if err := command.CheckInForce(command.Reinstate{}, paged.Read(r.broker, command.View.Cluster).MachineVersion); err != nil {
		return err
	}
	if _, found := r.old.VHost(r.VHost); !found {
		return amqp.ChannelError(amqp.NotFound, "the backup has no vhost '%s'", r.VHost)
	}
	if r.Queue == "" {
		return nil
	}
	if _, found := r.old.Queue(r.VHost, r.Queue); !found {
		return amqp.ChannelError(amqp.NotFound, "the backup has no queue '%s' in vhost '%s'", r.Queue, r.VHost)
	}
	if !r.hasVHost() {
		return amqp.ChannelError(amqp.NotFound, "the cluster has no vhost '%s': add it, or restore the whole vhost", r.ToVHost)
	}
	return nil
}

func (r *restorer) hasVHost() bool {
	_, found := paged.Find(r.broker, func(v command.View) (command.VHostInfo, bool) { return v.VHost(r.ToVHost) })
	return found
}

func (r *restorer) run(ctx context.Context) (err error) {
	isNew := !r.hasVHost()
	if isNew {
		if err := r.createVHost(ctx); err != nil {
			return err
		}
	}
	if !r.DryRun {
		r.client, err = session.Connect(ctx, r.broker, r.ToVHost, session.AsBroker())
		if err != nil {
			return err
		}
		defer r.client.Close()
	}
	if r.Queue != "" {
		q, _ := r.old.Queue(r.VHost, r.Queue)
		return r.restoreQueue(ctx, &q, r.ToQueue)
	}
	return r.restoreVHost(ctx, isNew)
}

func (r *restorer) note(format string, args ...any) {
	r.report.Notes = append(r.report.Notes, fmt.Sprintf(format, args...))
}

// create runs a command that makes something. A refusal is noted, and the restore goes on.
func (r *restorer) create(ctx context.Context, kind, name string, c command.Command) (made bool, err error) {
	switch {
	case r.DryRun:
	case r.client != nil:
		_, err = r.client.Do(ctx, c)
	default:
		_, err = session.Administer(ctx, r.broker, c)
	}
	isAllThatWasAsked := kind == "queue" && r.Queue != ""
	if refusal, refused := errors.AsType[*amqp.Error](err); refused && !isAllThatWasAsked {
		r.note("The %s %q was left out: %s.", kind, name, refusal.Text)
		return false, nil
	}
	if err == nil {
		r.report.Created[kind]++
	}
	return err == nil, err
}
