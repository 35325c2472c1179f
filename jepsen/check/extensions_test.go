package check

import (
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

func together(checkers []Checker) Checker {
	return Checker{"the set", func(h history.History) (found []Finding) {
		for _, c := range checkers {
			found = append(found, c.Find(h)...)
		}
		return found
	}}
}

func TestDeduplicated(t *testing.T) {
	long, short := together(Deduplicated(time.Minute)), together(Deduplicated(time.Second))
	first, repeat := publish(1).keyed("k"), publish(2).keyed("k")
	accepts(t, long, first, repeat, deliver(1), deliver(1).again(), ack(1), emptied)
	accepts(t, long, first.unknown(), repeat, deliver(2), ack(2), emptied)
	accepts(t, long, first, repeat.to("r"), deliver(1), deliver(2).in("r"), ack(1), ack(2).in("r"), emptied)
	accepts(t, short, first, repeat, deliver(1), deliver(2), ack(1), ack(2), emptied)
	accepts(t, long, first, jump, did(history.Start), repeat, wholeRound, deliver(1), deliver(2), ack(1), ack(2), emptied)
	rejects(t, long, "twice within", first, deliver(1), ack(1), repeat, deliver(2), ack(2), emptied)
	rejects(t, long, "twice within", first.unknown(), repeat, deliver(1), deliver(2), ack(1), ack(2), emptied)
	rejects(t, long, "never delivered", first.unknown(), repeat, emptied)
	rejects(t, long, "never delivered", first, publish(2).keyed("other"), deliver(1), ack(1), emptied)
	rejects(t, long, "never acked", first, deliver(1), emptied)
}

func TestSharded(t *testing.T) {
	sharded := together(Sharded("q"))
	first, firstAcked := deliver(1).in("left"), ack(1).in("left")
	second, secondAcked := deliver(2).in("right"), ack(2).in("right")
	accepts(t, sharded, publish(1).keyed("k"), publish(2).keyed("l"), first, firstAcked, second, secondAcked, emptied)
	rejects(t, sharded, "went to both", publish(1).keyed("k"), publish(2).keyed("k"), first, firstAcked, second, secondAcked, emptied)
	rejects(t, sharded, "twice as new", publish(1), first, first.in("right"), firstAcked, emptied)
	rejects(t, sharded, "never delivered", publish(1), emptied)
}

func TestRedriven(t *testing.T) {
	redriven, reject := together(Redriven), about(history.Reject, 1)
	accepts(t, redriven, publish(1), deliver(1), reject, deliver(1), deliver(1).again(), ack(1), emptied)
	accepts(t, redriven, publish(1), deliver(1), reject.unknown(), deliver(1), ack(1), emptied)
	rejects(t, redriven, "never acked", publish(1), deliver(1), reject, emptied)
	rejects(t, redriven, "3 times for 1 rejects", publish(1), deliver(1), reject, deliver(1), deliver(1), ack(1).unknown(), emptied)
	rejects(t, redriven, "two acks", publish(1), deliver(1), reject, deliver(1), deliver(1).again(), ack(1), ack(1), emptied)
}

func TestStream(t *testing.T) {
	stream, seek := together(Stream), did(history.Seek).on(100)
	accepts(t, stream, publish(1), publish(2), seek, deliver(1), deliver(2).at(1), seek.on(101).at(1), deliver(2).on(101).at(1), emptied)
	rejects(t, stream, "offset 2 in place of 1", publish(1), publish(2), seek, deliver(1), deliver(2).at(2), emptied)
	rejects(t, stream, "offset 0 in place of 1", publish(1), seek.at(1), deliver(1), emptied)
	rejects(t, stream, "held two messages", publish(1), publish(2), seek, deliver(1), seek.on(101), deliver(2).on(101), emptied)
	rejects(t, stream, "two offsets", publish(1), seek, deliver(1), deliver(1).at(1), emptied)
	rejects(t, stream, "never delivered", publish(1), publish(2), seek, deliver(1), emptied)
	old := deliver(0).with(func(s *step) { s.Message = history.Preloaded(7) })
	accepts(t, stream, seek.at(7), old.at(7), emptied)
	rejects(t, stream, "never published", seek.at(8), old.at(8), emptied)
	rejects(t, stream, "after the later", publish(1), publish(2), seek, deliver(2), deliver(1).at(1), emptied)
}
