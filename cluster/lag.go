package cluster

import (
	"context"

	"github.com/warren-broker/warren/fsm"
	"github.com/warren-broker/warren/internal/command"
)

// The machine defers the commands of a connection that asks for more than its
// share. These bound how far such a session may run ahead of it.
const (
	maxContentLagBytes = 256 << 10

	// Acks must get past publishes that wait for memory, so they have far more room.
	maxControlLagBytes = 8 << 20
)

func (e *epoch) noteLags(lags []fsm.Lag) {
	if len(lags) == 0 {
		return
	}
	e.mu.Lock()
	for _, lag := range lags {
		if s := e.sessions[lag.Connection]; s != nil {
			s.lagBytes.Store(int64(lag.Bytes))
		}
		if lag.Bytes > 0 {
			e.lagging[lag.Connection] = struct{}{}
		} else {
			delete(e.lagging, lag.Connection)
		}
	}
	e.mu.Unlock()
	e.lagsChanged.notify()
}

// awaitMachine holds back this session alone, and so must not take a place among those that wait for a batch.
func (s *session) awaitMachine(ctx context.Context, hasContent bool) error {
	limit := int64(maxControlLagBytes)
	if hasContent {
		limit = maxContentLagBytes
	}
	for s.lagBytes.Load() > limit {
		changed := s.epoch.lagsChanged.wait()
		if s.lagBytes.Load() <= limit {
			break
		}
		select {
		case <-changed:
		case <-s.epoch.ended:
			return command.ErrUnavailable
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
