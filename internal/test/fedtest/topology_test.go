package fedtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestThreeSites(t *testing.T) {
	t.Parallel()
	sites := []*Site{Start(t, "a", 1), Start(t, "b", 1), Start(t, "c", 1)}
	for _, shape := range []struct {
		name      string
		maxHops   int
		follows   [3][]int // the upstreams of each site
		hears     [3][]int // the sites whose messages it gets
		bindings  [3]int   // that links make at it: two for each site that hears it
		forwarded [3]int   // by each of its links
	}{
		{"chain", 2, [3][]int{nil, {0}, {1}}, [3][]int{{0}, {0, 1}, {0, 1, 2}}, [3]int{4, 2, 0}, [3]int{0, 3, 4}},
		{"short-chain", 1, [3][]int{nil, {0}, {1}}, [3][]int{{0}, {0, 1}, {1, 2}}, [3]int{2, 2, 0}, [3]int{0, 2, 2}},
		{"ring", 9, [3][]int{{2}, {0}, {1}}, [3][]int{{0, 1, 2}, {0, 1, 2}, {0, 1, 2}}, [3]int{4, 4, 4}, [3]int{5, 5, 5}},
		{"mesh", 1, [3][]int{{1, 2}, {0, 2}, {0, 1}}, [3][]int{{0, 1, 2}, {0, 1, 2}, {0, 1, 2}}, [3]int{4, 4, 4}, [3]int{2, 2, 2}},
	} {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			x, sites := shape.name, []*Site{sites[0].In(t), sites[1].In(t), sites[2].In(t)}
			for i, s := range sites {
				s.Exchange(x, "direct")
				s.Queue(x, nil)
				s.Bind(x, x, "all", nil)
				s.Bind(x, x, fmt.Sprint(i), nil)
			}
			for i, s := range sites {
				var upstreams []Object
				for _, u := range shape.follows[i] {
					upstreams = append(upstreams, Object{"uri": sites[u].URI(), "max-hops": shape.maxHops})
				}
				s.Follow(x, upstreams...)
			}
			for i, s := range sites {
				s.AwaitBindings(x, shape.bindings[i])
			}
			for i, s := range sites {
				for _, key := range []string{"nobody", "0", "1", "2", "all"} {
					s.Send(x, key, fmt.Sprintf("%d to %s", i, key))
				}
			}
			for i, s := range sites {
				var want []string
				for _, from := range shape.hears[i] {
					want = append(want, fmt.Sprintf("%d to %d", from, i), fmt.Sprintf("%d to all", from))
				}
				if got := slices.Sorted(slices.Values(Bodies(s.Take(x, len(want))))); !slices.Equal(got, want) {
					t.Errorf("site %d got %q, not %q", i, got, want)
				}
			}
			for i, s := range sites {
				if shape.follows[i] != nil {
					s.AwaitLink(x, "carried only what was wanted", func(l Link) bool { return l.Forwarded == shape.forwarded[i] && l.Backlog == 0 })
				}
				if left := s.Ready(x); left != 0 {
					t.Errorf("site %d got %d messages too many", i, left)
				}
			}
		})
	}
}

func TestOnlyBoundMessagesCross(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 1)
	CheckRouting(t, east, west, "by")

	west.AwaitLink("by-topic", "carried only what was wanted", func(l Link) bool { return l.Forwarded == 1 })
	west.Bind("by-headers", "by-headers", "", amqp.Table{"x-match": "all-with-x", "x-kind": "memo"})
	east.AwaitBindings("by-headers", 1)
	east.Publish("by-headers", "", amqp.Publishing{Headers: amqp.Table{"x-kind": "bill"}}, amqp.Publishing{Headers: amqp.Table{"x-kind": "memo"}, Body: []byte("memo")})
	west.Expect("by-headers", "memo")
}

