package workload

import (
	"context"
	"errors"
	"net/http"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

const (
	linkExchange = "link"
	linkQueue    = "link.all"
	linkLatest   = "link.latest" // keeps only the last message that crossed

	crossingTime = 3 * time.Second
)

// federation publishes at one site and consumes at another. A message that crosses
// twice is a second copy, which shows as an unmarked repeat or as two acks.
func federation(up Env) (Plan, error) {
	down := up.lastSite()
	send := up.client(publisher{exchange: linkExchange, targets: []string{linkQueue}, perSecond: 60}.run)
	reader := consumer{queue: linkQueue, backlog: 100, alone: true}
	read := down.client(reader.run)
	return Plan{
		Setup: func(ch *amqp.Channel) error {
			ctx := context.Background()
			if err := errors.Join(declareLinkExchange(ch), down.WithChannel(declareLinkQueues), link(ctx, up, down, linkExchange, "exchanges")); err != nil {
				return err
			}
			return awaitCrossing(ctx, up, down)
		},
		Clients:  []func(context.Context){send, send, send, read, read},
		Finish:   inTurn(func(ctx context.Context) error { return awaitCrossing(ctx, up, down) }, down.drain(reader)),
		Drops:    map[string]string{linkLatest: "maxlen"},
		Checkers: check.Messages(check.Order),
		Counted:  history.Publish, MinPerSecond: 10,
	}, nil
}

func declareLinkExchange(ch *amqp.Channel) error {
	return ch.ExchangeDeclare(linkExchange, amqp.ExchangeFanout, true, false, false, false, nil)
}

func declareLinkQueues(ch *amqp.Channel) error {
	_, err := ch.QueueDeclare(linkLatest, true, false, false, false, amqp.Table{"x-max-length": 1})
	return errors.Join(err, declareLinkExchange(ch), declareQueues(ch, linkQueue),
		ch.QueueBind(linkQueue, "", linkExchange, false, nil), ch.QueueBind(linkLatest, "", linkExchange, false, nil))
}

// link federates one of the downstream's exchanges or queues.
func link(ctx context.Context, up, down Env, name, applyTo string) error {
	node := down.Cluster.Leader()
	return errors.Join(
		node.API(ctx, http.MethodPut, "/api/parameters/federation-upstream/%2F/"+name,
			object{"value": object{"uri": up.Cluster.URIs(), "reconnect-delay": 1}}, nil),
		node.API(ctx, http.MethodPut, "/api/policies/%2F/"+name,
			object{"pattern": "^" + name + "$", "apply-to": applyTo, "definition": object{"federation-upstream": name}}, nil))
}

// awaitCrossing follows one message over the link. Since a link keeps the order, all earlier ones have then crossed.
func awaitCrossing(ctx context.Context, up, down Env) error {
	return up.visit(func(c *connection) error {
		ch, err := c.open()
		if err != nil {
			return err
		}
		op, message := ch.compose(linkQueue)
		up.record(op) // in doubt, as the binding may not have reached the upstream yet
		if err := ch.Publish(linkExchange, "", false, false, message); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, crossingTime)
		defer cancel()
		return down.WithChannel(func(ch *amqp.Channel) error {
			return lab.Retry(ctx, func() error {
				latest, _, err := ch.Get(linkLatest, true)
				if err == nil && latest.MessageId != message.MessageId {
					err = errors.New("a new message does not cross the link")
				}
				return err
			})
		})
	})
}
