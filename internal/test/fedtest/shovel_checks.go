package fedtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const here = "amqp://"

// CheckShovels runs shovels at home, a Warren, between two sites of either make.
//
// Each source drops a message the first time that it comes back, so a shovel that
// lets go of one loses it.
func CheckShovels(t *testing.T, from, to, home *Site) {
	uriOf := func(s *Site) string {
		if s == home {
			return here
		}
		return s.URI()
	}
	strict := Object{"x-queue-type": "quorum", "x-delivery-limit": 0}
	stream := Object{"x-queue-type": "stream"}
	for _, c := range []struct {
		name   string
		source Object // the queue's arguments
		check  func(*testing.T, shovelCase)
	}{
		{"drains and goes", nil, drainsAndGoes},
		{"counts", nil, movesACount},
		{"joins exchanges", nil, joinsExchanges},
		{"waits for room", strict, waitsForRoom},
		{"feeds a small queue", strict, feedsASmallQueue},
		{"outlives its destination", strict, outlivesItsDestination},
		{"outlives cuts", strict, outlivesCutsToItsDestination},
		{"holds what is not routed", strict, holdsWhatIsNotRouted},
		{"drops when asked", nil, dropsWhenAsked},
		{"passes a bad message", nil, passesABadMessage},
		{"keeps its place", stream, keepsItsPlace},
		{"takes what comes while it starts", stream, takesWhatComesWhileItStarts},
		{"notices a new stream", stream, noticesANewStream},
		{"leaves its backlog", nil, leavesItsBacklog},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			name := strings.ReplaceAll(t.Name(), "/", ".")
			s := shovelCase{name, name + " in", name + " out", from.In(t), to.In(t), home.In(t), uriOf(from), uriOf(to)}
			s.from.Queue(s.in, c.source)
			c.check(t, s)
		})
	}
}

type shovelCase struct {
	name, in, out  string
	from, to, home *Site
	fromURI, toURI string
}

func (s shovelCase) set(changes Object) {
	value := Object{"src-uri": s.fromURI, "dest-uri": s.toURI, "reconnect-delay": 1}
	maps.Copy(value, changes)
	s.home.Shovel(s.name, value)
}

func drainsAndGoes(t *testing.T, s shovelCase) {
	s.from.Send("", s.in, Numbers(1, 300)...)
	s.set(Object{"src-queue": s.in, "dest-queue": s.out, "src-delete-after": "queue-length", "src-prefetch-count": 50})
	awaitNone(s.home, "parameters/shovel", s.name)
	if left := s.from.Ready(s.in); left != 0 {
		t.Errorf("%d messages are left", left)
	}
	s.to.Expect(s.out, Numbers(1, 300)...)
}

func movesACount(t *testing.T, s shovelCase) {
	s.from.Send("", s.in, Numbers(1, 10)...)
	s.set(Object{"src-queue": s.in, "dest-queue": s.out, "src-delete-after": 4})
	awaitNone(s.home, "parameters/shovel", s.name)
	s.from.Expect(s.in, Numbers(5, 10)...)
	if moved := s.to.Ready(s.out); moved != 4 {
		t.Errorf("%d messages were moved", moved)
	}
}

func waitsForRoom(_ *testing.T, s shovelCase) {
	s.to.Queue(s.out, Object{"x-queue-type": "classic", "x-max-length": 5, "x-overflow": "reject-publish"})
	s.from.Send("", s.in, Numbers(1, 12)...)
	s.set(Object{"src-queue": s.in, "dest-queue": s.out})
	s.home.AwaitShovel(s.name, "says that the queue is full", Fails("full"))
	s.to.Expect(s.out, Numbers(1, 5)...)
	s.to.Expect(s.out, Numbers(6, 10)...)
	s.to.Expect(s.out, "11", "12")
	s.home.AwaitShovel(s.name, "counts", func(l Link) bool { return Runs(l) && l.Forwarded == 12 && l.Backlog == 0 })
}

func outlivesItsDestination(_ *testing.T, s shovelCase) {
	s.to.Queue(s.out, nil)
	s.set(Object{"src-queue": s.in, "dest-queue": s.out, "dest-predeclared": true})
	s.home.AwaitShovel(s.name, "runs", Runs)
	s.to.Delete(Route("queues", s.out))
	s.from.Send("", s.in, "kept")
	s.home.AwaitShovel(s.name, "misses the queue", Fails("NOT_FOUND"))
	s.to.Queue(s.out, nil)
	s.to.Expect(s.out, "kept")
}

