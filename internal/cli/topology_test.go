package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestATopologyIsBuiltListedAndRemoved(t *testing.T) {
	s := newShell(t)
	s.all("declare exchange events --type topic", "declare exchange audit --type headers",
		"declare queue orders --type quorum --arg x-max-length=5", "bind events orders order.#",
		"bind events audit # --to-exchange", "bind audit orders --arg n=1", `bind audit orders --arg 'n="1"'`,
		"policy set ttl ^ord message-ttl=60000 --apply-to queues --priority 3", "policy set cap .* max-length=9 --operator")
	s.shows("list queues", `orders quorum true 0 0 0 0 0 - 0.0 0.0 - ttl cap {"x-max-length":5,"x-queue-type":"quorum"}`)
	s.shows("list exchanges", "events topic true")
	s.shows("list bindings -A", "/ events audit exchange #")
	s.shows("policy list", `ttl ^ord queues 3 {"message-ttl":60000}`)
	s.shows("list operator-policies", `{"max-length":9}`)

	s.ok("unbind audit orders --arg n=1")
	s.fails(exitNotFound, "unbind audit orders --arg n=1", `one has {"n":"1"}`)
	s.fails(exitRefused, "declare queue orders --type quorum --arg x-max-length=6", "x-max-length")
	s.fails(exitRefused, "delete exchange events --if-unused", "in use")
	s.fails(exitNotFound, "declare queue q --vhost nowhere", "vhost")
	s.fails(exitNotFound, "bind events nothing", "nothing")

	s.ok("publish events order.new hello")
	s.fails(exitRefused, "delete queue orders --if-empty", "not empty")
	s.all("purge orders", "delete queue orders --if-empty", "delete exchange events", "policy delete ttl")
	s.prints("list queues --json", "[]\n")
	s.prints("policy list --json", "[]\n")
	s.fails(exitNotFound, "delete queue orders", `no queue "orders" in vhost "/"`)
}

func TestEveryListFillsItsColumns(t *testing.T) {
	s := newShell(t)
	s.all("declare queue jobs", "permission set-topic guest amq.topic ^a ^b")
	channel := s.node.Channel()
	check(t, channel.Qos(7, 0, false))
	_, err := channel.Consume("jobs", "worker", false, false, false, false, nil)
	check(t, err)
	s.shows("list consumers", "jobs worker 7 true 0 - 0.0 127.0.0.1:")
	s.shows("list connections", "guest "+s.node.Name+" running 1")
	s.shows("list channels", "guest 1 7 0 false")
	s.shows("list topic-permissions", "guest amq.topic ^a ^b")
	for _, l := range listings {
		decode[[]map[string]any](t, s.ok("list --json "+l.name))
	}
}

func TestNamesStayText(t *testing.T) {
	s := newShell(t)
	for _, name := range []string{"a\x1b[2J\tb\u009b\u202e", "..", "a/b?c#d %2F+é", "$(date)", "-x"} {
		s := s.with("WARREN_VHOST=" + name)
		shown := s.ok("vhost add --", name) + s.ok("permission set guest .* .* .*") + s.ok("declare queue --", name) +
			s.ok("bind -- amq.fanout", name, name) + s.ok("publish -- amq.fanout", name, name) + s.ok("list bindings") + s.ok("list queues -A") + s.ok("list queues --json") +
			s.ok("browse --", name) + s.ok("explain -- amq.fanout", name) + s.ok("__complete purge ''")
		_, refusal := s.exits(exitNotFound, "purge --", name+"?")
		if strings.ContainsFunc(shown+refusal, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("raw controls in %q", shown+refusal)
		}
		queues := decode[[]struct{ Name string }](t, s.ok("list queues --json"))
		if len(queues) != 1 || queues[0].Name != name {
			t.Errorf("declared %q, listed %q", name, queues)
		}
		s.ok("vhost delete --", name)
	}
}

func TestCompletionOffersOnlyInertNames(t *testing.T) {
	s := newShell(t)
	s.all("declare queue orders", "declare queue other$(date)", "declare queue jobs")
	s.prints("__complete purge o", "orders\n:4\n")
	s.prints("__complete bind amq.topic j", "jobs\n:4\n")
	s.prints("__complete list queues --vhost ''", "/\n:4\n")
	for _, name := range []string{"bash", "zsh", "fish", "powershell"} {
		s.shows("completion "+name, "__complete")
	}
}

func TestDefinitionsMoveBetweenNodes(t *testing.T) {
	from := newShell(t)
	to := shellAt(t, testcluster.Start(t, 1).Nodes[0])
	from.fed("secret").all("vhost add shop", "user add ann --tags administrator", "permission set ann .* .* .* -V shop",
		"permission set guest .* .* .* -V shop", "declare queue orders -V shop")
	file := filepath.Join(t.TempDir(), "definitions.json")
	from.ok("export", file)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("password hashes are in a file with %v, %v", info, err)
	}
	from.exits(exitNotFound, "export -V nowhere", file)

	contains(t, to.ok("import --dry-run", file), "queues 1 0 0 0")
	to.prints("list queues -A --json", "[]\n")
	to.fed(`{"queues": [`).fails(exitRefused, "import", "json")
	to.fed("\ufeff" + strings.ReplaceAll(from.ok("export"), "\n", "\r\n")).ok("import")
	to.with("WARREN_USER=ann", "WARREN_PASSWORD=secret").shows("list queues -V shop", "orders")
	to.fed(from.ok("export -V shop")).ok("import -V /")
	to.shows("list queues", "orders")
}

func TestSecretsReplaceAFileThatOthersMayRead(t *testing.T) {
	s, dir := newShell(t), t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	check(t, os.Symlink(file, link))
	for _, line := range []string{"export " + file, "export " + link, "backup --overwrite " + file} {
		check(t, os.WriteFile(file, []byte("old"), 0o600))
		check(t, os.Chmod(file, 0o666))
		openedBefore, err := os.Open(file)
		check(t, err)
		defer openedBefore.Close()
		s.ok(line)
		info, err := os.Stat(file)
		check(t, err)
		if info.Mode().Perm() != 0o600 || info.Size() < 100 {
			t.Errorf("warren %s left %d bytes with the mode %v", line, info.Size(), info.Mode())
		}
		if seen, _ := io.ReadAll(openedBefore); string(seen) != "old" {
			t.Errorf("after warren %s, an earlier reader sees %.40q", line, seen)
		}
	}
	s.shows("export /dev/stdout", `"password_hash"`)
}
