//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/fedtest"
	"github.com/warren-broker/warren/internal/test/testcluster"
)

// TestTheGuideToMovingLosesNothing runs the guide's own commands, and plays the applications.
func TestTheGuideToMovingLosesNothing(t *testing.T) {
	rabbit, warren := startRabbitMQ(t, "rabbitmq_management").Site, fedtest.Start(t, "warren", 3)
	guide, err := os.ReadFile("../../../docs/how-to/migrating.md")
	fedtest.Check(t, err)
	steps, dir := strings.Split(string(guide), "\n## "), t.TempDir()
	follow := func(step int) {
		t.Helper()
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(steps[step], -1)
		if len(blocks) == 0 {
			t.Fatalf("step %d has no commands", step)
		}
		for _, block := range blocks {
			start(t, "", "env", "--chdir", dir, "PATH="+filepath.Dir(testcluster.Binary(t))+":"+os.Getenv("PATH"),
				"WARREN_URL="+warren.URL(), "RABBIT_URL="+rabbit.URL(), "RABBIT_AMQP="+rabbit.URI(),
				"bash", "-e", "-o", "pipefail", "-c", block[1]).wait(0)
		}
	}

	const jobs, backlog, backlogSize = "jobs", "2024", 5000
	rabbit.Queue(jobs, fedtest.Object{"x-queue-type": "quorum"})
	rabbit.Queue(backlog, nil)
	rabbit.Send("", backlog, fedtest.Numbers(1, backlogSize)...)
	rabbit.Exchange("events", "topic")
	rabbit.Queue("audit", nil)
	rabbit.Bind("events", "audit", "#", nil)
	worker, auditor, subscriber := &reader{t: t}, &reader{t: t}, &reader{t: t}
	stopWorker, stopAuditor, stopSubscriber := worker.consume(rabbit, jobs), auditor.consume(rabbit, "audit"), subscriber.consume(rabbit, "")
	work, events := rabbit.Stream("", jobs, 1), rabbit.Stream("events", "order.paid", 1)
	flow := func() {
		work.Advance(500)
		events.Advance(500)
	}

	flow()
	follow(1)
	flow()
	follow(2)
	flow()

	stopWorker()
	stopAuditor()
	worker.consume(warren, jobs)
	auditor.consume(warren, "audit")
	subscriber.consume(warren, "")
	rabbit.AwaitBindings("events", 2)
	subscriber.awaitAll("the subscriber", events.Advance(100))
	stopSubscriber()
	follow(3)
	flow()

	work, events = warren.Stream("", jobs, work.Finish()+1), warren.Stream("events", "order.paid", events.Finish()+1)
	follow(4)
	follow(5)
	flow()

	worker.awaitAll("the worker", work.Finish())
	auditor.awaitAll("the auditor", events.Finish())
	subscriber.awaitAll("the subscriber", events.Last())
	warren.Expect(backlog, fedtest.Numbers(1, backlogSize)...)
	t.Logf("%d jobs and %d events; repeats: %d to the worker, %d to the auditor, %d to the subscriber",
		work.Last(), events.Last(), worker.repeats(), auditor.repeats(), subscriber.repeats())
	fedtest.AwaitList(warren, "parameters", "no link or shovel is left", func(all []any) bool { return len(all) == 0 })
}

// reader is an application that consumes at one broker and then at another.
type reader struct {
	t     *testing.T
	mu    sync.Mutex
	seen  map[string]bool
	total int
}

// consume binds a temporary queue to the events if it is given none.
func (r *reader) consume(site *fedtest.Site, queue string) (stop func()) {
	channel, stop := site.Channel()
	r.t.Cleanup(stop)
	if queue == "" {
		q, err := channel.QueueDeclare("", false, true, true, false, nil)
		fedtest.Check(r.t, err)
		queue = q.Name
		fedtest.Check(r.t, channel.QueueBind(queue, "order.*", "events", false, nil))
	}
	fedtest.Check(r.t, channel.Qos(100, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	fedtest.Check(r.t, err)
	go func() {
		for d := range deliveries {
			r.record(d)
			_ = d.Ack(false) // it fails once the reader has moved, and the message comes again
		}
	}()
	return stop
}

func (r *reader) record(d amqp.Delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]bool{}
	}
	r.seen[string(d.Body)] = true
	r.total++
}

func (r *reader) repeats() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total - len(r.seen)
}

func (r *reader) awaitAll(who string, last int) {
	r.t.Helper()
	testcluster.Eventually(r.t, who+" has every message", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for n := 1; n <= last; n++ {
			if !r.seen[strconv.Itoa(n)] {
				return fmt.Errorf("message %d of %d is missing", n, last)
			}
		}
		return nil
	})
}
