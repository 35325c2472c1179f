package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	leaveTimeout    = 2 * time.Second
	handOverTimeout = time.Second
	closeTimeout    = 5 * time.Second

	// reconnectTimeout is how long a stopping node waits for a leader: enough for a hand-over.
	reconnectTimeout = 300 * time.Millisecond
)

// Stop commits what is pending, ends the node's epoch, hands over leadership
// and closes. Each step has a short time limit, so it needs no quorum.
func (n *Node) Stop(ctx context.Context) error {
	n.stopOnce.Do(func() {
		n.stopping.Store(true)
		if n.consensus.admitted.Load() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(n.ctx, cancel)()
			n.proposer.leave(ctx)
			if l := n.leader.leading.Load(); l != nil {
				l.handOver(ctx)
			}
		}
		n.cancel(errStopping)
		n.stopErr = n.close(context.WithoutCancel(ctx))
	})
	return n.stopErr
}

// close releases whatever Start has acquired, once ctx has been cancelled.
func (n *Node) close(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- n.release() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the disk under %s does not respond", n.config.DataDir)
	}
}

func (n *Node) release() error {
	var errs []error
	if n.network != nil {
		n.network.Close()
	}
	n.admission.Wait()
	errs = append(errs, n.consensus.stop())
	n.parts.Wait()
	n.guard.close()
	if n.network != nil {
		n.network.Wait()
	}
	if n.membership.gossip != nil {
		errs = append(errs, n.membership.gossip.Close())
	}
	if n.store != nil {
		errs = append(errs, n.store.Close())
	}
	if n.folder != nil {
		errs = append(errs, n.folder.close())
	}
	return errors.Join(errs...)
}
