package fault

import (
	"fmt"

	"github.com/warren-broker/warren/jepsen/lab"
)

func stop(nodes []*lab.Node) Injury {
	lab.Stop(nodes...)
	return Injury{Note: fmt.Sprint(nodes), Heal: func() error { return each(nodes, (*lab.Node).Resume) }}
}

func kill(choose func(Target) []*lab.Node) func(Target) (Injury, error) {
	return func(t Target) (Injury, error) { return stop(choose(t)), nil }
}

func power(choose func(Target) []*lab.Node) func(Target) (Injury, error) {
	return func(t Target) (Injury, error) {
		nodes := choose(t)
		return stop(nodes), each(nodes, (*lab.Node).CutPower)
	}
}

func restart(t Target) (Injury, error) {
	return afflict(pick(t.Rand, Target.one, Target.some)(t), "get SIGTERM", func(n *lab.Node) (func() error, error) {
		n.Terminate()
		return infallible(func() {}), nil
	})
}

func pause(t Target) (Injury, error) {
	return afflict(pick(t.Rand, Target.one, Target.one, Target.some)(t), "frozen", func(n *lab.Node) (func() error, error) {
		return infallible(n.Pause()), nil
	})
}
