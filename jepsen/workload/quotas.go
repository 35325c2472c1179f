package workload

import (
	"context"
	"errors"
	"net/http"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// rateQuota has publishers on two nodes that together want more than their vhost's rate.
func rateQuota(e Env) (Plan, error) {
	const perSecond = 4 // less than a large burst, so it is reached however slow the machine is
	return e.underQuota("max-publish-rate", perSecond, check.Rate(perSecond)), nil
}

// bytesQuota has a vhost that is full after a few messages.
func bytesQuota(e Env) (Plan, error) { return e.underQuota("max-stored-bytes", 4<<10), nil }

// underQuota works one queue in a vhost of its own, whose publishers must be held back and lose nothing.
func (e Env) underQuota(quota string, value int, more ...check.Checker) Plan {
	queue := e.Name
	e.vhost = e.Name
	send := e.client(func(ctx context.Context, c *connection) error {
		go c.recordBlocks(quota, c.amqp.NotifyBlocked(make(chan amqp.Blocking, 1)))
		return publisher{key: queue, targets: []string{queue}, perSecond: 12}.run(ctx, c)
	})
	reader := consumer{queue: queue, alone: true, pause: 2 * stintPause}
	return Plan{
		Setup: func(*amqp.Channel) error {
			put := func(path string, body object) error {
				return e.Cluster.Any().API(context.Background(), http.MethodPut, "/api/"+path, body, nil)
			}
			return errors.Join(put("vhosts/"+e.vhost, object{}),
				put("permissions/"+e.vhost+"/"+lab.User, object{"configure": ".*", "write": ".*", "read": ".*"}),
				put("vhost-limits/"+e.vhost+"/"+quota, object{"value": value}),
				e.WithChannel(func(ch *amqp.Channel) error { return declareQueues(ch, queue) }))
		},
		Clients:  []func(context.Context){send, send, e.client(reader.run)},
		Finish:   e.drain(reader),
		Checkers: append(check.Messages(check.Order, check.Traffic(history.Blocked, 1)), more...),
		Counted:  history.Publish, MinPerSecond: 0.5,
	}
}

// recordBlocks runs until the connection ends.
func (c *connection) recordBlocks(quota string, blocks <-chan amqp.Blocking) {
	for block := range blocks {
		if block.Active && strings.Contains(block.Reason, quota) {
			c.record(history.Op{Kind: history.Blocked, Outcome: history.OK, Start: c.now(), Node: c.node, Note: block.Reason})
		}
	}
}
