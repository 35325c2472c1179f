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

// leave waits for the pending batches and then ends the epoch, for as long as a majority seems to be there.
func (n *Node) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	var told *uplink
	e := n.epoch.Load()
	for hopeful := time.Now(); e != nil && n.epoch.Load() == e; {
		u := n.uplink.Load()
		if u != nil && (u.local == nil || u.local.majorityAnswers()) {
			hopeful = time.Now()
		}
		if u != nil && u != told && e.drained() {
			told = u
			n.workers.Go(func() { u.send(command.ClusterEntry(&command.EndEpoch{Epoch: e.id})) }) // it may block
		}
		if time.Since(hopeful) > relinkTimeout || !pause(ctx, time.Millisecond, nil) {
			return
		}
	}
}

func (l *leadership) majorityAnswers() bool {
	n := l.node
	voters, answering := 0, 0
	for _, s := range n.servers() {
		if s.Suffrage == raft.Voter {
			voters++
			if string(s.ID) == n.id || n.transport.Progress(s.ID).Answering {
				answering++
			}
		}
	}
	return 2*answering > voters
}

// handOver stops proposing and makes a follower with the whole log stand for
// election. Raft's own transfer can leave a leader refusing entries for good.
func (l *leadership) handOver(ctx context.Context) {
	n := l.node
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for l.current() && l.majorityAnswers() {
		l.resigned.Store(true)
		successor, anyAnswers := l.successor()
		if !anyAnswers {
			return
		}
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
		if p.Match == n.raft.LastIndex() {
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
