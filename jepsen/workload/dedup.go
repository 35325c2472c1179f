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

// deduplication sends keys again, from any node, to a queue with a window and through an exchange with one.
func deduplication(e Env) (Plan, error) {
	const (
		exchange, behind, own = "dedup", "dedup.behind", "dedup.own"

		window   = 30 * time.Second
		keyEvery = 100 * time.Millisecond
		keyInUse = 20 * time.Second // longer than any fault
	)
	label := func(op *history.Op, m *amqp.Publishing) {
		op.Key = strconv.Itoa(int((op.Start + rand.N(keyInUse)) / keyEvery))
		m.Headers = amqp.Table{"x-deduplication-header": op.Key}
	}
	readers := []consumer{{queue: behind}, {queue: own}}
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			arguments := amqp.Table{"x-message-deduplication": true, "x-cache-size": 1000, "x-cache-ttl": window.Milliseconds()}
			_, err := ch.QueueDeclare(own, true, false, false, false, arguments)
			return errors.Join(err, ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, arguments),
				declareQueues(ch, behind), ch.QueueBind(behind, "", exchange, false, nil))
		},
		Clients: []func(context.Context){
			e.client(publisher{exchange: exchange, targets: []string{behind}, perSecond: 16, adjust: label}.run),
			e.client(publisher{key: own, targets: []string{own}, perSecond: 16, adjust: label}.run),
			e.client(readers[0].run), e.client(readers[1].run),
		},
		Finish:   e.drain(readers...),
		Drops:    map[string]string{own: "repeat"},
		Checkers: check.Deduplicated(window),
		Counted:  history.Publish, MinPerSecond: 3,
	}, nil
}
