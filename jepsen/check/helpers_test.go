package check

import (
	"github.com/warren-broker/warren/jepsen/history"
)

func together(checkers []Checker) Checker {
	return Checker{"the set", func(h history.History) (found []Finding) {
		for _, c := range checkers {
			found = append(found, c.Find(h)...)
		}
		return found
	}}
}
