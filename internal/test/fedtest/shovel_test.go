package fedtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestShovels(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 1)
	t.Run("local", func(t *testing.T) { CheckShovels(t, west, west, west) })
	t.Run("pull", func(t *testing.T) { CheckShovels(t, east, west, west) })
	t.Run("push", func(t *testing.T) { CheckShovels(t, west, east, west) })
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

func TestShovelsThatCannotWorkSayWhy(t *testing.T) {
	t.Parallel()
	site := Start(t, "west", 1)
	set := func(name string, value Object) {
		value["src-uri"], value["dest-queue"] = here, "out"
		value["dest-uri"] = here
		site.Shovel(name, value)
	}

	set("typo", Object{"src-queue": "jbos"})
	site.AwaitShovel("typo", "names the queue", func(l Link) bool { return Runs(l) && strings.Contains(l.LastError, `"jbos" did not exist`) })
	site.Send("", "jbos", "meant")
	site.AwaitShovel("typo", "drops the warning", func(l Link) bool { return l.Forwarded == 1 && l.LastError == "" })

	set("once", Object{"src-queue": "odrers", "src-delete-after": "queue-length"})
	site.AwaitShovel("once", "does not pass for finished", Fails("no queue 'odrers'"))

	for _, dest := range []Object{{"dest-queue": "q"}, {"dest-exchange": "", "dest-exchange-key": "q"}} {
		dest["src-uri"], dest["src-queue"], dest["dest-uri"] = here, "q", "amqp:///%2F"
		contains(t, fmt.Sprint(site.Try("PUT", Route("parameters/shovel", "loop"), Object{"value": dest}, nil)), ": 400 ", "the same queue")
	}
	site.Shovel("loop", Object{"src-uri": here, "src-queue": "q", "dest-uri": site.URI(), "dest-queue": "q"})
	site.AwaitShovel("loop", "finds that its ends are one", Fails("the same queue"))
}

func TestALinkWithoutALoginActsAsItsMaker(t *testing.T) {
	t.Parallel()
	admin := Start(t, "west", 1, "--password-hashing", "rabbitmq-sha256")
	admin.Put("users/pat", Object{"password": "pat", "tags": "policymaker"})
	admin.Put("permissions/%2F/pat", Object{"configure": "^(mine|federation)", "write": `^(mine|federation|amq\.default)`, "read": "^(mine|federation)"})
	pat := admin.As("pat", "pat")
	for _, name := range []string{"private", "mine", "mine-too", "mine-by-set"} {
		admin.Inbox(name)
	}
	admin.Send("", "private", "secret")

	pat.Shovel("take", Object{"src-uri": here, "src-queue": "private", "dest-uri": here, "dest-queue": "mine"})
	admin.AwaitShovel("take", "may not read", Fails("refused for user 'pat'"))
	pat.Shovel("put", Object{"src-uri": here, "src-queue": "mine", "dest-uri": here, "dest-exchange": "private"})
	admin.Send("", "mine", "forged")
	admin.AwaitShovel("put", "may not write", Fails("refused for user 'pat'"))

	pat.Follow("mine-too", Object{"uri": here, "exchange": "private"})
	admin.AwaitLink("mine-too", "may not read", Fails("refused for user 'pat'"))
	admin.Put(Route("parameters/federation-upstream", "trusted"), Object{"value": Object{"uri": here}})
	pat.Put(Route("parameters/federation-upstream-set", "set"), Object{"value": []Object{{"upstream": "trusted", "exchange": "private"}}})
	pat.Put(Route("policies", "set"), Object{"pattern": "^mine-by-set$", "apply-to": "exchanges", "definition": Object{"federation-upstream-set": "set"}})
	admin.AwaitLink("mine-by-set", "may not read", Fails("refused for user 'pat'"))

	var definitions Object
	Check(t, admin.Try("GET", "definitions", nil, &definitions))
	admin.Delete(Route("shovels/vhost", "take"))
	Check(t, admin.Try("POST", "definitions", definitions, nil))
	admin.AwaitShovel("take", "gains nothing by an import", Fails("refused for user 'pat'"))

	admin.Delete(Route("shovels/vhost", "take"))
	admin.Put("permissions/%2F/pat", Object{"configure": ".*", "write": ".*", "read": ".*"})
	admin.AwaitShovel("put", "works once it may", func(l Link) bool { return l.Forwarded > 0 })
	admin.ExpectAtLeastOnce("private", "secret", "forged")
	AwaitList(admin, "consumers/%2F", "the shovel's consumer is listed", func(all []struct{ Queue named }) bool {
		return slices.ContainsFunc(all, func(c struct{ Queue named }) bool { return c.Queue.Name == "mine" })
	})
	admin.Delete("users/pat")
	admin.AwaitShovel("put", "stops with its maker", Fails("refused for user 'pat'"))
}

func TestAStreamsPlaceOutlastsTheNodeThatRunsTheShovel(t *testing.T) {
	t.Parallel()
	east, west := Start(t, "east", 1), Start(t, "west", 1)
	east.Queue("events", Object{"x-queue-type": "stream"})
	west.Shovel("copy", Object{"src-uri": east.URI(), "src-queue": "events", "dest-uri": here, "dest-queue": "copy"})
	west.AwaitShovel("copy", "runs", Runs)
	east.Send("", "events", Numbers(1, 50)...)
	west.AwaitReady("copy", 50)
	west.Nodes[0].Kill()
	east.Send("", "events", Numbers(51, 100)...)
	west.Nodes[0].Restart()
	west.Account("copy", Numbers(1, 100))
}
