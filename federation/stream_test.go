package federation

import (
	"container/list"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/links"
)

// countedAcks is the consumer under a streamSource.
type countedAcks struct {
	source
	count int
}

func (c *countedAcks) ack(_ context.Context, done []*message, _ bool) error {
	c.count += len(done)
	return nil
}

func atOffset(offset uint64, body string) *message {
	m := &message{Envelope: command.Envelope{Body: []byte(body)}, tag: offset + 1}
	withHeaders(m, amqp.Table{}.Append(streamOffset, amqp.Int64(int64(offset))))
	return m
}

// readerAfter has forwarded a message.
func readerAfter(last *message) *streamSource {
	s := &streamSource{
		inner: new(countedAcks), status: newStatus(command.LinkStatus{}, slog.New(slog.DiscardHandler)),
		placed: true, byTag: map[uint64]*list.Element{},
	}
	s.moveBeyond(recordOf(last))
	return s
}

func TestThePlaceStaysBeforeAMessageThatIsHeld(t *testing.T) {
	s := readerAfter(atOffset(9, "old"))
	held, passed := atOffset(10, "held"), atOffset(11, "passed")
	err := errors.Join(s.track(held, true), s.track(passed, false),
		s.ack(t.Context(), []*message{passed}, false), s.renewCredit(t.Context(), []*message{held}))
	if place := s.currentPlace(); err != nil || place.Next != 10 {
		t.Fatalf("the place is %+v, with the error %v", place, err)
	}
	err = s.ack(t.Context(), []*message{held}, true)
	if place, acks := s.currentPlace(), s.inner.(*countedAcks).count; err != nil || place.Next != 12 || acks != 2 {
		t.Errorf("the place is %+v after %d acks, with the error %v", place, acks, err)
	}
}

func TestTheFirstDeliveryShowsWhatHappenedToTheStream(t *testing.T) {
	for _, c := range []struct {
		name           string
		first          *message
		repeat, remade bool
		warning        string
	}{
		{name: "nothing", first: atOffset(9, "last"), repeat: true},
		{name: "retention has reached the place", first: atOffset(10, "next")},
		{name: "retention has passed it", first: atOffset(15, "later"), warning: "offsets 10 to 14"},
		{name: "a longer one has its name", first: atOffset(9, "other"), remade: true},
		{name: "a shorter one has its name", first: atOffset(3, "other"), remade: true},
	} {
		s := readerAfter(atOffset(9, "last"))
		remade := errors.Is(s.track(c.first, true), errStreamRemade)
		warning := s.status.sample().Error
		if remade != c.remade || c.first.repeat != c.repeat || !strings.Contains(warning, c.warning) || c.warning == "" && warning != "" {
			t.Errorf("%s: remade is %v, repeat is %v, and the warning is %q", c.name, remade, c.first.repeat, warning)
		}
		if place := s.currentPlace(); remade && place != (links.StreamPlace{}) {
			t.Errorf("%s: the place is %+v, not the start", c.name, place)
		}
	}
}