func joinsExchanges(t *testing.T, s shovelCase) {
	s.from.Exchange(s.in, "topic")
	s.to.Inbox(s.out)
	s.set(Object{
		"src-exchange": s.in, "src-exchange-key": "a.*", "dest-exchange": s.out,
		"dest-add-forward-headers": true, "dest-publish-properties": Object{"app_id": "mover"},
	})
	s.home.AwaitShovel(s.name, "runs", Runs)
	s.from.Send(s.in, "b.1", "unwanted")
	s.from.Send(s.in, "a.1", "wanted")
	d := s.to.Take(s.out, 1)[0]
	entries, _ := d.Headers["x-shovelled"].([]any)
	if string(d.Body) != "wanted" || d.RoutingKey != "a.1" || d.AppId != "mover" || len(entries) != 1 ||
		entries[0].(amqp.Table)["shovel-name"] != s.name || strings.Contains(fmt.Sprint(entries), "guest") {
		t.Errorf("got %+v", d)
	}
	s.home.Delete(Route("shovels/vhost", s.name))
	awaitNone(s.from, "queues", "shovel: "+s.name)
}

// feedsASmallQueue meets RabbitMQ's mix of nacks and acks of many.
func feedsASmallQueue(_ *testing.T, s shovelCase) {
	s.to.Queue(s.out, Object{"x-queue-type": "classic", "x-max-length": 100, "x-overflow": "reject-publish"})
	s.from.Send("", s.in, Numbers(1, 1000)...)
	s.set(Object{"src-queue": s.in, "dest-queue": s.out})
	s.to.Account(s.out, Numbers(1, 1000))
}

func outlivesCutsToItsDestination(t *testing.T, s shovelCase) {
	path := NewProxy(t, s.to.Addrs().AMQP, 0)
	s.set(Object{"src-queue": s.in, "dest-uri": path.URI(), "dest-queue": s.out})
	for round := range 2 {
		s.home.AwaitShovel(s.name, "runs", Runs)
		path.Deafen()
		s.from.Send("", s.in, Numbers(100*round+1, 100*round+100)...)
		path.Cut()
		s.home.AwaitShovel(s.name, "has lost its destination", Fails("connect to"))
		path.Heal()
	}
	s.to.Account(s.out, Numbers(1, 200))
}

func holdsWhatIsNotRouted(_ *testing.T, s shovelCase) {
	s.to.Exchange(s.out, "headers")
	s.to.Queue(s.out, nil)
	s.to.Bind(s.out, s.out, "", amqp.Table{"kind": "known"})
	send := func(kind string, bodies ...string) {
		messages := persistent(bodies)
		for i := range messages {
			messages[i].Headers = amqp.Table{"kind": kind}
		}
		s.from.Publish("", s.in, messages...)
	}
	send("new", Numbers(1, 10)...)
	send("known", "1", "2")
	s.set(Object{"src-queue": s.in, "dest-exchange": s.out, "src-prefetch-count": 4})
	s.to.Expect(s.out, "1", "2")
	s.home.AwaitShovel(s.name, "says why it holds the others", func(l Link) bool { return Fails("reached no queue")(l) && l.Backlog == 10 })
	s.to.Bind(s.out, s.out, "", amqp.Table{"kind": "new"})
	s.to.Expect(s.out, Numbers(1, 10)...)
	s.home.AwaitShovel(s.name, "has moved all", func(l Link) bool { return Runs(l) && l.Forwarded == 12 && l.Backlog == 0 })
}

func dropsWhenAsked(_ *testing.T, s shovelCase) {
	s.to.Exchange(s.out, "fanout")
	s.from.Send("", s.in, "unwanted")
	s.set(Object{"src-queue": s.in, "dest-exchange": s.out, "dest-drop-unroutable": true})
	s.home.AwaitShovel(s.name, "lets it go", func(l Link) bool { return Runs(l) && l.Forwarded == 1 && l.Backlog == 0 })
}

// passesABadMessage sends one whose user_id the destination refuses by closing the channel.
func passesABadMessage(_ *testing.T, s shovelCase) {
	s.from.Put("users/"+s.name, Object{"password": "x", "tags": ""})
	s.from.Put("permissions/%2F/"+s.name, Object{"configure": "", "write": ".*", "read": ""})
	s.from.As(s.name, "x").Publish("", s.in, amqp.Publishing{UserId: s.name, Body: []byte("bad")})
	s.from.Send("", s.in, Numbers(1, 20)...)
	s.set(Object{"src-queue": s.in, "dest-uri": strings.Replace(s.toURI+"?", "//?", "//guest:guest@?", 1), "dest-queue": s.out, "src-prefetch-count": 1})
	s.home.AwaitShovel(s.name, "names the fault", func(l Link) bool { return Fails("user_id")(l) && l.Forwarded == 20 && l.Backlog == 1 })
	s.to.Expect(s.out, Numbers(1, 20)...)
	s.home.Delete(Route("shovels/vhost", s.name))
	s.from.Expect(s.in, "bad")
}

