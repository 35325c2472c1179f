package node

import (
	"context"
	"time"

	"github.com/warren-broker/warren/internal/beat"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/command/paged"
)

const auditInterval = time.Second

// logAudit writes each act that is done while the node runs to its log. A record
// waits until its cost has stood still for an interval.
func (n *node) logAudit(ctx context.Context) {
	started := command.Millis(time.Now().UnixMilli())
	var logged uint64
	var waiting []command.AuditRecord
	for stopping := false; !stopping; {
		stopping = !beat.Wait(ctx, auditInterval)
		records := paged.Read(n.cluster, func(v command.View) []command.AuditRecord { return v.Audit(logged) })
		settled := 0
		for i, r := range records {
			isRising := i >= len(waiting) || waiting[i].ID == r.ID && waiting[i].Messages != r.Messages
			if isRising && !stopping {
				break
			}
			if r.Wall >= started { // the older ones are from the replay of the log
				n.logger.Info("audit", "id", r.ID, "action", r.Action, "vhost", r.VHost, "object", r.Object, "detail", r.Detail,
					"messages", r.Messages, "user", r.User, "outside", r.Outside, "host", r.Host, "protocol", r.Protocol)
			}
			logged, settled = r.ID, i+1
		}
		waiting = records[settled:]
	}
}
