package workload

import (
	"bufio"
	"context"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	floodQueue    = "flood"
	floodBurst    = 500
	floodPrefetch = 1000
	gatherBytes   = 64 << 10

	// floodBacklog keeps the disks from their alarm, which would block the other workloads.
	floodBacklog = 20_000
	floodPause   = 10 * time.Millisecond
)

// flood publishes and consumes as fast as the machine allows.
func flood(e Env) (Plan, error) {
	e.Recorder.Fold(e.Name, floodQueue)
	worker := consumer{queue: floodQueue, hurries: true}
	send, work := e.clientOf(lab.AMQP, pour), e.client(worker.run)
	return Plan{
		Setup:    func(ch *amqp.Channel) error { return declareQueues(ch, floodQueue) },
		Clients:  []func(context.Context){send, send, send, work, work, work},
		Finish:   e.drain(worker),
		Checkers: check.Messages(),
		Counted:  history.Publish, MinPerSecond: 200,
	}, nil
}

func pour(ctx context.Context, s *socket) error {
	out := &gatheringConn{Conn: s.conn, buffer: bufio.NewWriterSize(s.conn, gatherBytes)}
	c, err := s.logInOver(out)
	if err != nil {
		return err
	}
	p := publisher{key: floodQueue, targets: []string{floodQueue}}
	ch, send, err := p.open(c)
	gather := func(op history.Op, m amqp.Publishing) (func() error, error) {
		out.setGathering(true)
		await, err := send(op, m)
		return func() error {
			out.setGathering(false)
			return await()
		}, err
	}
	for err == nil && c.pause(ctx, time.Microsecond) {
		var state amqp.Queue
		state, err = ch.QueueDeclarePassive(floodQueue, true, false, false, false, nil)
		switch {
		case err != nil:
		case state.Messages > floodBacklog:
			c.pause(ctx, floodPause)
		default:
			err = p.burst(ch.journal, gather, 1+rand.N(2*floodBurst))
		}
	}
	return err
}

// gatheringConn joins the writes of a burst. The library makes a system call for each
// message, which would take processor time from the nodes.
type gatheringConn struct {
	net.Conn

	mu        sync.Mutex
	buffer    *bufio.Writer
	gathering bool
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathering {
		return c.buffer.Write(data)
	}
	return c.Conn.Write(data)
}

func (c *gatheringConn) setGathering(on bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathering = on
	if !on {
		_ = c.buffer.Flush() // the library's reader finds a broken socket too
	}
}
