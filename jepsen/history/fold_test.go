package history

import "testing"

func TestFoldKeepsCountsAndFewOperations(t *testing.T) {
	const messages = 1000
	r := NewRecorder()
	r.Fold("flood", "q")
	add := func(kind Kind, number int) {
		r.Add(Op{Workload: "flood", Kind: kind, Outcome: OK, Queue: "q", Targets: []string{"q"}, Message: Message{1, number}, End: 1})
	}
	for number := range messages {
		add(Publish, number)
		add(Deliver, number)
		add(Ack, number)
	}
	add(Deliver, 7)
	h := r.History()
	if len(h) != 5 || h.Confirmed(Publish) != messages || h.Confirmed(Deliver) != messages+1 {
		t.Errorf("%d operations stand for %d publishes and %d deliveries", len(h), h.Confirmed(Publish), h.Confirmed(Deliver))
	}
}
