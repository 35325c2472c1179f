package check

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren-broker/warren/jepsen/history"
)

// step builds an operation. Unless told otherwise it is OK, concerns the queue "q",
// and has a second to itself.
type step history.Op

func message(number int) history.Message { return history.Message{Channel: 1, Number: number} }

func about(kind history.Kind, number int) step {
	s := did(kind)
	s.Message = message(number)
	return s
}

func did(kind history.Kind) step { return step{Kind: kind, Outcome: history.OK, Queue: "q"} }

func publish(number int) step { return about(history.Publish, number).to("q") }
func deliver(number int) step { return about(history.Deliver, number).on(100) }
func ack(number int) step     { return about(history.Ack, number) }

func get(number int) step {
	return about(history.Get, number).with(func(s *step) { s.Settled = true })
}

var emptied = did(history.Drained)

func (s step) with(change func(*step)) step {
	change(&s)
	return s
}

func (s step) to(queues ...string) step { return s.with(func(s *step) { s.Targets = queues }) }
func (s step) in(queue string) step     { return s.with(func(s *step) { s.Queue = queue }) }
func (s step) on(channel int) step      { return s.with(func(s *step) { s.Channel = channel }) }
func (s step) by(channel int) step      { return s.with(func(s *step) { s.Message.Channel = channel }) }
func (s step) counting(count int) step  { return s.with(func(s *step) { s.Count = count }) }
func (s step) inCommit(first int) step  { return s.with(func(s *step) { s.Commit = message(first) }) }
func (s step) after(source int) step    { return s.with(func(s *step) { s.Source = message(source) }) }
func (s step) keyed(key string) step    { return s.with(func(s *step) { s.Key = key }) }
func (s step) at(offset int64) step     { return s.with(func(s *step) { s.Offset = offset }) }
func (s step) again() step              { return s.with(func(s *step) { s.Redelivered = true }) }
func (s step) missing() step            { return s.with(func(s *step) { s.Missing = true }) }
func (s step) unknown() step            { return s.with(func(s *step) { s.Outcome = history.Unknown }) }
func (s step) failed() step             { return s.with(func(s *step) { s.Outcome = history.Failed }) }

// early makes the operation overlap all before it.
func (s step) early() step { return s.with(func(s *step) { s.Start = 1 }) }

func historyOf(steps ...step) (h history.History) {
	for i, s := range steps {
		s.End = time.Duration(i+1) * time.Second
		if s.Start == 0 {
			s.Start = s.End - time.Second/2
		}
		h = append(h, history.Op(s))
	}
	return h
}

func accepts(t *testing.T, c Checker, steps ...step) {
	t.Helper()
	if found := c.Find(historyOf(steps...)); len(found) > 0 {
		t.Errorf("%s rejects a legal history: %s", c.Name, found[0].Text)
	}
}

func rejects(t *testing.T, c Checker, why string, steps ...step) {
	t.Helper()
	found := c.Find(historyOf(steps...))
	if !slices.ContainsFunc(found, func(f Finding) bool { return strings.Contains(f.Text, why) }) {
		t.Errorf("%s should find %q, and found %v", c.Name, why, found)
	}
}

func TestTraffic(t *testing.T) {
	accepts(t, Traffic(history.Publish, 2), publish(1), publish(2))
	rejects(t, Traffic(history.Publish, 2), "2 are needed", publish(1), publish(2).unknown(), deliver(1))
}
