package check

import (
	"strings"

	"github.com/warren-broker/warren/jepsen/history"
)

// Linked checks one queue at two sites, from which each message is consumed once. The names of the far site's nodes
// start with farSite. A message that was returned at the near site is new when it reaches the far one.
func Linked(farSite string) []Checker {
	at := func(far bool) func(history.History) history.History {
		return func(h history.History) history.History {
			return h.Where(func(op history.Op) bool { return strings.HasPrefix(op.Node, farSite) == far })
		}
	}
	checkers := append([]Checker{Lost, Unexpected, Returned}, seeing(at(false), Unmarked)...)
	return append(checkers, seeing(at(true), Unmarked, Traffic(history.Deliver, 1))...)
}
