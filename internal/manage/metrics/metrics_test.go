package metrics_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestMain(m *testing.M) { testcluster.Main(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

// scrape gets a page that Prometheus's parser accepts.
func scrape(t *testing.T, node *testcluster.Node, path string) string {
	t.Helper()
	status, page := node.Probe(path)
	if status != 200 {
		t.Fatalf("%s: %d %s", path, status, page)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	_, err := parser.TextToMetricFamilies(strings.NewReader(page))
	check(t, err)
	return page
}

// sum adds up the samples of a name, or of a name with its labels.
func sum(page, series string) (total float64) {
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, series+" ") || strings.HasPrefix(line, series+"{") {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			total += value
		}
	}
	return total
}

func awaitSums(t *testing.T, nodes []*testcluster.Node, path string, want map[string]float64) {
	t.Helper()
	testcluster.Eventually(t, "the sums over nodes are right", func() error {
		var pages string
		for _, node := range nodes {
			pages += scrape(t, node, path)
		}
		for series, value := range want {
			if got := sum(pages, series); got != value {
				return fmt.Errorf("%s is %v, not %v", series, got, value)
			}
		}
		return nil
	})
}

// work publishes three messages to the queue "jobs" and one to nowhere, and takes one without settling it.
func work(t *testing.T, channel *amqp091.Channel) {
	t.Helper()
	_, err := channel.QueueDeclare("jobs", true, false, false, false, nil)
	check(t, err)
	check(t, channel.Confirm(false))
	for _, key := range []string{"jobs", "jobs", "jobs", "nowhere"} {
		check(t, channel.Publish("", key, false, false, amqp091.Publishing{Body: []byte("12345")}))
	}
	_, _, err = channel.Get("jobs", false)
	check(t, err)
}

func TestSumsOverNodesCountEverythingOnce(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, 3)
	for _, node := range c.Nodes {
		work(t, node.Channel())
	}
	awaitSums(t, c.Nodes, "/metrics", map[string]float64{
		"rabbitmq_identity_info": 3, "warren_ready": 3, "warren_raft_is_leader": 1, "rabbitmq_unreachable_cluster_peers_count": 0,
		"rabbitmq_connections": 3, "rabbitmq_channels": 3, "rabbitmq_connections_opened_total": 3, "rabbitmq_global_publishers": 3,
		"rabbitmq_queues": 1, "rabbitmq_queues_created_total": 1, "rabbitmq_queues_declared_total": 3,
		"rabbitmq_queue_messages_ready": 6, "rabbitmq_queue_messages_unacked": 3, "rabbitmq_queue_messages_bytes": 45,
		"rabbitmq_global_messages_received_total": 12, "rabbitmq_global_messages_received_confirm_total": 12,
		"rabbitmq_global_messages_confirmed_total": 12, "rabbitmq_global_messages_routed_total": 9,
		"rabbitmq_global_messages_unroutable_dropped_total": 3, "rabbitmq_global_messages_delivered_total": 3,
		"rabbitmq_global_messages_delivered_get_manual_ack_total": 3, "rabbitmq_message_size_bytes_sum": 60,
	})
	awaitSums(t, c.Nodes, "/metrics/detailed?family=queue_coarse_metrics", map[string]float64{`rabbitmq_detailed_queue_messages{vhost="/",queue="jobs"}`: 9})
	for _, name := range []string{"commit", "fsync", "apply"} {
		if series := "warren_" + name + "_duration_seconds_sum"; sum(scrape(t, c.Nodes[0], "/metrics"), series) <= 0 {
			t.Errorf("%s has measured nothing", series)
		}
	}

	c.Leader().Kill()
	awaitSums(t, c.Running(), "/metrics", map[string]float64{
		"warren_raft_is_leader": 1, "rabbitmq_unreachable_cluster_peers_count": 2, "rabbitmq_queues": 1, "rabbitmq_queue_messages": 9,
	})
	c.Leader().Kill()
	awaitSums(t, c.Running(), "/metrics", map[string]float64{"warren_raft_has_leader": 0, "warren_ready": 0})
}

func TestDelaysRetriesAndRepeatsAreCounted(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 1).Nodes
	channel := nodes[0].Channel()
	check(t, channel.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp091.Table{"x-delayed-type": "direct"}))
	_, err := channel.QueueDeclare("q", true, false, false, false,
		amqp091.Table{"x-message-deduplication": true, "x-delayed-retry-type": "all", "x-delayed-retry-min": 3_600_000})
	check(t, err)
	for range 3 {
		check(t, channel.Publish("later", "", false, false, amqp091.Publishing{Headers: amqp091.Table{"x-delay": 3_600_000}}))
		check(t, channel.Publish("", "q", false, false, amqp091.Publishing{Headers: amqp091.Table{"x-deduplication-header": "k"}}))
	}
	delivery, _, err := channel.Get("q", false)
	check(t, err)
	check(t, delivery.Reject(true))
	awaitSums(t, nodes, "/metrics", map[string]float64{
		"warren_messages_held": 3, "warren_messages_delayed_total": 3, "warren_messages_deduplicated_total": 2,
		"warren_messages_retrying": 1, "warren_messages_retried_total": 1, "rabbitmq_queue_messages": 1, "rabbitmq_queue_messages_ready": 0,
	})
	awaitSums(t, nodes, "/metrics/detailed?family=queue_extension_metrics", map[string]float64{
		`warren_queue_messages_retrying{vhost="/",queue="q"}`: 1, "warren_queue_messages_retried_total": 1, "warren_queue_messages_deduplicated_total": 2,
	})
}

