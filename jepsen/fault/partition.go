package fault

import (
	"errors"
	"fmt"
	"slices"

	"github.com/warren-broker/warren/jepsen/lab"
)

func towards(from, to []*lab.Node) (links []lab.Link) {
	for _, a := range from {
		for _, b := range to {
			links = append(links, lab.Link{From: a, To: b})
		}
	}
	return links
}

func between(a, b []*lab.Node) []lab.Link { return append(towards(a, b), towards(b, a)...) }

func cut(links []lab.Link, format string, args ...any) (Injury, error) {
	return Injury{Note: fmt.Sprintf(format, args...), Heal: func() error { return lab.Mend(links) }}, lab.Cut(links)
}

func cutLeader(t Target) (Injury, error) {
	leader := t.Leader()
	others := slices.DeleteFunc(t.Members(), func(n *lab.Node) bool { return n == leader })
	return cut(between([]*lab.Node{leader}, others), "%v from %v", leader, others)
}

func halves(t Target) (Injury, error) {
	nodes := t.shuffled()
	a, b := nodes[:len(nodes)/2], nodes[len(nodes)/2:]
	return cut(between(a, b), "%v from %v", a, b)
}

func bridge(t Target) (Injury, error) {
	nodes := t.shuffled()
	middle := len(nodes) / 2
	a, b := nodes[:middle], nodes[middle+1:]
	return cut(between(a, b), "%v from %v, with %v between", a, b, nodes[middle])
}

// ring leaves each node its two neighbours, so all see a majority and no two the same.
// Three nodes are all neighbours, so there packets pass in one direction only.
func ring(t Target) (Injury, error) {
	nodes := t.shuffled()
	var links []lab.Link
	for i, from := range nodes {
		for step := 2; step <= max(2, len(nodes)-2); step++ {
			links = append(links, lab.Link{From: from, To: nodes[(i+step)%len(nodes)]})
		}
	}
	return cut(links, "%v", nodes)
}

// strand cuts every node from every other, and ends by killing them all. So nothing that they were sent meanwhile commits.
func strand(t Target) (Injury, error) {
	nodes := t.Members()
	var links []lab.Link
	for i := range nodes {
		links = append(links, between(nodes[:i], nodes[i:i+1])...)
	}
	return Injury{Note: fmt.Sprint(nodes), Heal: func() error {
		lab.Stop(nodes...)
		return errors.Join(lab.Mend(links), each(nodes, (*lab.Node).Resume))
	}}, lab.Cut(links)
}

func oneWay(t Target) (Injury, error) {
	nodes := t.ranked()
	from, to := nodes[:1], nodes[1:2+t.IntN(len(nodes)-1)]
	if t.IntN(2) == 0 {
		from, to = to, from
	}
	return cut(towards(from, to), "%v cannot reach %v", from, to)
}
