package check

import (
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

var (
	jump       = did(history.Fault).with(func(s *step) { s.Name = ClockFault })
	wholeRound = did(history.Round).early()
)

func TestEarly(t *testing.T) {
	held := func(wait time.Duration) step { return publish(1).with(func(s *step) { s.Wait = wait }) }
	accepts(t, Early, held(time.Second), deliver(1))
	accepts(t, Early, held(time.Minute), jump, did(history.Start), deliver(1), wholeRound)
	rejects(t, Early, "arrived after 1.5s", held(time.Minute), deliver(1))
	rejects(t, Early, "arrived after", held(time.Minute), jump, deliver(1), wholeRound)
	rejects(t, Early, "arrived after", held(time.Minute), did(history.Start), deliver(1), wholeRound)
}

func TestBackoff(t *testing.T) {
	requeue := about(history.Requeue, 1).on(100)
	accepts(t, Backoff(time.Second), deliver(1), requeue, deliver(1).again())
	accepts(t, Backoff(time.Minute), deliver(1), requeue, deliver(2))
	accepts(t, Backoff(time.Minute), deliver(1), requeue.unknown(), deliver(1).again())
	accepts(t, Backoff(time.Minute), deliver(1).again(), requeue, deliver(1).on(101).early())
	rejects(t, Backoff(time.Minute), "retried after 1.5s", deliver(1), requeue, deliver(1).again().early())
	rejects(t, Backoff(time.Minute), "retried after 1.5s", deliver(1), requeue, deliver(1).again().on(101))
}
