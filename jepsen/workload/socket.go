package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	loginTimeout   = 3 * time.Second
	reconnectPause = 300 * time.Millisecond

	// A client hangs up on a broker that keeps it waiting. The patient
	// ones outlast the broker's own timeouts, and so see it recover.
	minPatience = 3 * time.Second
	maxPatience = 20 * time.Second

	// windUpTime is what a client has left when the run ends.
	windUpTime = time.Second

	// meanStay moves clients around, or all would end up on the luckiest node.
	meanStay = 15 * time.Second
)

// socket carries any protocol for one client. No call on it blocks for longer than its patience.
type socket struct {
	Env
	conn     net.Conn
	node     string
	patience time.Duration
	watchdog *time.Timer
	leaveAt  time.Time
}

// dial allows loginTimeout until the first progress.
func (e Env) dial(node *lab.Node, listener lab.Listener) (*socket, error) {
	conn, err := node.Dial(listener)
	if err != nil {
		return nil, err
	}
	return &socket{
		Env: e, conn: conn, node: node.Name,
		patience: minPatience + rand.N(maxPatience-minPatience),
		leaveAt:  time.Now().Add(rand.N(2 * meanStay)),
		watchdog: time.AfterFunc(loginTimeout, func() { conn.Close() }),
	}, nil
}

func (s *socket) progress() { s.watchdog.Reset(s.patience) }

// hangUp drops the socket, as a crashing client would.
func (s *socket) hangUp() {
	s.watchdog.Stop()
	s.conn.Close()
}

// pause waits for about mean, and tells whether the client should go on with this socket.
func (s *socket) pause(ctx context.Context, mean time.Duration) bool {
	s.progress()
	defer s.progress()
	return s.Pace.pause(ctx, mean) && time.Now().Before(s.leaveAt)
}

// withSocket runs use on a socket to any node.
func (e Env) withSocket(listener lab.Listener, use func(*socket) error) error {
	s, err := e.dial(e.Cluster.Any(), listener)
	if err != nil {
		return err
	}
	defer s.hangUp()
	return use(s)
}

// clientOf runs session on one socket after another.
func (e Env) clientOf(listener lab.Listener, session func(context.Context, *socket) error) func(context.Context) {
	return e.every(reconnectPause, func(ctx context.Context) error {
		return e.withSocket(listener, func(s *socket) error {
			// A publisher that a quota blocks would wait for consumers that have stopped.
			defer context.AfterFunc(ctx, func() { time.AfterFunc(windUpTime, func() { s.conn.Close() }) })()
			return session(ctx, s)
		})
	})
}

// every repeats a task. The history has all that its errors say.
func (e Env) every(pause time.Duration, task func(context.Context) error) func(context.Context) {
	return func(ctx context.Context) {
		for again := true; again; again = e.Pace.pause(ctx, pause) {
			_ = task(ctx)
		}
	}
}

var lastChannel atomic.Int64

// journal records the operations of one channel, or of what another protocol has in its place.
type journal struct {
	*socket
	id, published int
}

func (s *socket) newJournal() *journal { return &journal{socket: s, id: int(lastChannel.Add(1))} }

// begin starts an operation, whose outcome is unknown until the caller learns better.
func (j *journal) begin(kind history.Kind, queue string) history.Op {
	return history.Op{Kind: kind, Outcome: history.Unknown, Start: j.now(), Node: j.node, Channel: j.id, Queue: queue}
}

// finish records operations that share an outcome: OK without an error, and unknown with most errors.
func (j *journal) finish(err error, ops ...history.Op) error {
	for _, op := range ops {
		switch {
		case err == nil:
			op.Outcome = history.OK
		case errors.Is(err, errRefused) && len(op.Targets) == 1: // of several queues, the others would have it
			op.Outcome, op.Note = history.Failed, err.Error()
		default:
			op.Note = err.Error()
		}
		j.record(op)
	}
	return err
}
