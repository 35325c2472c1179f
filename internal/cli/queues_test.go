package cli

import "testing"

func TestChangeAQueueAndRedriveItsDeadLetters(t *testing.T) {
	s := newShell(t)
	s.all("declare queue jobs", "declare queue failed", "declare queue small --arg x-max-length=1")
	s.fails(exitUsage, "set-arguments jobs", "NAME=VALUE")
	s.fails(exitRefused, "set-arguments jobs message-ttl=0", "x-message-ttl")
	s.ok("set-arguments jobs x-message-ttl=0 x-dead-letter-exchange= x-dead-letter-routing-key=failed")
	s.fed("a\nb\nc\nd\n").ok("publish '' jobs --lines")
	s.all("set-arguments jobs --remove x-message-ttl", "declare queue jobs", "publish '' failed stray")

	s.fails(exitUsage, "redrive failed --to ''", "--to is empty")
	s.prints("redrive failed --message 2", "done: moved 1 of 1\n")
	s.fails(exitNotFound, "redrive failed --message 2", "1 chosen message could not be found")
	s.shows("browse failed", `4 "" failed false jobs:expired - 1 d 5 "" failed false - - 5 stray`)
	s.ok("redrive failed --to small --no-wait")
	s.shows("redrive failed --status", `running: moved 1 of 4, waiting for room in "small"`)
	s.prints("redrive failed --cancel", "cancelled: moved 1 of 4\n")
	s.fails(exitUnroutable, "redrive failed", "1 message had no queue to go back to")
	s.prints("consume jobs --count 3", "b\nc\nd\n")
}

func TestAStreamIsReadFromAnOffset(t *testing.T) {
	s := newShell(t)
	s.ok("declare queue log --type stream")
	s.fed("a\nb\n").ok("publish '' log --lines")
	s.ok("publish '' log c -H x-stream-filter-value=eu")
	for start, want := range map[string]string{"first": "a\n", "1": "b\n", "1h": "a\n", "2020-01-01T00:00:00Z": "a\n", "first --filter eu": "c\n"} {
		s.prints("consume log --count 1 --offset "+start, want)
	}
	s.fails(exitRefused, "consume log --offset soon", "x-stream-offset")
	s.shows("browse log --offset 1", `OFFSET EXCHANGE KEY REDELIVERED DIED HEADERS BYTES BODY 1 "" log`)
}

func TestAFilterTakesNothingFromAQueueThatIsNoStream(t *testing.T) {
	s := newShell(t)
	s.all("declare queue jobs", "publish '' jobs kept")
	s.fails(exitRefused, "consume jobs --filter eu --count 1", "only a stream")
	s.prints("consume jobs --count 1", "kept\n")
}

func TestAnExchangeThatIsNamedButMissingGetsAWarning(t *testing.T) {
	s := newShell(t)
	lines := []string{
		"declare queue q --arg x-dead-letter-exchange=rest", "set-arguments q x-dead-letter-exchange=rest",
		"declare exchange x --arg alternate-exchange=rest", "policy set p ^q dead-letter-exchange=rest",
	}
	for _, line := range lines {
		s.fails(0, line, `"rest" does not exist`)
	}
	s.ok("declare exchange rest")
	for _, line := range append(lines, "set-arguments q x-dead-letter-exchange=") {
		if _, stderr := s.exits(0, line); stderr != "" {
			t.Errorf("warren %s: %s", line, stderr)
		}
	}
}

func TestASettingThatDoesNothingGetsAWarning(t *testing.T) {
	s := newShell(t)
	s.fails(0, "declare queue a --arg x-mesage-ttl=5", "'x-mesage-ttl' is unknown")
	s.fails(0, "declare queue b --arg max-length=5", "Did you mean 'x-max-length'?")
	s.fails(0, "declare exchange x --arg x-alternate-exchange=amq.fanout", "Did you mean 'alternate-exchange'?")
	s.fails(0, "set-arguments a --remove x-mesage-ttl x-delayed-retry-min=5", "Retries do not wait")
	s.fails(0, "bind x a order.*", "Only a topic exchange")
	s.fails(0, "user add ann --no-password --tags monitoring,admin", `"admin" allows nothing`)
	s.fails(0, "user set-tags ann manager", `"manager" allows nothing`)
	for _, line := range []string{
		"policy set retry ^a$ delayed-retry-type=all", "set-arguments a x-max-length=5",
		"declare queue c --type quorum --arg x-delayed-retry-type=disabled", "declare exchange y --arg alternate-exchange=x",
		"bind amq.topic a order.*", "bind x a issue#1", "user set-tags ann monitoring,policymaker",
	} {
		if _, stderr := s.exits(0, line); stderr != "" {
			t.Errorf("warren %s: %s", line, stderr)
		}
	}
}

func TestWaitingDeadLettersAreListedBrowsedRedrivenAndPurged(t *testing.T) {
	s := newShell(t)
	s.all("declare queue jobs --arg x-message-ttl=0 --arg x-dead-letter-exchange=typo", "declare queue kept --arg x-max-length=1")
	s.prints("list dead-letters --json", "[]\n")
	s.fed("a\nb\nc\n").ok("publish '' jobs --lines")
	s.prints("list dead-letters", "VHOST  QUEUE  WAITING  BYTES  REASON\n/      jobs   3        3      The dead-letter exchange \"typo\" does not exist.\n")
	s.fails(0, "browse jobs", "--dead-letters shows all 3")
	s.fails(0, "browse jobs --dead-letters", `3 shown of 3 waiting dead letters The dead-letter exchange "typo"`)
	s.shows("browse jobs --dead-letters", "expired - 1 b")
	s.prints("purge jobs --dead-letters", "purged 3 dead letters from queue \"jobs\" in vhost \"/\"\n")
	s.ok("publish '' jobs d")
	s.prints("redrive jobs --dead-letters --to kept", "done: moved 1 of 1\n")
	s.prints("consume kept --count 1", "d\n")
	s.fed("a\nb\n").ok("publish '' kept --lines")
	s.shows("list queues", "jobs classic true 0 0 0 0 0 purged:3")
	s.shows("list queues", "kept classic true 1 0 0 0 0 maxlen:1")
}
