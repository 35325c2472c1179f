package fedtest

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const here = "amqp://"

func TestShovels(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 1)
	// Each shovel runs at west, and is named after its subtest, as are its queues.
	for _, way := range []struct {
		name           string
		from, to       *Site
		fromURI, toURI string
	}{{"local", west, west, here, here}, {"pull", east, west, east.URI(), here}, {"push", west, east, here, east.URI()}} {
		run := func(name string, test func(t *testing.T, s shovelCase)) {
			t.Run(way.name+" "+name, func(t *testing.T) {
				t.Parallel()
				name := way.name + " " + name
				s := shovelCase{name, name + " in", name + " out", way.from.In(t), way.to.In(t), west.In(t), way.fromURI, way.toURI}
				s.from.Queue(s.in, nil)
				test(t, s)
			})
		}
		run("drains and goes", drainsAndGoes)
		run("counts", movesACount)
		run("waits for room", waitsForRoom)
		run("outlives its destination", outlivesItsDestination)
		run("joins exchanges", joinsExchanges)
	}
}

type shovelCase struct {
	name, in, out  string
	from, to, home *Site
	fromURI, toURI string
}

func (s shovelCase) set(value Object) {
	value["src-uri"], value["dest-uri"], value["reconnect-delay"] = s.fromURI, s.toURI, 1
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
	s.to.Queue(s.out, Object{"x-max-length": 5, "x-overflow": "reject-publish"})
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
	trail, _ := d.Headers["x-shovelled"].([]any)
	if string(d.Body) != "wanted" || d.RoutingKey != "a.1" || d.AppId != "mover" || len(trail) != 1 ||
		trail[0].(amqp.Table)["shovel-name"] != s.name || strings.Contains(fmt.Sprint(trail), "guest") {
		t.Errorf("got %+v", d)
	}
	s.home.Delete(Route("shovels/vhost", s.name))
	awaitNone(s.from, "queues", "shovel: "+s.name)
}

func TestAShovelAcksOnlyWhatIsConfirmed(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 1)
	path := NewProxy(t, east.Addrs().AMQP, 0)
	warren(west, 0, "shovel", "set", "push", "src-uri="+here, "src-queue=out", "dest-uri="+path.URI(), "dest-queue=in")
	west.AwaitShovel("push", "runs", Runs)
	contains(t, warren(west, 0, "shovel", "list"), "push", "running")
	path.Deafen()
	west.Send("", "out", Numbers(1, 50)...)
	AwaitList(west, "queues", "the shovel holds all", func(q []Object) bool { return q[0]["messages_unacknowledged"] == 50.0 })
	west.Nodes[0].Kill()
	path.Cut()
	path.Heal()
	west.Nodes[0].Restart()
	east.Expect("in", Numbers(1, 50)...)
}
