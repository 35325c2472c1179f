package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
)

// expiry lets messages die in a queue that nobody reads, and reads their dead letters.
func expiry(e Env) (Plan, error) {
	const (
		waiting, dead = "ttl.waiting", "ttl.dead"
		shortest      = 2 * time.Second
		longest       = 3 * time.Second
	)
	own := func(m *amqp.Publishing) {
		if rand.N(2) == 0 {
			m.Expiration = strconv.FormatInt((shortest + rand.N(longest)).Milliseconds(), 10)
		}
	}
	reader := consumer{queue: dead}
	drain := e.drain(reader)
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclare(waiting, true, false, false, false, amqp.Table{
				"x-message-ttl": longest.Milliseconds(), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead,
			})
			return errors.Join(err, declareQueues(ch, dead))
		},
		Clients: []func(context.Context){
			e.client(publisher{key: waiting, targets: []string{dead}, perSecond: 12, adjust: own}.run),
			e.client(reader.run),
		},
		Finish: func(ctx context.Context) error {
			err := e.WithChannel(func(ch *amqp.Channel) error {
				state, err := ch.QueueDeclarePassive(waiting, true, false, false, false, nil)
				if err == nil && state.Messages > 0 {
					err = errors.New(waiting + " has messages that do not expire")
				}
				return err
			})
			if err != nil {
				return err
			}
			return drain(ctx)
		},
		Checkers: check.Messages(check.Early(shortest)),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}
