package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestAUserGetsAndLosesAccess(t *testing.T) {
	s := newShell(t)
	s.ok("vhost add shop --description Shop --default-queue-type quorum")
	s.ok("vhost add shop --tags eu")
	s.shows("vhost list", `quorum ["eu"] Shop`)
	s.fed("\ufefffirst\r\n").ok("user add ann --tags management")
	s.fed("other").fails(exitRefused, "user add ann", "exists")
	s.fails(exitFailed, "user add bob", "the password is empty")
	s.fails(exitNotFound, "user set-tags bob monitoring", `no user "bob"`)
	s.fails(exitNotFound, "permission set bob .* .* .*", "no such vhost or user")

	ann := s.with("WARREN_USER=ann", "WARREN_PASSWORD=first", "WARREN_VHOST=shop")
	ann.exits(exitDenied, "declare queue ann.jobs")
	s.ok("permission set ann ^ann .* .* -V shop")
	s.shows("permission list -V shop", "ann ^ann .* .*")
	ann.ok("declare queue ann.jobs")
	ann.exits(exitDenied, "declare queue jobs")
	ann.exits(exitDenied, "user list")
	ann.ok("publish '' ann.jobs hello")
	ann.fails(exitUsage, "consume ann.jobs", "--amqp-url")
	ann.prints("consume ann.jobs -n 1 --amqp-url amqp://"+s.node.Addrs.AMQP, "hello\n")

	s.ok("permission set-topic ann amq.topic ^a .* -V shop")
	ann.exits(exitDenied, "publish amq.topic b x")
	s.ok("permission delete-topic ann amq.topic -V shop")
	ann.exits(exitUnroutable, "publish amq.topic b x")

	s.ok("user set-tags ann monitoring")
	ann.ok("list queues")
	s.fed("second\n").ok("user set-password ann")
	s.shows("user list", `ann ["monitoring"]`)
	ann.fails(exitDenied, "list queues", "WARREN_PASSWORD")
	file := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(file, []byte("\xff\xfes\x00e\x00c\x00o\x00n\x00d\x00\r\x00\n\x00"), 0o600))
	ann = ann.with("WARREN_PASSWORD=", "WARREN_PASSWORD_FILE="+file)
	ann.ok("purge ann.jobs")
	s.ok("permission delete ann -V shop")
	ann.exits(exitDenied, "purge ann.jobs")
	s.ok("user delete ann")
	ann.fails(exitDenied, "vhost list", "login")
}

func TestSecretsAreNotEchoed(t *testing.T) {
	const secret = "hunter2"
	s, closed := newShell(t), testcluster.FreeAddrs(t)
	login := "guest:" + secret + "@"
	for line, code := range map[string]int{
		"list queues --url http://" + login + s.node.Addrs.HTTP:    exitDenied,
		"list queues --url http://" + login + closed.HTTP:          exitUnavailable,
		"list queues --url http://" + login + closed.HTTP + "x":    exitUsage,
		"list queues --url amqp://" + login + s.node.Addrs.AMQP:    exitUsage,
		"list queues http://" + login + s.node.Addrs.HTTP:          exitUsage,
		"list http://" + login + s.node.Addrs.HTTP:                 exitUsage,
		"consume q --amqp-url amqp://" + login + s.node.Addrs.AMQP: exitDenied,
		"bench amqp://" + login + s.node.Addrs.AMQP:                exitDenied,
		"bench amqp://" + login + closed.AMQP:                      exitUnavailable,
		"bench amqp://" + login + closed.AMQP + "x":                exitUsage,
		"user add ann " + secret:                                   exitUsage,
		"user set-password guest " + secret:                        exitUsage,
		"list queues --password=" + secret:                         exitUsage,
		"list queues -p" + secret:                                  exitUsage,
	} {
		if stdout, stderr := s.exits(code, line); strings.Contains(stdout+stderr, secret) {
			t.Errorf("warren %s printed %s%s", line, stdout, stderr)
		}
	}
	if help := s.with("WARREN_PASSWORD=" + secret).ok("list queues --help"); strings.Contains(help+s.node.Log(), secret) {
		t.Error("the password is in the help or the node's log")
	}
	if users := s.ok("user list --json") + s.ok("list users --json"); strings.Contains(users, "password_hash") {
		t.Errorf("a list shows hashes: %s", users)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	s := newShell(t)
	for line, want := range map[string]string{
		"lst":                              "list",
		"declare":                          "a subcommand is needed: exchange or queue",
		"user lst":                         `"lst": use add, clear-limit, delete,`,
		"declare queue":                    "QUEUE is missing",
		"delete queue ''":                  "QUEUE is empty",
		"purge q --vhost ''":               "--vhost is empty",
		"list queues -A -V x":              "all-vhosts",
		"declare queue q --arg x":          "NAME=VALUE",
		"publish '' q x -H a=1 -H a=2":     "twice",
		"publish '' q x -p colour=red":     "content_type",
		"publish '' q x --lines":           "BODY",
		"publish '' q x -p priority=high":  "whole number",
		"consume q -n 0":                   "--count",
		"list queues --user ann":           "WARREN_PASSWORD",
		"declare queue \xff":               "UTF-8",
		"publish '' q x -H a=\xff":         "UTF-8",
		"bench --size 8 " + s.node.URL():   "--size",
		"bench --queues 0 " + s.node.URL(): "--queues",
	} {
		s.fails(exitUsage, line, want)
	}
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	for text, want := range map[string]string{
		"1": `1`, "-1.5": `-1.5`, "true": `true`, `"1"`: `"1"`, `[1]`: `[1]`, "": `""`, "null": `"null"`,
		"007": `"007"`, "12e45": `"12e45"`, "99999999999999999999": `"99999999999999999999"`, "{a": `"{a"`,
	} {
		if got := string(valueOf(text)); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestAWrongAddressIsNamed(t *testing.T) {
	s := newShell(t)
	s.fails(exitUnavailable, "list queues --url "+s.node.Addrs.AMQP, "AMQP port")
	s.fails(exitUnavailable, "list queues --url https://"+s.node.Addrs.HTTP, "no TLS")
	s.fails(exitUnavailable, "delete queue q --url "+s.node.Addrs.Metrics, "not a node's HTTP API")
	s.fails(exitNotFound, "publish '' q x --vhost nowhere", `no vhost "nowhere"`)
}
