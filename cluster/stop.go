package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/warren-broker/warren/internal/command"
)

const (
	leaveTimeout    = 2 * time.Second
	handOverTimeout = time.Second
	closeTimeout    = 5 * time.Second

	// relinkTimeout is how long a stopping node waits for a leader: enough for a hand-over.
	relinkTimeout = 300 * time.Millisecond
)

// Stop commits what is pending, ends the node's epoch, hands over leadership
// and closes. Each step has a short time limit, so it needs no quorum.
func (n *Node) Stop(ctx context.Context) error {
	n.stopOnce.Do(func() {
		n.stopping.Store(true)
		if n.admitted.Load() {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(n.ctx, cancel)()
			n.leave(ctx)
			if l := n.leading.Load(); l != nil {
				l.handOver(ctx)
			}
		}
		n.cancel(errStopping)
		n.stopErr = n.close(context.WithoutCancel(ctx))
	})
	return n.stopErr
}

func (n *Node) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	e := n.epoch.Load()
	for e != nil && n.epoch.Load() == e && ctx.Err() == nil {
		relink, cancel := context.WithTimeout(ctx, relinkTimeout)
		u := n.awaitUplink(relink)
		cancel()
		if u == nil {
			return
		}
		linked, cancel := context.WithCancel(u.ctx)
		stop := context.AfterFunc(ctx, cancel)
		if n.replica.progress.until(linked, e.drained) == nil {
			u.send(command.ClusterEntry(&command.EndEpoch{Epoch: e.id}))
			_ = n.changed.until(linked, func() bool { return n.epoch.Load() != e })
		}
		stop()
		cancel()
	}
}

// handOver stops proposing and makes a follower with the whole log stand for
// election. Raft's own transfer can leave a leader refusing entries for good.
func (l *leadership) handOver(ctx context.Context) {
	n := l.node
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for l.current() {
		successor, anyAnswers := l.successor()
		if !anyAnswers {
			return
		}
		l.resigned.Store(true)
		if successor != "" && n.transport.TimeoutNow(successor, "", nil, nil) == nil {
			// This node's vote may be needed.
			voting, cancel := context.WithTimeout(ctx, relinkTimeout)
			_ = n.changed.until(voting, func() bool { leader := n.reign().leader; return leader != "" && leader != n.id })
			cancel()
		}
		if !pause(ctx, time.Millisecond, nil) {
			return
		}
	}
}

func (l *leadership) successor() (id raft.ServerID, anyAnswers bool) {
	n := l.node
	for _, s := range n.servers() {
		p := n.transport.Progress(s.ID)
		if s.Suffrage != raft.Voter || !p.Answering {
			continue
		}
		anyAnswers = true
		if l.resigned.Load() && p.Match == n.raft.LastIndex() {
			return s.ID, true
		}
	}
	return "", anyAnswers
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
	if n.admitted.Load() {
		errs = append(errs, n.raft.Shutdown().Error())
		n.transport.Wait()
	}
	n.workers.Wait()
	n.watchdog.Stop()
	if n.network != nil {
		n.network.Wait()
	}
	if n.gossip != nil {
		errs = append(errs, n.gossip.Close())
	}
	if n.store != nil {
		errs = append(errs, n.store.Close())
	}
	if n.folder != nil {
		errs = append(errs, n.folder.close())
	}
	return errors.Join(errs...)
}
