package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

const (
	ruledQueue = "policy.ruled"
	ruledDead  = "policy.dead"

	shortestLife = 500 * time.Millisecond
)

// changingPolicies has a queue that only policies tell when its messages expire, and where they go.
// One always applies. An operator keeps putting and deleting another that outranks it, and an operator policy.
func changingPolicies(e Env) (Plan, error) {
	waits := func(op *history.Op, _ *amqp.Publishing) { op.Wait = shortestLife }
	reader := consumer{queue: ruledDead}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			return errors.Join(declareQueues(ch, ruledQueue, ruledDead), e.putPolicy(context.Background(), "policies/%2F/base", 0, deadLettering()))
		},
		Clients: []func(context.Context){
			e.client(publisher{key: ruledQueue, targets: []string{ruledDead}, perSecond: 12, adjust: waits}.run),
			e.client(reader.run), e.operator(e.changePolicy),
		},
		Finish:   e.drainAfter(e.expectGone(ruledQueue), reader),
		Checkers: check.Messages(check.Early, check.Traffic(history.Change, 1)),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}

func expiring() object {
	return object{"message-ttl": (shortestLife + rand.N(4*shortestLife)).Milliseconds()}
}

func deadLettering() object {
	definition := expiring()
	definition["dead-letter-exchange"], definition["dead-letter-routing-key"] = "", ruledDead
	return definition
}

func (e Env) changePolicy(ctx context.Context) (err error) {
	path, definition := "policies/%2F/above", deadLettering()
	if rand.N(2) == 0 {
		path, definition = "operator-policies/%2F/cap", expiring()
	}
	start := e.now()
	if rand.N(3) == 0 {
		err = e.Cluster.Any().API(ctx, http.MethodDelete, "/api/"+path, nil, nil)
	} else {
		err = e.putPolicy(ctx, path, 1, definition)
	}
	if err == nil {
		e.record(history.Op{Kind: history.Change, Outcome: history.OK, Start: start, Queue: ruledQueue, Note: path})
	}
	return err
}

func (e Env) putPolicy(ctx context.Context, path string, priority int, definition object) error {
	policy := object{"pattern": "^" + ruledQueue + "$", "apply-to": "queues", "priority": priority, "definition": definition}
	return e.Cluster.Any().API(ctx, http.MethodPut, "/api/"+path, policy, nil)
}
