package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

const (
	redriveHome   = "redrive.home"
	redriveParked = "redrive.parked"
)

// redrive rejects many messages, while operators move the dead letters back and change the queue's arguments.
func redrive(e Env) (Plan, error) {
	worker := consumer{queue: redriveHome, refusal: history.Reject, refuseOneIn: 2}
	operate := e.operator(e.moveBack)
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(redriveHome, true, false, false, false, amqp.Table{
				"x-dead-letter-exchange": "", "x-dead-letter-routing-key": redriveParked,
			})
			return errors.Join(err, declareQueues(ch, redriveParked))
		},
		Clients: []func(context.Context){
			e.client(publisher{key: redriveHome, targets: []string{redriveHome}, perSecond: 12}.run),
			e.client(worker.run), operate, operate, e.operator(e.changeLimit),
		},
		// The first drain outlasts every client that could still reject.
		Finish:   inTurn(e.drain(worker), e.moveBack, e.expectEmpty(redriveParked), e.drain(worker)),
		Checkers: append([]check.Checker{check.Traffic(history.Redrive, 2), check.Traffic(history.Change, 1)}, check.Redriven...),
		Counted:  history.Reject, MinPerSecond: 0.1,
	}, nil
}

// moveBack names the queue, or leaves it to the messages' own record of where they died.
func (e Env) moveBack(ctx context.Context) error {
	request := object{}
	if rand.N(2) == 0 {
		request["to"] = redriveHome
	}
	return e.askQueue(ctx, history.Redrive, http.MethodPost, redriveParked, "redrive", request)
}

// changeLimit sets a length limit that is never reached, or removes it. Dead-lettering must go on as before.
func (e Env) changeLimit(ctx context.Context) error {
	request := object{"remove": []string{"x-max-length"}}
	if rand.N(3) > 0 {
		request = object{"set": object{"x-max-length": 1_000_000 + rand.N(10)}}
	}
	return e.askQueue(ctx, history.Change, http.MethodPut, redriveHome, "arguments", request)
}
