package federation

import (
	"context"
	"sync"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/local"
)

// lease is the local connection by which a node owns a link.
type lease struct {
	key    string
	ctx    context.Context // outlasts the owner's, for a last report
	cancel context.CancelFunc

	mu       sync.Mutex
	client   *local.Client
	reported command.LinkStatus
}

// openLease calls lose when the connection ends.
func openLease(ctx context.Context, broker command.Broker, id linkID, lose func(error)) (*lease, error) {
	client, err := local.Connect(ctx, watchedBroker{broker, lose}, id.vhost, "")
	if err != nil {
		return nil, err
	}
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

// report keeps the stored memo if it is given none.
func (l *lease) report(status command.LinkStatus, memo []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if memo == nil && status == l.reported {
		return nil
	}
	_, err := l.do(command.ReportLink{Key: l.key, Status: status, Memo: memo})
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

// watchedBroker tells of the end of its sessions even while they are idle.
type watchedBroker struct {
	command.Broker
	ended func(error)
}

func (b watchedBroker) Attach(sink command.Sink) (command.Session, error) {
	return b.Broker.Attach(watchedSink{sink, b.ended})
}

type watchedSink struct {
	command.Sink
	ended func(error)
}

func (s watchedSink) Handle(effects []command.Effect) {
	s.Sink.Handle(effects)
	for i := range effects {
		if effects[i].Kind == command.ConnectionFailed {
			s.Ended(effects[i].Reply.Err)
		}
	}
}

func (s watchedSink) Ended(cause error) {
	s.Sink.Ended(cause)
	s.ended(cause)
}
