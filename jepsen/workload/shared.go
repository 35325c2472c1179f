package workload

import (
	"context"
	"math/rand/v2"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// maxSharedStint keeps a stint to a few seconds, since its acks are in doubt until it ends.
const maxSharedStint = 80

// sharedQueue is worked by the clients of another protocol. Those of AMQP 0-9-1 publish some of
// its messages and drain it, so messages are translated in both directions.
func (e Env) sharedQueue(
	queue string, listener lab.Listener,
	openSender func(*socket, string) (sender, error), subscribe func(*socket, string) (subscription, error),
) Plan {
	own := publisher{targets: []string{queue}, perSecond: 12}
	send := e.clientOf(listener, func(ctx context.Context, s *socket) error {
		send, err := openSender(s, queue)
		if err != nil {
			return err
		}
		return own.keepSending(ctx, s.newJournal(), send)
	})
	worker := consumer{queue: queue, refusal: history.Requeue, refuseOneIn: 10}
	work := e.clientOf(listener, func(ctx context.Context, s *socket) error {
		j := s.newJournal()
		asked := j.begin(history.Deliver, queue)
		from, err := subscribe(s, queue)
		if err != nil {
			return err
		}
		acks, err := worker.work(j, from, asked, 1+rand.N(maxSharedStint), func() bool { return s.pause(ctx, ackGroupPause) })
		if err == nil {
			err = from.commit()
		}
		return j.finish(err, acks...)
	})
	return Plan{
		Setup:    func(ch *amqp.Channel) error { return declareQueues(ch, queue) },
		Clients:  []func(context.Context){send, send, e.client(publisher{key: queue, targets: own.targets, perSecond: 4}.run), work, work},
		Finish:   e.drain(worker),
		Checkers: check.Messages(check.Traffic(history.Requeue, 1)), // which only the other protocol's consumers do
		Counted:  history.Publish, MinPerSecond: 2,
	}
}
