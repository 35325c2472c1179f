package check

import (
	"testing"

	"github.com/warren-broker/warren/jepsen/history"
)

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
