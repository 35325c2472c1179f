package check

import "testing"

func TestLinked(t *testing.T) {
	all := together(Linked("b"))
	far := func(s step) step { return s.with(func(s *step) { s.Node = "b1" }) }
	accepts(t, all, publish(1), deliver(1), far(deliver(1)), far(ack(1)), emptied)
	rejects(t, all, "came back", publish(1), deliver(1), ack(1), far(deliver(1)), far(ack(1)), emptied)
	rejects(t, all, "twice as new", publish(1), far(deliver(1)), far(deliver(1)), far(ack(1)), emptied)
	rejects(t, all, "1 are needed", publish(1), deliver(1), ack(1), emptied)
}
