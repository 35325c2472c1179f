package bench

import (
	"errors"
	"testing"
	"time"
)

func TestOnlyABrokerThatOwesSomethingHasStalled(t *testing.T) {
	for _, c := range []struct {
		phase       string
		unconfirmed uint64
		want        error
	}{{"publishing", 0, nil}, {"publishing", 1, errStalled}, {draining, 0, errStalled}} {
		config := &Config{Publishers: 1, Queues: 1, Patience: time.Nanosecond}
		r := &run{config: config, ledger: newLedger(config), made: time.Now()}
		r.ledger.publishing(0, c.unconfirmed)
		polls := 0
		if err := r.await(t.Context(), c.phase, func(Counts) bool { polls++; return polls > 2 }); !errors.Is(err, c.want) {
			t.Errorf("%s with %d unconfirmed: got %v, not %v", c.phase, c.unconfirmed, err, c.want)
		}
	}
}
