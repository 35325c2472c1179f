package fedtest

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// CheckBacklogs tries to part a Warren's links from their backlogs, at an upstream of either make.
func CheckBacklogs(t *testing.T, up, down *Site) {
	for _, c := range []struct {
		name, queueType string
		check           func(linkCase)
	}{
		{"outranked", "classic", outlastsAnotherPolicy},
		{"deleted", "quorum", outlastsItsLink},
		{"cut", "quorum", outlastsReconnects},
		{"twins", "quorum", admitsOneOfTwins},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l := linkCase{x: c.name, up: up.In(t), down: down.In(t), path: NewProxy(t, up.Addrs().AMQP, 0)}
			l.settings = Object{"uri": l.path.URI(), "reconnect-delay": 1, "queue-type": c.queueType}
			l.down.Inbox(l.x)
			l.down.Follow(l.x, l.settings)
			l.down.AwaitLink(l.x, "runs", Runs)
			c.check(l)
		})
	}
}

type linkCase struct {
	x        string
	up, down *Site
	path     *Proxy
	settings Object
}

// removeWithBacklog returns once the link has reached its buffer again, and left it.
func (l linkCase) removeWithBacklog(count int, remove func()) {
	l.path.Cut()
	l.down.AwaitLink(l.x, "is down", Fails("connect to"))
	l.up.Send(l.x, "", Numbers(1, count)...)
	remove()
	l.path.Heal()
	l.down.AwaitLeftover(l.x, count)
	l.up.AwaitBindings(l.x, 0)
}

func outlastsAnotherPolicy(l linkCase) {
	other := Route("policies", "unrelated")
	l.removeWithBacklog(100, func() {
		l.down.Put(other, Object{"pattern": "^" + l.x + "$", "priority": 100, "definition": Object{"alternate-exchange": "amq.fanout"}})
	})
	l.down.Delete(other)
	l.down.Expect(l.x, Numbers(1, 100)...)
	l.down.AwaitLink(l.x, "runs", Runs)
	l.up.Send(l.x, "", "later")
	l.down.Expect(l.x, "later")
}

// outlastsItsLink deletes the exchange. The buffer goes once someone has emptied it.
func outlastsItsLink(l linkCase) {
	l.removeWithBacklog(20, func() { l.down.Delete(Route("exchanges", l.x)) })
	var name named
	Check(l.down.t, l.down.Try("GET", "cluster-name", nil, &name))
	buffer := "federation: " + l.x + " -> " + name.Name
	l.up.Expect(buffer, Numbers(1, 20)...)
	awaitNone(l.up, "queues", buffer)
	awaitNone(l.down, "link-buffers", l.x)
}

// outlastsReconnects cuts a link while it holds messages that its downstream has no room for.
func outlastsReconnects(l linkCase) {
	l.down.Limit(l.x, 10)
	l.up.Send(l.x, "", Numbers(1, 100)...)
	for range 2 {
		l.down.AwaitLink(l.x, "holds the rest", Fails("full"))
		l.path.Cut()
		l.down.AwaitLink(l.x, "is down", Fails("connect to"))
		l.path.Heal()
	}
	l.down.Delete(Route("policies", "limit "+l.x))
	l.down.Account(l.x, Numbers(1, 100))
}

func admitsOneOfTwins(l linkCase) {
	twin := Route("parameters/federation-upstream", l.x+"-1")
	l.down.Put(twin, Object{"value": Object{"uri": l.up.URI(), "queue-type": l.settings["queue-type"]}})
	AwaitList(l.down, "federation-links", "the second link names the cause", func(all []Link) bool {
		return slices.ContainsFunc(all, func(twin Link) bool { return twin.Exchange == l.x && Fails("another link reads")(twin) })
	})
	l.down.Delete(twin)
	awaitNone(l.down, "link-buffers", l.x)
	l.up.Send(l.x, "", Numbers(1, 20)...)
	l.down.Expect(l.x, Numbers(1, 20)...)
	l.down.AwaitLink(l.x, "has never failed", func(l Link) bool { return Runs(l) && l.Forwarded == 20 && l.LastError == "" })
}

// CheckFullDownstream sends more than the downstream's queue holds.
func CheckFullDownstream(up, down *Site, x string) {
	down.Inbox(x)
	down.Limit(x, 50)
	down.Follow(x, Object{"uri": up.URI()})
	up.AwaitBindings(x, 1)
	up.Send(x, "", Numbers(1, 200)...)
	down.Account(x, Numbers(1, 200))
}

// CheckHashIsCopied links a consistent-hash exchange of a Warren.
func CheckHashIsCopied(t *testing.T, up, down *Site, x string) {
	t.Helper()
	up.Shards(x)
	down.Shards(x)
	down.Follow(x, Object{"uri": up.URI()})
	up.AwaitBindings(x, 1)
	up.SendKeys(x, 100)
	up.AwaitShards(x, 100)
	down.AwaitShards(x, 100)
}

// Limit makes a queue refuse messages beyond a length, by the policy "limit QUEUE".
func (s *Site) Limit(queue string, length int) {
	s.t.Helper()
	s.Put(Route("policies", "limit "+queue), Object{
		"pattern": "^" + regexp.QuoteMeta(queue) + "$", "apply-to": "queues", "definition": Object{"max-length": length, "overflow": "reject-publish"},
	})
}

// Shards declares a consistent-hash exchange with two queues.
func (s *Site) Shards(x string) {
	s.t.Helper()
	s.Exchange(x, "x-consistent-hash")
	for _, queue := range []string{x + "-a", x + "-b"} {
		s.Queue(queue, nil)
		s.Bind(x, queue, "1", nil)
	}
}

// SendKeys publishes messages that each have a routing key of their own.
func (s *Site) SendKeys(x string, count int) {
	s.t.Helper()
	channel, done := s.Channel()
	defer done()
	Check(s.t, channel.Confirm(false))
	for _, key := range Numbers(1, count) {
		Check(s.t, publish(channel, x, key, []amqp.Publishing{{}}))
	}
}

// AwaitShards waits until the queues of Shards have that many messages between them.
func (s *Site) AwaitShards(x string, count int) {
	s.t.Helper()
	testcluster.Eventually(s.t, fmt.Sprint(x, " has shared out ", count), func() error {
		if a, b := s.Ready(x+"-a"), s.Ready(x+"-b"); a+b != count {
			return fmt.Errorf("its queues have %d and %d", a, b)
		}
		return nil
	})
}
