package session

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/memorybroker"
)

// protocol stands for one: the test is the reader, and takes the writer's events one by one.
type protocol struct {
	*Session
	t       *testing.T
	channel *Channel
	events  chan Event
}

func openProtocol(t *testing.T, broker *memorybroker.Broker, limits Limits) *protocol {
	return openProtocolAs(t, broker, limits, guest)
}

func openProtocolAs(t *testing.T, broker *memorybroker.Broker, limits Limits, who Principal) *protocol {
	p := &protocol{Session: New(t.Context(), Config{Broker: broker, Limits: limits}), t: t, events: make(chan Event)}
	must(t, p.Attach())
	must(t, p.Open(t.Context(), who, command.OpenConnection{Peer: command.Peer{VHost: "/"}}))
	go p.Run(writeFunc(func(e *Event) error { //nolint:errcheck // it ends with the test
		select {
		case p.events <- *e:
			return nil
		case <-t.Context().Done():
			return t.Context().Err()
		}
	}))
	p.channel = p.OpenChannel(1, nil)
	p.expect(Answered)
	return p
}

func (p *protocol) expect(kind EventKind) Event {
	p.t.Helper()
	must(p.t, p.Flush())
	e := receive(p.t, p.events)
	equal(p.t, "kind of event", e.Kind, kind)
	return e
}

var usualLimits = LimitsFor(1 << 20)

func TestBodyOfUnknownSizeArrivesWholeInAnyParts(t *testing.T) {
	broker, client := newBroker(t)
	p := openProtocol(t, broker, usualLimits)
	body := randomBody(700_000)
	for _, partBytes := range []int{1000, stageBytes - 1, stageBytes, command.MaxChunkBytes + 1, 600_000} {
		must(t, p.channel.Begin(0, nil, []byte("q")))
		must(t, p.channel.Describe(noProperties, 0))
		for part := range slices.Chunk([]byte(body), partBytes) {
			must(t, p.channel.Append(part, false))
		}
		must(t, p.channel.Append(nil, true))
		must(t, p.Flush())
		got, err := client.Get(t.Context(), "q")
		must(t, err)
		equal(t, "body is intact", string(got.Body) == body, true)
	}
	equal(t, "bytes of unfinished messages", int64(p.assemblyBytes)+p.unfinishedBytes, 0)
}

func TestSizeLimitHoldsHoweverAMessageArrives(t *testing.T) {
	broker, _ := newBroker(t)
	ch := openProtocol(t, broker, LimitsFor(3)).channel
	must(t, ch.Publish(0, to("q", "abc")))
	equal(t, "code for a whole one", codeOf(ch.Publish(0, to("q", "abcd"))), amqp.PreconditionFailed)
	must(t, ch.Begin(0, nil, []byte("q")))
	equal(t, "code for a declared one", codeOf(ch.Describe(noProperties, 4)), amqp.PreconditionFailed)
	must(t, ch.Describe(noProperties, 0))
	must(t, ch.Append([]byte("abc"), false))
	equal(t, "code for one that grows", codeOf(ch.Append([]byte("d"), true)), amqp.PreconditionFailed)
}

func TestConfirmsAndTheMachinesErrorComeBeforeClosed(t *testing.T) {
	broker, _ := newBroker(t)
	p := openProtocol(t, broker, usualLimits)
	must(t, p.channel.Request(command.SelectConfirms{}, true))
	must(t, p.channel.Publish(command.Mandatory, to("nowhere", "returned")))
	must(t, p.channel.Request(command.PurgeQueue{Name: "missing"}, false))
	must(t, p.channel.Publish(0, to("q", "dropped")))
	p.channel.Fail(errors.New("found later"))
	p.channel.Close()
	p.expect(Returned)
	equal(t, "confirmed", p.expect(Confirmed).Count, 1)
	failure, _ := errors.AsType[*Failure](p.expect(Failed).Channel.State().Err)
	equal(t, "failed command", failure.Op, command.OpPurgeQueue)
	p.expect(Closed)
	awaitDepth(t, broker, 0, 0)
}

func TestOnlyWrittenTagsAreSettled(t *testing.T) {
	broker, client := newBroker(t)
	p := openProtocol(t, broker, usualLimits)
	for range 4 {
		_, err := client.Publish(t.Context(), to("q", randomBody(WriteBytes)))
		must(t, err)
	}
	must(t, p.channel.Request(command.Consume{Queue: "q", Tag: "c"}, true))
	p.expect(Delivered) // and the writer stalls on the second
	equal(t, "code", codeOf(p.channel.Settle(command.Settle{Op: command.OpAck, First: 3, Last: 3})), amqp.PreconditionFailed)
	must(t, p.channel.Settle(command.Settle{Op: command.OpAck, First: 1, Last: 1}))
	p.Close()
	complete, failure := p.AwaitClosed(t.Context())
	must(t, failure)
	equal(t, "complete", complete, true)
	awaitDepth(t, broker, 3, 0)
}

func TestNoAckDeliveriesPassTheWindow(t *testing.T) {
	const count = command.DeliveryWindow + 1
	broker, _ := newBroker(t)
	p := openProtocol(t, broker, usualLimits)
	for range count {
		must(t, p.channel.Publish(0, to("q", "m")))
	}
	must(t, p.channel.Request(command.Consume{Queue: "q", Tag: "c", NoAck: true}, true))
	for tag := range uint64(count) {
		equal(t, "tag", p.expect(Delivered).Tag, tag+1)
	}
	awaitDepth(t, broker, 0, 0)
}

func TestNothingFollowsCommandsThatWereLost(t *testing.T) {
	broker, client := newBroker(t)
	p := openProtocol(t, broker, usualLimits)
	broker.FailSubmits.Store(true)
	must(t, p.channel.Publish(0, to("q", randomBody(2*command.MaxChunkBytes))))
	broker.FailSubmits.Store(false)
	must(t, p.channel.Publish(0, to("q", "would overtake it")))
	equal(t, "code", codeOf(p.Flush()), amqp.ConnectionForced)
	p.Close()
	complete, _ := p.AwaitClosed(context.Background())
	equal(t, "complete", complete, false)
	got, err := client.Get(t.Context(), "q")
	must(t, err)
	equal(t, "message", got, nil)
}

func TestAlarmNamesItsResourceAndNode(t *testing.T) {
	broker, _ := newBroker(t)
	equal(t, "alarm", ReadAlarms(broker).Holding("/"), nil)
	broker.SetAlarm(true)
	equal(t, "reason", ReadAlarms(broker).Holding("/").Reason, "low on disk")
	equal(t, "error", ReadAlarms(broker).Holding("/").Error(), "publishing is blocked: node n is low on disk")
}
