package check

import "testing"

func TestPriorities(t *testing.T) {
	all := together(Priorities)
	urgent := func(number int) step { return publish(number).with(func(s *step) { s.Priority = 3 }) }
	accepts(t, all, publish(1), urgent(2), deliver(2), deliver(1))
	accepts(t, all, publish(1), urgent(2), deliver(1).early(), deliver(2))
	accepts(t, all, publish(1), urgent(2).unknown(), deliver(1), deliver(2))
	accepts(t, all, publish(1), urgent(2), deliver(2), deliver(1), deliver(2).on(101))
	rejects(t, all, "before the more urgent message 1/2", publish(1), urgent(2), deliver(1), deliver(2))
	rejects(t, all, "after the later", urgent(1), publish(2), urgent(3), deliver(3), deliver(1), deliver(2))
}
