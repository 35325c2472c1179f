package fedtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestBadSettingsAreRefusedWhenSet(t *testing.T) {
	t.Parallel()
	site := Start(t, "west", 1)
	const upstream, shovel = "parameters/federation-upstream", "parameters/shovel"
	for _, c := range []struct {
		kind  string
		value any
		want  string
	}{
		{upstream, Object{}, "uri is missing"},
		{upstream, Object{"uri": "http://ann:hunter2@localhost"}, "uri must be amqp"},
		{upstream, Object{"uri": "amqp://ann:hunter2/x@localhost"}, "percent-encoded"},
		{upstream, Object{"uri": []string{}}, "uri must be amqp"},
		{upstream, Object{"uri": "amqp://ann:hunter2@localhost:99999"}, "port"},
		{upstream, Object{"uri": "amqp://ann:hunter2@localhost:1,localhost:2"}, "one host"},
		{upstream, Object{"uri": "amqp://?hartbeat=5"}, "hartbeat"},
		{upstream, Object{"uri": "amqp://?cacertfile=ca.pem"}, "amqps://"},
		{upstream, Object{"uri": "amqp://", "max-hop": 2}, "max-hop"},
		{upstream, Object{"uri": "amqp://", "max-hops": -1}, "max-hops must be"},
		{upstream + "-set", []Object{{"upstream": "a", "uri": "amqp://"}}, "cannot override uri"},
		{shovel, Object{"src-uri": "amqp://", "dest-uri": "amqp://"}, "src-queue or src-exchange"},
		{shovel, Object{"src-uri": "amqp://", "src-queue": "a"}, "dest-uri is missing"},
		{shovel, Object{"src-uri": "amqp://", "src-queue": "a", "dest-uri": "amqp://", "dest-protocol": "amqp10"}, "dest-protocol"},
	} {
		got := fmt.Sprint(site.Try("PUT", Route(c.kind, "bad"), Object{"value": c.value}, nil))
		contains(t, got, ": 400 ", c.want)
		if strings.Contains(got, "hunter2") {
			t.Errorf("a refusal quotes the password: %s", got)
		}
	}
}

func TestErrorsShowAndAreRetried(t *testing.T) {
	east, west, path := pair(t, nil)
	uri := strings.Replace(path.URI(), "guest:guest", "ann:hunter2", 1)
	path.Cut()
	west.Follow("x", Object{"uri": uri, "reconnect-delay": 1})
	west.AwaitLink("x", "cannot connect", Fails("connect to amqp://127.0.0.1"))
	path.Heal()
	west.AwaitLink("x", "cannot log in", Fails("password"))

	node := west.Nodes[0]
	_, metrics := node.Probe("/metrics/per-object")
	_, down := node.HTTP("GET", "/api/federation-links/state/down", "")
	list := warren(west, 0, "link", "list")
	contains(t, metrics, `rabbitmq_federation_links{status="error"} 1`)
	contains(t, down, `"status":"error"`)
	contains(t, list, "password")

	// Only what the guide names.
	east.Put("users/ann", Object{"password": "hunter2", "tags": ""})
	east.Put("permissions/%2F/ann", Object{"configure": "^federation: ", "write": "^federation: ", "read": "^(federation: |x$)"})
	east.Send("x", "", "held")
	west.Expect("x", "held")
	west.AwaitLink("x", "runs", func(l Link) bool { return Runs(l) && l.Error == "" && l.Forwarded == 1 })
	_, metrics = node.Probe("/metrics/per-object")
	contains(t, metrics, `rabbitmq_federation_links{status="running"} 1`, "warren_link_forwarded_total{")

	for _, text := range []string{metrics, down, list, warren(west, 0, "link", "upstream", "list"), node.Log(), east.Nodes[0].Log()} {
		if strings.Contains(text, "hunter2") {
			t.Errorf("the password shows in:\n%s", text)
		}
	}
}

func TestTheBacklogShows(t *testing.T) {
	east, west, _ := pair(t, Object{"prefetch-count": 5})
	west.Put(Route("policies", "small"), Object{"pattern": "^x$", "apply-to": "queues", "definition": Object{"max-length": 10, "overflow": "reject-publish"}})
	east.Send("x", "", Numbers(1, 50)...)
	west.AwaitLink("x", "counts", func(l Link) bool { return l.Forwarded == 10 && l.Backlog == 40 && !Runs(l) })
	west.Delete(Route("policies", "small"))
	west.AwaitLink("x", "counts", func(l Link) bool { return l.Forwarded == 50 && l.Backlog == 0 && Runs(l) })
}

func TestALinkMendsWhatIsDeletedUpstream(t *testing.T) {
	east, west, _ := pair(t, nil)
	east.Delete(Route("exchanges", "x"))
	west.AwaitLink("x", "has noticed and recovered", func(l Link) bool { return Runs(l) && strings.Contains(l.LastError, "NOT_FOUND") })
	east.Send("x", "", "again")
	west.Expect("x", "again")
}

func TestLinkCommands(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 1)
	west.Inbox("x")
	contains(t, warren(west, 5, "link", "add", "missing", east.URI()), "missing")
	contains(t, warren(west, 2, "link", "add", "x", "localhost"), "URL must be")
	contains(t, warren(west, 1, "link", "add", "x", strings.Replace(east.URI(), ":guest", ":wrong", 1)), "will be retried", "password")

	warren(west, 0, "link", "add", "x", east.URI()+","+URI(testcluster.FreeAddrs(t).AMQP), "max-hops=2")
	east.Send("x", "", "1")
	warren(west, 0, "link", "restart", "x")
	east.Send("x", "", "2")
	west.Expect("x", "1", "2")
	west.AwaitLink("x", "runs", Runs)

	warren(west, 0, "link", "delete", "x", "--yes")
	awaitNone(east, "queues", "federation: ")
	awaitNone(east, "exchanges", "federation: ")
	awaitNone(west, "parameters", "")
	awaitNone(west, "policies", "")

	warren(west, 0, "link", "upstream", "set", "two", "uri=AMQP://ann:hunter2@mq1,amqp://ann:a,b@mq2")
	contains(t, warren(west, 0, "link", "upstream", "list"), `["AMQP://mq1","amqp://mq2"]`)
}
