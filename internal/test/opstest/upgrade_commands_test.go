//go:build upgrade

package opstest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// commandSteps use each subcommand of the release that calls a node's API, but
// for those that change the members. A step is a command line and, after "=>",
// some of its output. They work in a vhost of their own. FILE is a new file, NODE
// is the node's name, and UPSTREAM is the AMQP address of that vhost.
var commandSteps = []string{
	"vhost add walk --description Walking --default-queue-type quorum",
	"vhost list => Walking",
	"user add ann --tags management",
	"user set-password ann",
	"user set-tags ann monitoring",
	"user list => monitoring",
	"permission set ann ^ann .* .* -V walk",
	"permission set-topic ann amq.topic ^order .* -V walk",
	"permission list -V walk => ^ann",
	"list topic-permissions -V walk => ^order",
	"policy set limits ^jobs$ max-length=100 --apply-to queues -V walk",
	"policy set cap ^jobs$ message-ttl=900000 --operator -V walk",
	"policy list -V walk => max-length",

	"declare exchange events --type topic -V walk",
	"declare queue failed -V walk",
	"declare queue jobs --type classic --arg x-dead-letter-exchange=amq.fanout -V walk",
	"declare queue history --type stream -V walk",
	"bind amq.fanout failed -V walk",
	"bind events jobs order.# -V walk",
	"bind events history # -V walk",
	"bind amq.topic events # --to-exchange -V walk",
	"explain events order.paid -V walk => jobs",
	"publish events order.paid one -H tenant=acme -V walk",
	"browse jobs -V walk => one",
	"consume jobs --count 1 --json -V walk => acme",
	"consume history --offset first --count 1 -V walk => one",
	"publish events order.paid two -p expiration=0 -V walk",
	"browse failed --json -V walk => expired",
	"set-arguments jobs x-delivery-limit=5 -V walk",
	"redrive failed -V walk => moved 1 of 1",
	"redrive failed --status --json -V walk => done",
	"list queues --json -V walk => x-delivery-limit",
	"browse jobs -V walk => two",
	"purge jobs --yes -V walk => purged",
	"explain events --unroutable -V walk",

	"declare exchange mirror --type topic -V walk",
	"bind mirror jobs # -V walk",
	"link add mirror UPSTREAM exchange=events --upstream near -V walk => linked",
	"link list -V walk => near",
	"link restart mirror -V walk",
	"link upstream set far uri=UPSTREAM -V walk",
	"link upstream list -V walk => far",
	"link upstream-set set both near far -V walk",
	"link upstream-set list -V walk => both",
	"link upstream-set delete both --yes -V walk",
	"link upstream delete far --yes -V walk",
	"link delete mirror --yes -V walk",
	"shovel set mover src-uri=UPSTREAM src-queue=failed dest-uri=UPSTREAM dest-queue=jobs -V walk",
	"publish amq.fanout any three -V walk",
	"consume jobs --count 1 -V walk => three",
	"shovel list -V walk => mover",
	"shovel restart mover -V walk",
	"shovel delete mover --yes -V walk",

	"list bindings -V walk => order.#",
	"list exchanges -V walk => events",
	"list operator-policies -V walk => cap",
	"list policies -V walk => limits",
	"list permissions -V walk => ann",
	"list users => ann",
	"list vhosts => walk",
	"list connections --all-vhosts => guest",
	"list channels --all-vhosts => guest",
	"list consumers --all-vhosts => listener",
	"export FILE -V walk",
	"unbind events jobs order.# -V walk",
	"delete queue jobs --yes -V walk",
	"delete exchange events --yes -V walk",
	"import FILE -V walk",
	"list bindings -V walk => order.#",
	"policy delete limits --yes -V walk",
	"permission delete-topic ann amq.topic -V walk",
	"permission delete ann -V walk",
	"user delete ann --yes",
	"vhost delete walk --yes",

	"backup FILE --overwrite => wrote",
	"cluster status => NODE",
	"cluster transfer NODE => leads",
}

// runEveryCommand runs the steps, and then the subcommands that call a node's other ports.
func runEveryCommand(t *testing.T, binary string, n *testcluster.Node) {
	ch := n.Channel()
	_, err := ch.QueueDeclare("listened", false, true, true, false, nil)
	must(t, err)
	_, err = ch.Consume("listened", "listener", false, false, false, false, nil)
	must(t, err)

	places := strings.NewReplacer("FILE", filepath.Join(t.TempDir(), "file"), "NODE", n.Name, "UPSTREAM", n.URL()+"walk")
	for _, step := range commandSteps {
		line, want, _ := strings.Cut(step, " => ")
		var args []string
		for word := range strings.FieldsSeq(line) {
			args = append(args, places.Replace(word))
		}
		p := testcluster.RunBinary(t, binary, "a password\n", append(args, "--url", "http://"+n.Addrs.HTTP)...)
		if p.Wait() != 0 || !strings.Contains(p.Log(), places.Replace(want)) {
			t.Fatalf("warren %s\nexits with %d and says %s", step, p.Wait(), p.Log())
		}
	}
	expect(t, testcluster.RunBinary(t, binary, "", "health", "--metrics-addr", n.Addrs.Metrics), 0, "")
	expect(t, testcluster.RunBinary(t, binary, "", "bench", n.URL(), "--messages", "100", "--quiet"), 0, "100")
}

func TestUpgradedNodesServeTheReleasedCommand(t *testing.T) {
	t.Parallel()
	released := testcluster.Released(t)
	c := startBuilds(t, today, today, today)
	awaitNewVersion(t, c.Nodes...)
	n, other := c.Nodes[0], c.Nodes[2]
	runEveryCommand(t, released, n)

	expect(t, askBuild(t, released, n, "cluster", "drain", other.Name), 0, other.Name)
	awaitStatus(t, n, "it is drained", func(s clusterStatus) bool { return s.member(other.Name).Drained })
	expect(t, askBuild(t, released, n, "cluster", "resume", other.Name), 0, other.Name)
	awaitMembers(t, c.Nodes...)
	expect(t, askBuild(t, released, n, "cluster", "resize", "3", "--yes"), 0, "3")
	expect(t, askBuild(t, released, n, "cluster", "remove", other.Name, "--yes"), 0, "removed")
	awaitMembers(t, c.Nodes[:2]...)
}
