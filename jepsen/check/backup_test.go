package check

import (
	"testing"

	"github.com/warren-broker/warren/jepsen/history"
)

func TestRestored(t *testing.T) {
	backup := did(history.Backup).on(7)
	holds := func(number int) step { return about(history.Restored, number).on(7) }
	accepts(t, Restored, publish(1), publish(2), ack(1), backup, publish(3), ack(2), holds(2))
	accepts(t, Restored, publish(1).unknown(), publish(2), ack(2).unknown(), backup)
	accepts(t, Restored, publish(1), publish(2), ack(2), backup.early(), holds(2))
	rejects(t, Restored, "is missing from", publish(1), backup, ack(1), holds(1).on(8))
	rejects(t, Restored, "had been acked", publish(1), ack(1), backup, holds(1))
	rejects(t, Restored, "had not been published", backup, publish(1), holds(1))
	rejects(t, Restored, "twice", publish(1), backup, holds(1), holds(1))
	rejects(t, Restored, "another body", publish(1), backup, holds(1).with(func(s *step) { s.Damaged = true }))
}
