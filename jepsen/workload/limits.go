package workload

import (
	"context"
	"errors"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// slowPause lets a queue with a length limit fill between two stints.
const slowPause = 3 * time.Second

// lengthLimits overfills a queue that drops its oldest message, and one that refuses the newest.
func lengthLimits(e Env) (Plan, error) {
	const dropping, refusing, limit = "limit.dropping", "limit.refusing", 12
	var clients []func(context.Context)
	var readers []consumer
	for _, queue := range []string{dropping, refusing} {
		reader := consumer{queue: queue, alone: true, pause: slowPause}
		readers = append(readers, reader)
		clients = append(clients, e.client(publisher{key: queue, targets: []string{queue}, perSecond: 12}.run), e.client(reader.run))
	}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			return errors.Join(declareQueue(ch, dropping, amqp.Table{"x-max-length": limit}), declareQueue(ch, refusing, refusingAt(limit)))
		},
		Clients: clients,
		Finish:  e.drain(readers...),
		Drops:   map[string]string{dropping: "maxlen", refusing: check.Refused},
		// What a consumer held may return to a queue that has filled meanwhile.
		Checkers: check.Messages(check.Order, check.Overcounted, check.Length(limit+prefetch), check.Traffic(history.Dropped, len(readers))),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}

func refusingAt(limit int) amqp.Table {
	return amqp.Table{"x-max-length": limit, "x-overflow": "reject-publish"}
}

// liftLimit lets a backlog of any length through to a queue, for the drain.
func (e Env) liftLimit(queue string) func(context.Context) error {
	return func(ctx context.Context) error {
		return e.askQueue(ctx, history.Change, http.MethodPut, queue, "arguments", object{"remove": []string{"x-max-length"}})
	}
}
