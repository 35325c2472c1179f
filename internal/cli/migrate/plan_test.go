package migrate

import "testing"

func TestAnAutoDeleteQueueMustBeOneAtBothBrokers(t *testing.T) {
	temporary, lasting := queue{AutoDelete: true}, queue{}
	for _, test := range []struct {
		here     []queue
		blockers int
	}{{nil, 0}, {[]queue{temporary}, 0}, {[]queue{lasting}, 1}} {
		var p Plan
		p.checkNamesakes([]queue{temporary}, byName(test.here))
		if len(p.Blockers) != test.blockers {
			t.Errorf("with %+v at Warren, the blockers are %q", test.here, p.Blockers)
		}
	}
}
