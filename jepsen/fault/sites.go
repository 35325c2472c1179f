package fault

import "github.com/warren-broker/warren/jepsen/lab"

func cutSites(t Target) (Injury, error) {
	sites, first := t.Lab.Clusters(), t.IntN(2)
	a, b := sites[first].Members(), sites[1-first].Members()
	if t.IntN(3) == 0 {
		return cut(towards(a, b), "%v cannot reach %v", a, b)
	}
	return cut(between(a, b), "%v from %v", a, b)
}

// leaders has one of each site.
func (t Target) leaders() (nodes []*lab.Node) {
	for _, site := range t.Lab.Clusters() {
		nodes = append(nodes, site.Leader())
	}
	return nodes
}
