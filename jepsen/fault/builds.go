package fault

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren-broker/warren/internal/test/testcluster"
	"github.com/warren-broker/warren/jepsen/lab"
)

// upgradePause is shorter than a careful operator's, so nodes may be down together.
const upgradePause = 1500 * time.Millisecond

// FinishUpgrade gives today's build to the remaining nodes of a half-upgraded lab. It is not dealt like
// the others, as it can happen only once.
var FinishUpgrade = Fault{Name: "finish-upgrade", Layer: Builds, Inject: finishUpgrade}

// swapBuilds takes one machine back to the released build, and ends by upgrading another.
func swapBuilds(t Target) (Injury, error) {
	machines, members := t.Machines(), t.ranked()
	t.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
	back := machines[slices.IndexFunc(machines, func(n *lab.Node) bool { return !n.Released() })]
	forth := members[slices.IndexFunc(members, (*lab.Node).Released)]
	back.SetReleased(true)
	return Injury{
		Note: fmt.Sprintf("%v goes back, then %v is upgraded", back, forth),
		Heal: infallible(func() {
			forth.SetReleased(false)
			forth.Terminate()
		}),
	}, whileStopped(back, func() error { return nil })
}

func finishUpgrade(t Target) (Injury, error) {
	behind := t.Lab.FinishUpgrade()
	restarted := make(chan struct{})
	go func() {
		defer close(restarted)
		for i, n := range behind {
			if i > 0 {
				time.Sleep(upgradePause)
			}
			n.Terminate()
		}
	}()
	injury := Injury{Note: fmt.Sprint(behind), Heal: infallible(func() {})}
	for _, site := range t.Lab.Clusters() {
		injury.Repairs = append(injury.Repairs, func(ctx context.Context) error {
			<-restarted
			return site.ExpectVersionAbove(ctx, testcluster.ReleasedMachineVersion)
		})
	}
	return injury, nil
}
