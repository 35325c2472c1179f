package cluster

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

func TestCommandsApplyOnceAndInOrderThroughLeaderChanges(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size, " nodes"), func(t *testing.T) {
			c := runningCluster(t, size)
			home := c.nodes[c.follower()]
			var done atomic.Bool
			var publishing sync.WaitGroup
			defer publishing.Wait()
			defer done.Store(true)
			clients := []*client{connect(t, home), connect(t, home)}
			for i, client := range clients {
				client.declare(fmt.Sprint("q", i), nil)
				publishing.Go(func() {
					for !done.Load() && pause(t.Context(), backoff(home.started, 2e6), nil) {
						if err := client.send(fmt.Sprint("q", i), 5, 200); err != nil {
							t.Error(err)
							return
						}
					}
				})
			}
			for round := range 6 {
				before := clients[0].published.Load()
				eventually(t, "more is confirmed", func() bool { return clients[0].confirmed.Load() > before })
				i := c.leader()
				switch leader := c.nodes[i]; {
				case leader == home:
					if l := leader.leader.leading.Load(); l != nil {
						l.handOver(t.Context())
					}
					continue
				case round%2 == 0:
					kill(leader)
				default:
					must(t, leader.Stop(t.Context()))
				}
				c.leader()
				awaitReady(t, c.start(i))
			}
			done.Store(true)
			publishing.Wait()
			for i, client := range clients {
				client.awaitConfirms()
				for _, n := range c.nodes {
					wantMessages(t, n, fmt.Sprint("q", i), client.published.Load())
				}
			}
			c.awaitAgreement()
		})
	}
}

func TestAReadOnAnyNodeSeesWhatAnotherHasConfirmed(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	client := connect(t, c.nodes[c.follower()])
	client.declare("q", nil)
	for i := range 60 {
		client.publish("q", 1, 8)
		if q, _ := queueInfo(t, c.nodes[i%3], "q"); q.Ready != int64(i+1) {
			t.Fatalf("node %d sees %d of %d messages", i%3, q.Ready, i+1)
		}
	}
}

func TestEachSessionGetsItsOwnEffectsInOrder(t *testing.T) {
	t.Parallel()
	n := start(t, loneConfig(t, "n"))
	publisher := connect(t, n)
	publisher.declare("q", nil)
	consumers := []*client{connect(t, n), connect(t, n), connect(t, n)}
	for _, consumer := range consumers {
		consumer.consume("q", true)
	}
	publisher.publish("q", 3000, 1000)
	eventually(t, "all is acked", func() bool { q, _ := queueInfo(t, n, "q"); return q.Ready+q.Unacked == 0 })
	for _, consumer := range consumers {
		if got := consumer.delivered.Load(); got != 1000 {
			t.Errorf("a consumer got %d messages, want 1000", got)
		}
	}
}

func TestADeadNodesDeliveriesReturn(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	for _, pick := range []func() int{c.follower, c.leader} {
		i := pick()
		queue := fmt.Sprint("q", i)
		consumer := connect(t, c.nodes[i])
		consumer.declare(queue, nil)
		consumer.consume(queue, false)
		consumer.publish(queue, 10, 8)
		kill(c.nodes[i])
		if !consumer.ended.Load() {
			t.Fatal("the stopped node's session has not ended")
		}
		eventually(t, "the messages are ready again", func() bool {
			q, _ := queueInfo(t, c.nodes[(i+1)%3], queue)
			return q.Ready == 10
		})
		awaitReady(t, c.start(i))
	}
}

func TestAMinorityConfirmsNothingAndEndsItsSessions(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	i := c.leader()
	n := c.nodes[i]
	client := connect(t, n)
	client.declare("q", nil)
	kill(c.nodes[(i+1)%3])
	kill(c.nodes[(i+2)%3])
	must(t, client.send("q", 1, 8))
	eventually(t, "the node is not ready", func() bool { return n.Ready() != nil })
	if _, err := n.Attach(client); !errors.Is(err, command.ErrUnavailable) {
		t.Errorf("Attach gave %v", err)
	}
	if err := n.CatchUp(t.Context()); !errors.Is(err, command.ErrUnavailable) {
		t.Errorf("CatchUp gave %v", err)
	}
	n.proposer.watchdog.Reset(0) // spares the test the rest of the session timeout
	eventually(t, "the session has ended", client.ended.Load)
	if client.confirmed.Load() != 0 {
		t.Fatal("a minority has confirmed a message")
	}

	c.start((i + 1) % 3)
	again := connect(t, n)
	if again.session.Epoch() <= client.session.Epoch() {
		t.Fatal("the node has not opened a new epoch")
	}
	again.publish("q", 1, 8)
}

func TestStopCommitsWhatIsPending(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	i := c.leader()
	client := connect(t, c.nodes[i])
	client.declare("q", nil)
	must(t, client.send("q", 500, 1000))
	must(t, c.nodes[i].Stop(t.Context()))
	wantMessages(t, c.nodes[(i+1)%3], "q", 500)
}

func TestWhatIsNotDurableLastsUntilAColdStart(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	connect(t, c.nodes[0]).call(testChannel, command.DeclareQueue{Queue: command.Queue{Name: "transient"}})
	for i := range c.nodes {
		kill(c.nodes[i])
		awaitReady(t, c.start(i))
	}
	if _, exists := queueInfo(t, c.nodes[0], "transient"); !exists {
		t.Fatal("a rolling restart has dropped the queue")
	}
	for _, n := range c.nodes {
		kill(n)
	}
	c.startAll()
	if _, exists := queueInfo(t, c.nodes[0], "transient"); exists {
		t.Fatal("the queue has survived a cold start")
	}
}

func TestTheLeaderTicksForADeadline(t *testing.T) {
	t.Parallel()
	c := runningCluster(t, 3)
	n := c.nodes[c.follower()]
	client := connect(t, n)
	client.declare("q", amqp.Table(nil).Append("x-message-ttl", amqp.Int32(50)))
	client.publish("q", 1, 8)
	eventually(t, "the message has expired", func() bool { q, _ := queueInfo(t, n, "q"); return q.Ready == 0 })
}

func TestAnAlarmOutlastsAnEpoch(t *testing.T) {
	t.Parallel()
	n := start(t, loneConfig(t, "n"))
	awaitAlarms := func(want ...command.Alarm) {
		t.Helper()
		eventually(t, fmt.Sprint("the alarms are ", want), func() (equal bool) {
			n.Query(func(v command.View) { equal = slices.Equal(v.Alarms(), want) })
			return equal
		})
	}
	disk := command.Alarm{NodeName: "n", Resource: command.Disk}
	n.SetAlarm(command.Disk, true)
	awaitAlarms(disk)
	changed := n.Changed()
	n.replica.endEpoch(command.ErrUnavailable)
	connect(t, n)
	awaitAlarms(disk)
	select {
	case <-changed:
	default:
		t.Error("Changed has not fired")
	}
	n.SetAlarm(command.Disk, false)
	awaitAlarms()
}
