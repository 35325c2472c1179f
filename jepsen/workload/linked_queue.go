package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// linkedQueue publishes at one site. The consumers of both sites share the work, and each message is for one of them.
func linkedQueue(up Env) (Plan, error) {
	const queue = "linked"
	down := up.lastSite()
	near, far := consumer{queue: queue, pause: slowPause}, consumer{queue: queue, waits: true}
	send := up.client(publisher{key: queue, targets: []string{queue}, perSecond: 16}.run)
	declare := func(ch *amqp.Channel) error { return declareQueues(ch, queue) }
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			return errors.Join(declare(ch), down.WithChannel(declare), link(context.Background(), up, down, queue, "queues"))
		},
		Clients: []func(context.Context){send, send, up.client(near.run), down.client(far.run), down.client(far.run)},
		// In the order in which messages move, so that none slips between two looks.
		Finish:   inTurn(up.drain(near), up.expectGone(queue), down.drainAfter(up.expectEmptyBuffers, far)),
		Checkers: check.Linked(SecondSite),
		Counted:  history.Publish, MinPerSecond: 2,
	}, nil
}

// expectEmptyBuffers looks at the queues through which a linked queue's messages leave the upstream.
func (e Env) expectEmptyBuffers(ctx context.Context) error {
	queues, err := ListQueues(ctx, e.Cluster)
	for _, q := range queues {
		if strings.HasPrefix(q.Name, "federation: queue") && q.Messages > 0 {
			return fmt.Errorf("%s keeps %d messages", q.Name, q.Messages)
		}
	}
	return err
}
