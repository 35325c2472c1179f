package check

import "testing"

func TestUnexpected(t *testing.T) {
	accepts(t, Unexpected, deliver(1), publish(1).unknown().early())
	rejects(t, Unexpected, "never published", publish(1), deliver(2))
	rejects(t, Unexpected, "rolled back", publish(1).failed(), deliver(1))
	rejects(t, Unexpected, "other queues", publish(1), deliver(1).in("r"))
	rejects(t, Unexpected, "another body", publish(1), deliver(1).with(func(s *step) { s.Damaged = true }))
}

func TestUnmarked(t *testing.T) {
	accepts(t, Unmarked, deliver(1), deliver(1).again(), deliver(1).in("r"))
	accepts(t, Unmarked, deliver(1).again(), deliver(1).on(101).early())
	rejects(t, Unmarked, "twice as new", deliver(1), deliver(1).on(101).early())
	rejects(t, Unmarked, "after a redelivery", deliver(1).again(), deliver(1).on(101))
	rejects(t, Unmarked, "after a redelivery", deliver(1).again(), deliver(1).early())
}

func TestReturned(t *testing.T) {
	accepts(t, Returned, deliver(1), ack(1).unknown(), deliver(1).again(), ack(1))
	accepts(t, Returned, deliver(1).again(), ack(1), deliver(1).early())
	rejects(t, Returned, "came back", deliver(1), ack(1), deliver(1).again())
	rejects(t, Returned, "two acks", deliver(1), deliver(1).again(), ack(1), ack(1))
}

func TestOrder(t *testing.T) {
	accepts(t, Order, publish(1), publish(2), deliver(1), deliver(2), deliver(1).on(101), deliver(2).on(101))
	accepts(t, Order, publish(1), publish(1).by(2).early(), deliver(1).by(2), deliver(1))
	accepts(t, Order, publish(1).unknown(), publish(1).by(2), deliver(1).by(2), deliver(1))
	rejects(t, Order, "after the later", publish(1).unknown(), publish(2).unknown(), deliver(2), deliver(1))
	rejects(t, Order, "after the later", publish(1), publish(2), deliver(2), deliver(1).on(101))
	rejects(t, Order, "after the later", publish(1), publish(1).by(2), deliver(1).by(2), deliver(1))
	rejects(t, Order, "after the later", publish(1), publish(2), deliver(1), deliver(2), deliver(2).on(101), deliver(1).on(101))
}

func TestWhole(t *testing.T) {
	fanned := publish(1).to("q", "r").unknown()
	accepts(t, Whole, fanned, emptied)
	accepts(t, Whole, fanned, deliver(1), deliver(1).in("r"), emptied)
	rejects(t, Whole, "without message 1/1 in r", fanned, deliver(1), emptied)

	first, second := publish(1).inCommit(1).unknown(), publish(2).inCommit(1).unknown()
	accepts(t, Whole, first, second, publish(3).inCommit(3).unknown(), deliver(1), deliver(2), emptied)
	rejects(t, Whole, "without message 1/1", first, second, deliver(2), emptied)
}

func TestMoved(t *testing.T) {
	successor := func(number int) step { return publish(number).to("r").after(1).unknown() }
	accepts(t, Moved("q"), deliver(1), successor(2), deliver(1).again(), successor(3), deliver(3).in("r"), emptied)
	rejects(t, Moved("q"), "moved 0 times", deliver(1), successor(2), emptied)
	rejects(t, Moved("q"), "moved 2 times", deliver(1), successor(2), successor(3), deliver(2).in("r"), deliver(3).in("r"))
}
