package workload

import (
	"context"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

const operatorPause = 2 * time.Second

type object = map[string]any

// operator repeats a task at an operator's pace.
func (e Env) operator(task func(context.Context) error) func(context.Context) {
	return e.every(operatorPause, task)
}

// askQueue calls one of a queue's routes on any node.
func (e Env) askQueue(ctx context.Context, kind history.Kind, method, queue, route string, request object) error {
	node := e.Cluster.Any()
	op := history.Op{Kind: kind, Outcome: history.OK, Start: e.now(), Node: node.Name, Queue: queue}
	err := node.API(ctx, method, "/api/queues/%2F/"+queue+"/"+route, request, nil)
	if err != nil {
		op.Outcome, op.Note = history.Unknown, err.Error()
	}
	e.record(op)
	return err
}