// whileAway changes a shovel so that it cannot run, and then changes it back.
func (s shovelCase) whileAway(meanwhile func()) {
	s.set(Object{"src-queue": s.in, "dest-queue": s.out + " missing", "dest-predeclared": true})
	s.home.AwaitShovel(s.name, "is away", Fails("NOT_FOUND"))
	meanwhile()
	s.set(Object{"src-queue": s.in, "dest-queue": s.out})
}

func keepsItsPlace(_ *testing.T, s shovelCase) {
	s.from.Send("", s.in, "before the shovel")
	s.set(Object{"src-queue": s.in, "dest-queue": s.out})
	s.home.AwaitShovel(s.name, "runs", Runs)
	s.whileAway(func() { s.from.Send("", s.in, Numbers(1, 20)...) })
	s.to.Expect(s.out, Numbers(1, 20)...)
	s.whileAway(func() { s.from.Send("", s.in, Numbers(21, 40)...) })
	s.to.Expect(s.out, Numbers(21, 40)...)
	s.home.AwaitShovel(s.name, "has no backlog", func(l Link) bool { return l.Forwarded == 40 && l.Backlog == 0 })

	s.set(Object{"src-queue": s.in, "dest-queue": s.out, "src-consumer-args": Object{"x-stream-offset": "first"}})
	s.to.Expect(s.out, "before the shovel", "1")
}

func takesWhatComesWhileItStarts(_ *testing.T, s shovelCase) {
	type consumer struct{ Queue struct{ Name string } }
	s.set(Object{"src-queue": s.in, "dest-queue": s.out})
	if s.fromURI == here { // a local stream's end is known at once
		s.home.AwaitShovel(s.name, "runs", Runs)
	} else {
		AwaitList(s.from, "consumers", "the shovel consumes", func(all []consumer) bool {
			return slices.ContainsFunc(all, func(c consumer) bool { return c.Queue.Name == s.in })
		})
	}
	s.from.Send("", s.in, Numbers(1, 20)...)
	s.to.Expect(s.out, Numbers(1, 20)...)
}

func noticesANewStream(_ *testing.T, s shovelCase) {
	s.set(Object{"src-queue": s.in, "dest-queue": s.out})
	s.home.AwaitShovel(s.name, "runs", Runs)
	s.from.Send("", s.in, Numbers(1, 5)...)
	s.to.Expect(s.out, Numbers(1, 5)...)
	s.whileAway(func() {
		s.from.Delete(Route("queues", s.in))
		s.from.Queue(s.in, Object{"x-queue-type": "stream"})
		s.from.Send("", s.in, Numbers(6, 20)...)
	})
	s.to.Expect(s.out, Numbers(6, 20)...)
}

func leavesItsBacklog(t *testing.T, s shovelCase) {
	s.from.Exchange(s.in, "fanout")
	settings := Object{"src-exchange": s.in, "dest-queue": s.out, "dest-predeclared": true}
	leave := func(bodies []string) Leftover {
		s.set(settings)
		s.home.AwaitShovel(s.name, "misses its destination", Fails("NOT_FOUND"))
		s.from.Send(s.in, "", bodies...)
		s.home.Delete(Route("shovels/vhost", s.name))
		return s.home.AwaitLeftover(s.name, len(bodies))
	}

	leave(Numbers(1, 10))
	s.to.Queue(s.out, nil)
	s.set(settings)
	s.to.Expect(s.out, Numbers(1, 10)...)
	s.home.AwaitShovel(s.name, "has moved all", func(l Link) bool { return l.Forwarded == 10 && l.Backlog == 0 })
	s.home.Delete(Route("shovels/vhost", s.name))
	awaitNone(s.from, "queues", "shovel: "+s.name)

	s.to.Delete(Route("queues", s.out))
	route := Route("link-buffers", leave(Numbers(1, 7)).ID)
	for _, query := range []string{"", "?messages=6"} {
		if err := s.home.Try("DELETE", route+query, nil, nil); !strings.Contains(fmt.Sprint(err), "holds 7 messages") {
			t.Errorf("an order with %q gave %v", query, err)
		}
	}
	s.home.Delete(route + "?messages=7")
	awaitNone(s.from, "queues", "shovel: "+s.name)
	awaitNone(s.home, "link-buffers", s.name)
}
