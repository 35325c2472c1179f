package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warren-broker/warren/jepsen/history"
)

// Cluster lists the checkers of the suite's own operations.
var Cluster = []Checker{Recovery, Crashes, Replicas, Drops}

// Recovery finds rounds after which service did not return in time.
var Recovery = Checker{"recovery", func(h history.History) (found []Finding) {
	for _, op := range h.Of(history.Recover) {
		if op.Outcome != history.OK {
			found = append(found, finding(fmt.Sprintf("no full service %v after healing: %s", rounded(op.End-op.Start), op.Note), op))
		}
	}
	return found
}}

// Crashes finds nodes that panicked, or stopped although their disk was sound.
var Crashes = Checker{"crash", func(h history.History) (found []Finding) {
	for _, op := range h.Of(history.Crash) {
		found = append(found, finding(fmt.Sprintf("%s stopped by itself: %s", op.Node, op.Note), op))
	}
	return found
}}

// Replicas finds nodes whose states differ at one log index.
var Replicas = Checker{"replicas", func(h history.History) (found []Finding) {
	for _, op := range h.Of(history.Hashes) {
		if distinct := slices.Compact(slices.Sorted(maps.Values(op.Hashes))); len(distinct) > 1 {
			found = append(found, finding(fmt.Sprintf("the replicas have %d different states at index %d", len(distinct), op.Count), op))
		}
	}
	return found
}}
