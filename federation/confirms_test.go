package federation

import (
	"slices"
	"testing"

	"github.com/warren-broker/warren/internal/command"
)

func envelope(body, properties string) command.Envelope {
	return command.Envelope{Exchange: []byte("x"), RoutingKey: []byte("k"), Properties: []byte(properties), Body: []byte(body)}
}

func expecting(envelopes ...command.Envelope) *confirms {
	c := &confirms{answers: newMailbox[error]()}
	for _, e := range envelopes {
		c.expect([]*message{{Envelope: e}})
	}
	return c
}

func expectTaken(t *testing.T, c *confirms, want ...bool) {
	t.Helper()
	answers, _ := c.answers.take()
	var got []bool
	for _, answer := range answers {
		got = append(got, answer == nil)
	}
	if !slices.Equal(got, want) {
		t.Errorf("taken: %v, not %v", got, want)
	}
}

func TestAnAckOfManyDoesNotUndoANack(t *testing.T) {
	c := expecting(make([]command.Envelope, 5)...)
	c.settle(2, false, errNacked)
	c.settle(4, false, errNacked)
	expectTaken(t, c)
	c.settle(5, true, nil)
	expectTaken(t, c, true, false, true, false, true)
}

func TestANackOfManyDoesNotUndoAnAck(t *testing.T) {
	c := expecting(make([]command.Envelope, 3)...)
	c.settle(2, false, nil)
	c.settle(3, true, errNacked)
	expectTaken(t, c, false, true, false)
}

func TestAnAnswerToNoPublishIsIgnored(t *testing.T) {
	c := expecting(make([]command.Envelope, 2)...)
	c.settle(1, false, nil)
	c.settle(1, false, errNacked)
	c.settle(9, true, nil)
	expectTaken(t, c, true)
}

func TestAReturnFindsItsPublish(t *testing.T) {
	c := expecting(envelope("a", "routed"), envelope("a", "lost"), envelope("b", "lost"), envelope("a", "lost"))
	c.returned(new(envelope("a", "lost")))
	c.settle(4, true, nil)
	expectTaken(t, c, true, false, true, true)
}

func TestAReturnThatTheBrokerChangedCountsForAllThatItMayMean(t *testing.T) {
	c := expecting(envelope("a", "one"), envelope("b", "one"), envelope("a", "two"))
	c.returned(new(envelope("a", "two, with a timestamp")))
	c.settle(3, true, nil)
	expectTaken(t, c, false, true, false)
}
