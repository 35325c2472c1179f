package check

import (
	"testing"

	"github.com/warren-broker/warren/jepsen/history"
)

func TestRedriven(t *testing.T) {
	redriven, reject := together(Redriven), about(history.Reject, 1)
	accepts(t, redriven, publish(1), deliver(1), reject, deliver(1), deliver(1).again(), ack(1), emptied)
	accepts(t, redriven, publish(1), deliver(1), reject.unknown(), deliver(1), ack(1), emptied)
	rejects(t, redriven, "never acked", publish(1), deliver(1), reject, emptied)
	rejects(t, redriven, "3 times for 1 rejects", publish(1), deliver(1), reject, deliver(1), deliver(1), ack(1).unknown(), emptied)
	rejects(t, redriven, "two acks", publish(1), deliver(1), reject, deliver(1), deliver(1).again(), ack(1), ack(1), emptied)
}
