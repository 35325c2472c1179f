package check

import (
	"testing"

	"github.com/warren-broker/warren/jepsen/history"
)

func TestRetained(t *testing.T) {
	all := together(Retained)
	accepts(t, all, publish(1), deliver(1), deliver(1), publish(2), deliver(2), emptied)
	accepts(t, all, publish(1), publish(2), deliver(1).early(), emptied)
	accepts(t, all, publish(1), publish(2).unknown(), publish(3).to("r"), deliver(1), emptied)
	accepts(t, all, publish(1).unknown(), publish(1).by(2), deliver(1), emptied)
	accepts(t, all, publish(1), publish(1).by(2).early(), deliver(1), emptied)
	rejects(t, all, "had replaced it", publish(1), publish(1).by(2), deliver(1), emptied)
	rejects(t, all, "had replaced it", publish(1).unknown(), publish(2).early(), deliver(1), emptied)
	rejects(t, all, "no retained message", publish(1), did(history.Absent), emptied)
	rejects(t, all, "other queues", publish(1), deliver(1).in("r"), emptied)
	rejects(t, all, "could not be read", publish(1), emptied.failed())
}
