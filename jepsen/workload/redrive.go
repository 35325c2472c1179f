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
	redriveHome   = "redrive.home"
	redriveParked = "redrive.parked"
	redrivePause  = 3 * time.Second
)

// redrive rejects many messages, while two operators move the dead letters back.
func redrive(e Env) (Plan, error) {
	worker := consumer{queue: redriveHome, refusal: history.Reject, refuseOneIn: 2}
	operate := func(ctx context.Context) {
		for e.Pace.pause(ctx, redrivePause) {
			_ = e.moveBack(ctx) // the history has the error
		}
	}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(redriveHome, true, false, false, false, amqp.Table{
				"x-dead-letter-exchange": "", "x-dead-letter-routing-key": redriveParked,
			})
			return errors.Join(err, declareQueues(ch, redriveParked))
		},
		Clients: []func(context.Context){
			e.client(publisher{key: redriveHome, targets: []string{redriveHome}, perSecond: 12}.run),
			e.client(worker.run), operate, operate,
		},
		// The first drain outlasts every client that could still reject.
		Finish:   inTurn(e.drain(worker), e.moveBack, e.expectEmpty(redriveParked), e.drain(worker)),
		Checkers: check.Redriven,
		Counted:  history.Reject, MinPerSecond: 0.2,
	}, nil
}

// moveBack names the queue, or leaves it to the messages' own record of where they died.
func (e Env) moveBack(ctx context.Context) error {
	node, request := e.Cluster.Any(), map[string]string{}
	if rand.N(2) == 0 {
		request["to"] = redriveHome
	}
	op := history.Op{Kind: history.Redrive, Outcome: history.OK, Start: e.now(), Node: node.Name, Queue: redriveParked}
	err := node.API(ctx, http.MethodPost, "/api/queues/%2F/"+redriveParked+"/redrive", request, nil)
	if err != nil {
		op.Outcome, op.Note = history.Unknown, err.Error()
	}
	e.record(op)
	return err
}
