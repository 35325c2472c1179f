//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestCelery(t *testing.T) {
	t.Parallel()
	followers := testcluster.Start(t, 3).Followers()
	worker := start(t, followers[0].URL(), python, "-m", "celery", "--app", "tasks",
		"worker", "--concurrency", "1", "--prefetch-multiplier", "1", "--task-events", "--loglevel", "INFO")
	worker.awaitOutput(" ready.")
	start(t, followers[1].URL(), python, "-m", "unittest", "--verbose", "celery_test").wait(0)
	if strings.Contains(worker.output(), "Connection to broker lost") {
		t.Error("the worker lost its connection")
	}
}

func TestPika(t *testing.T) {
	t.Parallel()
	start(t, testcluster.Start(t, 3).Followers()[0].URL(), python, "-m", "unittest", "--verbose", "pika_test").wait(0)
}

func TestJavaClientRecoversFromItsNodesDeath(t *testing.T) {
	t.Parallel()
	const classPath = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-simple.jar"
	cluster := testcluster.Start(t, 3)
	leader, survivors := cluster.Leader(), cluster.Followers()
	java := start(t, "", "java", "--class-path", classPath, "Recovery.java", leader.Addrs.AMQP, survivors[0].Addrs.AMQP, survivors[1].Addrs.AMQP)
	java.awaitOutput("ready for the node to die")
	leader.Kill()
	java.wait(0)
}

func TestAMQPTools(t *testing.T) {
	t.Parallel()
	followers := testcluster.Start(t, 3).Followers()
	tool := func(node int, name string, args ...string) *program {
		// To these tools a trailing slash names the vhost "".
		url := strings.TrimSuffix(followers[node].URL(), "/")
		return start(t, "", append([]string{"amqp-" + name, "--url", url}, args...)...)
	}
	expect := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}

	expect(tool(0, "declare-queue", "--queue", "jobs", "--durable").wait(0), "jobs\n")
	// amqp-publish asks for no confirm, so only its close orders it before the get.
	for _, body := range []string{"one,", "two,", "three,", "four,"} {
		tool(0, "publish", "--routing-key", "jobs", "--persistent", "--body", body).wait(0)
	}
	expect(tool(1, "get", "--queue", "jobs").wait(0), "one,")
	expect(tool(1, "consume", "--queue", "jobs", "--count", "2", "cat").wait(0), "two,three,")
	expect(tool(0, "delete-queue", "--queue", "jobs", "--if-empty").wait(1), "not empty")
	expect(tool(0, "get", "--queue", "jobs").wait(0), "four,")
	tool(1, "get", "--queue", "jobs").wait(2) // empty
	expect(tool(0, "delete-queue", "--queue", "jobs").wait(0), "0\n")
	expect(tool(0, "publish", "--exchange", "missing", "--body", "lost").wait(1), "no exchange 'missing'")

	subscriber := tool(1, "consume", "--exchange", "amq.topic", "--routing-key", "logs.*", "--count", "1", "cat")
	testcluster.Eventually(t, "the subscriber has bound its queue", func() error {
		if _, bindings := followers[0].HTTP("GET", "/api/bindings", ""); !strings.Contains(bindings, "logs.*") {
			return fmt.Errorf("bindings: %s", bindings)
		}
		return nil
	})
	tool(0, "publish", "--exchange", "amq.topic", "--routing-key", "logs.error", "--body", "disk full").wait(0)
	expect(subscriber.wait(0), "disk full")
}
