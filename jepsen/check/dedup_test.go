package check

import (
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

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
