package session

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

func TestOnlyTheBrokerHasEveryPermission(t *testing.T) {
	broker, _ := newBroker(t)
	_, err := Administer(t.Context(), broker, command.PutVHost{VHost: command.VHost{Name: "closed"}})
	must(t, err)
	for who, want := range map[Principal]amqp.ReplyCode{{}: amqp.AccessRefused, guest: amqp.NotAllowed, AsBroker(): 0} {
		client, err := Connect(t.Context(), broker, "closed", who)
		equal(t, "code", codeOf(err), want)
		if want == 0 {
			must(t, err)
			declare(t, client, "q", nil)
			client.Close()
		}
	}
	equal(t, "a user without a name", AsUser(""), Principal{})
}

func TestClientGoesOnAfterARefusal(t *testing.T) {
	broker, client := newBroker(t)
	fill(t, client, 1)
	purge := command.PurgeQueue{Name: "q"}
	replies, err := client.DoAll(t.Context(), []command.Command{command.Qos{}, command.PurgeQueue{Name: "missing"}, purge})
	equal(t, "code", codeOf(err), amqp.NotFound)
	equal(t, "replies", len(replies), 1)
	awaitDepth(t, broker, 1, 0)
	_, err = client.Do(t.Context(), command.PurgeQueue{Name: strings.Repeat("x", MaxCommandBytes)})
	equal(t, "code for a large command", codeOf(err), amqp.PreconditionFailed)
	fill(t, client, 1)
	reply, err := client.Do(t.Context(), purge)
	must(t, err)
	equal(t, "purged", reply.Messages, 2)
}

func TestRefusedAdministrationSparesWhatFollows(t *testing.T) {
	broker, _ := newBroker(t)
	client, err := Attach(broker)
	must(t, err)
	defer client.Close()
	_, err = client.DoAll(t.Context(), []command.Command{command.PutPermission{VHost: "missing", User: "guest"}, command.PutVHost{VHost: command.VHost{Name: "new"}}})
	equal(t, "is a refusal", codeOf(err) != 0, true)
	reply, err := client.Do(t.Context(), command.DeleteVHost{Name: "new"})
	must(t, err)
	equal(t, "existed", reply.Existed, true)
}

func TestClientPublishesGetsAndSettles(t *testing.T) {
	broker, client := newBroker(t)
	declare(t, client, "full", alwaysFull)
	body := randomBody(5*command.MaxChunkBytes + 1)
	for queue, want := range map[string]Outcome{"q": Routed, "nowhere": Unroutable, "full": TurnedAway} {
		outcome, err := client.Publish(t.Context(), to(queue, body))
		must(t, err)
		equal(t, "outcome for "+queue, outcome, want)
	}
	fill(t, client, 1)
	got, err := client.Get(t.Context(), "q")
	must(t, err)
	equal(t, "body is intact", string(got.Body) == body, true)
	equal(t, "routing key", string(got.RoutingKey), "q")
	equal(t, "remaining", got.Remaining, 1)
	equal(t, "pins", broker.Pins.Load(), 0)
	must(t, client.Settle(t.Context(), command.Settle{Op: command.OpAck, First: got.Tag, Last: got.Tag}))
	equal(t, "unacked", broker.Depth("q").Unacked, 0)
	got, err = client.Get(t.Context(), "full")
	must(t, err)
	equal(t, "message of an empty queue", got, nil)
}

func TestOutcomeIsUnknownOnceTheClientStopsWaiting(t *testing.T) {
	broker, client := newBroker(t)
	broker.Pause()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := client.Publish(ctx, to("q", "m"))
	equal(t, "unknown", errors.Is(err, ErrUnknownOutcome), true)
	broker.Resume()
	awaitDepth(t, broker, 1, 0)
}

func TestIdleClientLearnsOfItsEnd(t *testing.T) {
	broker, client := newBroker(t)
	ended := make(chan error)
	client.AfterEnd(func(cause error) { ended <- cause })
	broker.EndEpoch()
	equal(t, "code", codeOf(receive(t, ended)), 0)
	_, err := client.Do(t.Context(), command.Qos{})
	equal(t, "unknown", errors.Is(err, ErrUnknownOutcome), true)
}

func TestPublisherAnswersEachMessageBeforeItFails(t *testing.T) {
	broker, client := newBroker(t)
	declare(t, client, "full", alwaysFull)
	answers := make(chan any, 16)
	publisher, err := OpenPublisher(t.Context(), broker, "/", guest, Answers{
		Answered: func(accepted bool) { answers <- accepted },
		Failed:   func(cause error) { answers <- codeOf(cause) },
	})
	must(t, err)
	defer publisher.Close()
	must(t, publisher.Batch(t.Context(), func(ch *Channel) error {
		for _, queue := range []string{"q", "q", "full", "q"} {
			must(t, ch.Publish(0, to(queue, "m")))
		}
		return ch.Publish(0, command.Envelope{Exchange: []byte("missing"), Properties: noProperties})
	}))
	for _, want := range []any{true, true, false, true, amqp.NotFound} {
		equal(t, "answer", receive(t, answers), want)
	}
}

func TestConsumerLeavesUnseenMessagesUnmarked(t *testing.T) {
	broker, client := newBroker(t)
	fill(t, client, 4)
	consumer, err := OpenConsumer(t.Context(), broker, "/", guest, 10, command.Consume{Queue: "q", Tag: "c"})
	must(t, err)
	enough := errors.New("enough")
	equal(t, "reason", consumer.Run(t.Context(), func(d Delivery) error {
		if d.Tag == 2 {
			return enough
		}
		return consumer.Batch(t.Context(), func(ch *Channel) error {
			return ch.Settle(command.Settle{Op: command.OpAck, First: d.Tag, Last: d.Tag})
		})
	}), enough)
	consumer.Close()
	for _, want := range []bool{true, false, false} {
		got, err := client.Get(t.Context(), "q")
		must(t, err)
		equal(t, "redelivered", got.Redelivered, want)
	}
	awaitDepth(t, broker, 0, 3)
}

func TestConsumerNeedsItsQueue(t *testing.T) {
	broker, client := newBroker(t)
	_, err := OpenConsumer(t.Context(), broker, "/", guest, 1, command.Consume{Queue: "missing", Tag: "c"})
	equal(t, "code", codeOf(err), amqp.NotFound)
	consumer, err := OpenConsumer(t.Context(), broker, "/", guest, 1, command.Consume{Queue: "q", Tag: "c"})
	must(t, err)
	defer consumer.Close()
	_, err = client.Do(t.Context(), command.DeleteQueue{Name: "q"})
	must(t, err)
	equal(t, "reason", consumer.Run(t.Context(), func(Delivery) error { return nil }), ErrCancelled)
}
