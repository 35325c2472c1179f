package federation

import (
	"context"
	"sync"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// lease is the local connection by which a node owns a link.
type lease struct {
	key    string
	ctx    context.Context // outlasts the owner's, for a last report
	cancel context.CancelFunc

	mu       sync.Mutex
	client   *session.Client
	reported command.LinkStatus
}

// openLease calls lose when the connection ends.
func openLease(ctx context.Context, broker command.Broker, id linkID, lose func(error)) (*lease, error) {
	client, err := session.Connect(ctx, broker, id.vhost, session.AsBroker())
	if err != nil {
		return nil, err
	}
	client.AfterEnd(lose)
	l := &lease{key: id.key, client: client}
	l.ctx, l.cancel = withGrace(ctx, settleGrace)
	return l, nil
}

func (l *lease) close() {
	l.cancel()
	l.client.Close()
}

func (l *lease) claim() (uint64, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	reply, err := l.do(command.ClaimLink{Key: l.key})
	return reply.Claim, err
}

// report keeps the stored checkpoint if it is given none.
func (l *lease) report(status command.LinkStatus, checkpoint []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if checkpoint == nil && status == l.reported {
		return nil
	}
	_, err := l.do(command.ReportLink{Key: l.key, Status: status, Checkpoint: checkpoint})
	if err == nil {
		l.reported = status
	}
	return err
}

func (l *lease) forget() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.do(command.ForgetLink{Key: l.key})
	return err
}

func (l *lease) do(c command.Command) (command.Reply, error) {
	if err := l.ctx.Err(); err != nil {
		return command.Reply{}, err
	}
	reply, err := l.client.Do(l.ctx, c)
	if err != nil && !isRefusal(err) {
		l.cancel() // the connection would answer nothing more
	}
	return reply, err
}