func TestQueuesHaveSeriesOnlyOnRequest(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, 1).Nodes[0]
	channel := node.Channel()
	work(t, channel)
	for _, name := range []string{`a"} 1 forged{b="`, `\`, "zoë"} {
		_, err := channel.QueueDeclare(name, true, false, false, false, nil)
		check(t, err)
	}
	for path, want := range map[string]int{
		"/metrics": 0, "/metrics/detailed": 0, "/metrics/per-object": 4,
		"/metrics/detailed?family=queue_coarse_metrics":             4,
		"/metrics/detailed?family=queue_coarse_metrics&vhost=%2F":   4,
		"/metrics/detailed?family=queue_coarse_metrics&vhost=other": 0,
		"/metrics/detailed?family=queue_consumer_count":             0,
	} {
		page := scrape(t, node, path)
		if got := strings.Count(page, "queue_messages_ready{"); got != want {
			t.Errorf("%s has %d queues, not %d:\n%s", path, got, want, page)
		}
	}
	awaitSums(t, []*testcluster.Node{node}, "/metrics/per-object", map[string]float64{
		"rabbitmq_queue_messages_ready": 2, "rabbitmq_queue_messages_published_total": 3, "rabbitmq_queue_info": 4,
	})

	reference := readFile(t, "../../../docs/reference/metrics.md")
	served := regexp.MustCompile(`# TYPE (?:rabbitmq_(?:global_messages_)?|warren_)(\w+)`)
	for _, match := range served.FindAllStringSubmatch(scrape(t, node, "/metrics/per-object"), -1) {
		if !strings.Contains(reference, match[1]+"`") {
			t.Errorf("docs/reference/metrics.md lacks %s", match[0])
		}
	}
}

func TestDropsAndWaitingDeadLettersAreCounted(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 1).Nodes
	channel := nodes[0].Channel()
	for name, arguments := range map[string]amqp091.Table{
		"short": {"x-max-length": 1},
		"waits": {"x-queue-type": "quorum", "x-message-ttl": 0, "x-dead-letter-exchange": "typo"},
	} {
		_, err := channel.QueueDeclare(name, true, false, false, false, arguments)
		check(t, err)
	}
	for _, key := range []string{"short", "short", "short", "short", "waits", "waits", "nowhere"} {
		check(t, channel.Publish("", key, false, false, amqp091.Publishing{Body: []byte("12345"), Timestamp: time.Unix(17, 0)}))
	}
	const deaths = "rabbitmq_global_messages_dead_lettered_"
	awaitSums(t, nodes, "/metrics", map[string]float64{
		"warren_dead_letters_waiting": 2, "warren_dead_letters_waiting_bytes": 10, "rabbitmq_queue_messages": 3,
		"warren_messages_dropped_total": 4, `warren_messages_dropped_total{reason="maxlen"}`: 3, `warren_messages_dropped_total{reason="unroutable"}`: 1,
		deaths + `maxlen_total{dead_letter_strategy="disabled",queue_type="rabbit_classic_queue"}`:      3,
		deaths + `expired_total{dead_letter_strategy="at_least_once",queue_type="rabbit_quorum_queue"}`: 2,
	})
	awaitSums(t, nodes, "/metrics/detailed?family=queue_drop_metrics&family=queue_metrics", map[string]float64{
		"warren_queue_messages_dropped_total": 3, `warren_queue_messages_dropped_total{vhost="/",queue="short",reason="maxlen"}`: 3,
		`warren_queue_dead_letters_waiting{vhost="/",queue="waits"}`: 2, "rabbitmq_detailed_queue_head_message_timestamp": 17,
	})
	awaitSums(t, nodes, "/metrics/detailed?family=exchange_metrics&family=exchange_names&family=vhost_status", map[string]float64{
		"rabbitmq_detailed_exchange_messages_published_total": 7, `rabbitmq_detailed_exchange_messages_unroutable_dropped_total{exchange="",vhost="/"}`: 1,
		`rabbitmq_cluster_exchange_name{exchange="amq.topic",type="topic",vhost="/"}`: 1, "rabbitmq_cluster_vhost_status": 1,
	})
}
