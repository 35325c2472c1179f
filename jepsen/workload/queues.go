package workload

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/warren-broker/warren/jepsen/lab"
)

// QueueState is what the HTTP API says of a queue.
type QueueState struct {
	Name        string
	Messages    int            // with those that are unacked, or wait for a retry or as dead letters
	DeadLetters int            `json:"messages_dlx"`
	Dropped     map[string]int // by reason
}

const queueColumns = "?columns=name,messages,messages_dlx,dropped"

// ListQueues returns those of all vhosts.
func ListQueues(ctx context.Context, c *lab.Cluster) (queues []QueueState, err error) {
	err = c.Any().API(ctx, http.MethodGet, "/api/queues"+queueColumns, nil, &queues)
	return queues, err
}

func (e Env) queueState(ctx context.Context, queue string) (state QueueState, err error) {
	err = e.Cluster.Any().API(ctx, http.MethodGet, "/api/queues/%2F/"+url.PathEscape(queue)+queueColumns, nil, &state)
	return state, err
}

// expectGone fails if a queue has any message. It asks over HTTP, since AMQP counts only those that are ready.
func (e Env) expectGone(queue string) func(context.Context) error {
	return func(ctx context.Context) error {
		state, err := e.queueState(ctx, queue)
		if err == nil && state.Messages > 0 {
			err = fmt.Errorf("%s keeps %d messages", queue, state.Messages)
		}
		return err
	}
}
