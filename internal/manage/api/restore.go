package api

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/warren-broker/warren/internal/amqp/jsontable"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/manage/restore"
)

// restoreTimeout bounds the upload of a backup, and then its restore.
const restoreTimeout = 6 * time.Hour

var restoreRoutes = []route{{"POST", "cluster/restore", administrator, (*request).restore}}

func (r *request) restoreOptions() (o restore.Options, err error) {
	o = restore.Options{
		VHost: r.query.Get("vhost"), Queue: r.query.Get("queue"), ToVHost: r.query.Get("to_vhost"), ToQueue: r.query.Get("to_queue"), Creator: r.storedName(),
	}
	if o.VHost == "" || o.Queue == "" && (o.ToQueue != "" || r.query.Has("queue")) {
		return o, badRequest("give the vhost to restore, and the queue too if it is only one")
	}
	if err := cmp.Or(jsontable.CheckShort("to_vhost", o.ToVHost), jsontable.CheckShort("to_queue", o.ToQueue)); err != nil {
		return o, invalid(err)
	}
	o.DryRun, err = r.flag("dry_run")
	return o, err
}

func (r *request) restore() error {
	options, err := r.restoreOptions()
	if err != nil {
		return err
	}
	control, deadline := http.NewResponseController(r.w), time.Now().Add(restoreTimeout)
	if err := cmp.Or(control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)); err != nil {
		return err
	}
	if !r.busy.restoring.TryLock() { // each holds a whole state in memory
		_, _ = io.Copy(io.Discard, r.http.Body) // or a browser would miss the answer
		return &failure{http.StatusConflict, "conflict", "this node is busy with another restore"}
	}
	defer r.busy.restoring.Unlock()
	backup, err := r.ReceiveBackup(r.http.Body)
	if err != nil {
		return badRequest("the backup cannot be used: %v", err)
	}
	defer backup.Close()

	ctx, cancel := context.WithDeadline(r.http.Context(), deadline)
	defer cancel()
	report, err := restore.Run(ctx, r.Broker, backup, options)
	if !options.DryRun && (err == nil || report.Restored > 0) {
		r.noteAct(command.Act{
			Action: "backup.restore", VHost: report.VHost, Object: cmp.Or(options.ToQueue, options.Queue, report.VHost),
			Detail: fmt.Sprintf("restored=%d from vhost=%q queue=%q", report.Restored, options.VHost, options.Queue),
		})
	}
	switch {
	case err == nil:
		return r.send(http.StatusOK, report)
	case options.DryRun || len(report.Queues) == 0:
		return err
	default:
		return unavailable(fmt.Sprintf("the restore stopped at queue %q, after at least %d messages in all: %v",
			report.Queues[len(report.Queues)-1].Name, report.Restored, err))
	}
}
