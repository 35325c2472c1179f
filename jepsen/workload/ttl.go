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
	own := func(op *history.Op, m *amqp.Publishing) {
		op.Wait = longest
		if rand.N(2) == 0 {
			life := shortest + rand.N(longest)
			op.Wait, m.Expiration = min(life, longest), strconv.FormatInt(life.Milliseconds(), 10)
		}
	}
	reader := consumer{queue: dead}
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
		Finish:   inTurn(e.expectEmpty(waiting), e.drain(reader)),
		Checkers: check.Messages(check.Early),
		Counted:  history.Publish, MinPerSecond: 1,
	}, nil
}
