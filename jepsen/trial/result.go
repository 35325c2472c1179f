package trial

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren-broker/warren/jepsen/check"
	"github.com/warren-broker/warren/jepsen/history"
	"github.com/warren-broker/warren/jepsen/lab"
)

// maxExamples of one violation are kept. The history has the rest.
const maxExamples = 10

// Result is the judgement of a run.
type Result struct {
	Seed       uint64     `json:"seed"`
	Nodes      int        `json:"nodes"`
	Modes      []lab.Mode `json:"modes"`
	Counts     `json:"counts"`
	Violations []Violation `json:"violations"`
}

// Violation is what one checker found in one workload.
type Violation struct {
	Workload string          `json:"workload"`
	Checker  string          `json:"checker"`
	Count    int             `json:"count"`
	Examples []check.Finding `json:"examples"`
}

func (v Violation) String() string {
	return fmt.Sprintf("%s/%s found %d, first: %s", v.Workload, v.Checker, v.Count, v.Examples[0].Text)
}

// Counts sum up one run or many.
type Counts struct {
	Length          time.Duration `json:"length_ns"`
	Faults          int           `json:"faults"`
	Confirmed       int           `json:"confirmed"`
	InDoubt         int           `json:"in_doubt"`
	Delivered       int           `json:"delivered"`
	Dropped         int           `json:"dropped"` // as the workloads asked
	Comparisons     int           `json:"hash_comparisons"`
	SlowestRecovery time.Duration `json:"slowest_recovery_ns"`
	Stall           time.Duration `json:"longest_stall_ns"`
	Lost            int           `json:"lost"`
	Findings        int           `json:"findings"`
	lab.Activity
}

// Add adds the counts of another run.
func (c *Counts) Add(other Counts) {
	c.Length += other.Length
	c.Faults += other.Faults
	c.Confirmed += other.Confirmed
	c.InDoubt += other.InDoubt
	c.Delivered += other.Delivered
	c.Dropped += other.Dropped
	c.Comparisons += other.Comparisons
	c.SlowestRecovery = max(c.SlowestRecovery, other.SlowestRecovery)
	c.Stall = max(c.Stall, other.Stall)
	c.Lost += other.Lost
	c.Findings += other.Findings
	c.Activity.Add(other.Activity)
}

func (c Counts) String() string {
	return fmt.Sprintf("time=%v faults=%d confirmed=%d in-doubt=%d delivered=%d dropped=%d elections=%d snapshots=%d installs=%d "+
		"deleted-segments=%d hashes=%d slowest-recovery=%.1fs stall=%.1fs lost=%d violations=%d",
		c.Length, c.Faults, c.Confirmed, c.InDoubt, c.Delivered, c.Dropped, c.Elections, c.Snapshots, c.Installs,
		c.DeletedSegments, c.Comparisons, c.SlowestRecovery.Seconds(), c.Stall.Seconds(), c.Lost, c.Findings)
}

// Passed tells whether no checker found anything.
func (r Result) Passed() bool { return len(r.Violations) == 0 }

// Word starts a verdict.
func Word(passed bool) string {
	if passed {
		return "PASS"
	}
	return "FAIL"
}

// String is the verdict.
func (r Result) String() string {
	return fmt.Sprintf("%s seed=%d nodes=%d modes=%s %v", Word(r.Passed()), r.Seed, r.Nodes, ListModes(r.Modes), r.Counts)
}

// NoModes stands for an empty list of modes.
const NoModes = "none"

// ListModes has commas between them.
func ListModes(modes []lab.Mode) string {
	names := make([]string, len(modes))
	for i, mode := range modes {
		names[i] = string(mode)
	}
	return cmp.Or(strings.Join(names, ","), NoModes)
}

// Details has a line for each violation.
func (r Result) Details() string {
	var text strings.Builder
	for _, v := range r.Violations {
		fmt.Fprintf(&text, "violation: %v\n", v)
	}
	return text.String()
}

func (t *trial) judge(h history.History) Result {
	r := Result{Seed: t.Seed, Nodes: t.Nodes, Modes: t.Modes, Counts: Counts{
		Length: t.Length, Faults: h.Confirmed(history.Fault), Confirmed: h.Confirmed(history.Publish),
		InDoubt:   len(h.Where(func(op history.Op) bool { return op.Kind == history.Publish && op.Outcome == history.Unknown })),
		Delivered: h.Confirmed(history.Deliver), Comparisons: h.Confirmed(history.Hashes),
	}}
	for _, op := range h.Of(history.Recover) {
		r.SlowestRecovery = max(r.SlowestRecovery, op.End-op.Start)
	}
	for _, op := range h.Of(history.Dropped) {
		if op.Workload != check.Unasked && op.Name != check.Refused {
			r.Dropped += op.Count
		}
	}
	r.apply("cluster", check.Cluster, h)
	for _, l := range t.loads {
		own := h.Where(func(op history.Op) bool { return op.Workload == l.Name || op.Workload == "" })
		traffic := check.Traffic(l.Counted, max(1, int(l.MinPerSecond*t.Length.Seconds())/t.Slowdown))
		r.apply(l.Name, append(slices.Clip(l.Checkers), traffic), own)
	}
	return r
}

func (r *Result) apply(workload string, checkers []check.Checker, h history.History) {
	for _, checker := range checkers {
		found := checker.Find(h)
		if len(found) == 0 {
			continue
		}
		r.Violations = append(r.Violations, Violation{workload, checker.Name, len(found), found[:min(len(found), maxExamples)]})
		r.Findings += len(found)
		if checker.Name == check.Lost.Name {
			r.Lost += len(found)
		}
	}
}