func TestAPairThatFederatesEverything(t *testing.T) {
	t.Parallel()
	sites := []*Site{Start(t, "east", 1), Start(t, "west", 1)}
	for i, s := range sites {
		s.Inbox("x")
		s.Put(Route("parameters/federation-upstream", "other"), Object{"value": Object{"uri": sites[1-i].URI(), "max-hops": 5}})
		// The inbox must keep its own copies. The links' buffers match "all" too, and must get no link.
		s.Put(Route("policies", "inbox"), Object{"pattern": "^x$", "apply-to": "queues", "priority": 1, "definition": Object{"max-length": 100}})
		s.Put(Route("policies", "all"), Object{"pattern": ".*", "definition": Object{"federation-upstream-set": "all"}})
	}
	want := []string{"amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.topic", "x"}
	for _, s := range sites {
		for _, exchange := range want {
			s.AwaitLink(exchange, "runs", Runs)
		}
	}
	for i, s := range sites {
		var links []Link
		var got []string
		Check(t, s.Try("GET", "federation-links", nil, &links))
		for _, l := range links {
			got = append(got, l.Exchange)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the links are for %q, not %q", got, want)
		}
		s.Send("x", "", fmt.Sprint(i))
		sites[0].Expect("x", fmt.Sprint(i))
		sites[1].Expect("x", fmt.Sprint(i))
	}
	// An echo of either message would come before this one.
	sites[0].Send("x", "", "last")
	sites[1].Expect("x", "last")
	sites[1].Send("x", "", "reply")
	sites[0].Expect("x", "last", "reply")
}

func TestAMessageCrossesWhole(t *testing.T) {
	t.Parallel()
	CheckMessage(t, Start(t, "east", 1), Start(t, "west", 1), "x")
}

func TestABacklogOutlastsTheReplacementOfItsQueue(t *testing.T) {
	t.Parallel()
	up, down := Start(t, "up", 1), Start(t, "down", 1)
	up.Exchange("x", "fanout")
	down.Exchange("x", "fanout")
	down.Queue("q", Object{"x-max-length": 0, "x-overflow": "reject-publish"})
	down.Bind("x", "q", "", nil)
	down.Follow("x", Object{"uri": up.URI()})
	up.AwaitBindings("x", 1)
	sent := []string{"a", "b", "c"}
	for _, body := range sent {
		up.Send("x", "", body)
	}
	down.Delete("queues/%2F/q")
	down.AwaitLink("x", "says why it waits", func(l Link) bool { return strings.Contains(l.Error+l.LastError, "reached no queue") })
	down.Queue("q", nil)
	down.Bind("x", "q", "", nil)
	if got := Bodies(down.Take("q", len(sent))); !slices.Equal(got, sent) {
		t.Fatalf("got %q", got)
	}
}

func TestABacklogWaitsForBindingsThatComeBackOneByOne(t *testing.T) {
	t.Parallel()
	up, down := Start(t, "up", 1), Start(t, "down", 1)
	for x, takeAway := range map[string]func(path *Proxy){
		"queues-deleted": func(path *Proxy) {
			down.Delete("queues/%2F/a")
			down.Delete("queues/%2F/b")
			path.Heal()
			down.AwaitLink("queues-deleted", "waits", Fails("reached no queue"))
			down.Queue("a", nil)
			down.Bind("queues-deleted", "a", "a", nil)
		},
		"restarted": func(path *Proxy) {
			down.Delete("queues/%2F/b") // as the restart would a transient one
			down.Nodes[0].Restart()
			path.Heal()
		},
	} {
		path := NewProxy(t, up.Addrs().AMQP, 0)
		down.Exchange(x, "direct")
		for _, queue := range []string{"a", "b"} {
			down.Queue(queue, nil)
			down.Bind(x, queue, queue, nil)
		}
		down.Follow(x, Object{"uri": path.URI(), "reconnect-delay": 1})
		down.AwaitLink(x, "runs", Runs)
		path.Cut()
		down.AwaitLink(x, "is down", Fails("connect to"))
		up.Send(x, "a", "for a")
		up.Send(x, "b", "for b")
		takeAway(path)
		down.Expect("a", "for a")
		down.AwaitLink(x, "holds the other", Fails("reached no queue"))
		down.Queue("b", nil)
		down.Bind(x, "b", "b", nil)
		down.Expect("b", "for b")
	}
}
