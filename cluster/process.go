package cluster

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/cluster/internal/peer"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/store"
)

// process is what all parts of a node share. Only its flags change once the node has started.
type process struct {
	config  Config
	id      string
	started time.Time
	log     *slog.Logger

	folder  *folder
	store   *store.Store
	network *peer.Network

	ctx      context.Context // ends when the node fails or stops
	cancel   context.CancelCauseFunc
	failed   chan error
	failOnce sync.Once

	heldEpoch atomic.Bool // it has caught up with a leader since it started
	drained   atomic.Bool
	stopping  atomic.Bool
}

func newProcess(config Config) *process {
	p := &process{config: config, started: time.Now(), log: config.Logger, failed: make(chan error, 1)}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	return p
}

// fail cuts the node off at once, so that peers need not wait for its process to end.
func (p *process) fail(err error) {
	p.failOnce.Do(func() {
		if p.ctx.Err() == nil {
			p.failed <- err
			p.cancel(err)
		}
	})
}

func (p *process) uptime() time.Duration { return time.Since(p.started) }

// halt stops the node, and ends the calling goroutine of raft's. Given the error,
// raft would panic or try the disk again; and it must not go on as if there were none.
func (p *process) halt(err error) {
	p.fail(err)
	runtime.Goexit()
}

func (p *process) snapshotIndex() uint64 {
	if list, _ := p.store.Snapshots().List(); len(list) > 0 {
		return list[0].Index
	}
	return 0
}

// Read implements command.Bodies.
func (p *process) Read(extent command.Extent) ([]byte, error) {
	return p.store.Read(store.Extent(extent))
}

// Pin implements command.Bodies.
func (p *process) Pin() (release func()) { return p.store.Pin() }

// NewReader implements command.Bodies.
func (p *process) NewReader() command.BodyReader { return bodyReader{p.store.NewReader()} }

type bodyReader struct{ *store.Reader }

func (r bodyReader) Read(extent command.Extent) ([]byte, error) {
	return r.Reader.Read(store.Extent(extent))
}
