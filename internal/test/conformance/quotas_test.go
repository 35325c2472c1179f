package conformance

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestAQuotaBlocksOnlyItsOwnVHost(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, 3)
	node, other := cluster.Followers()[0], connect(t, cluster.Leader().URL())
	other.declare("other", nil)
	tenant := func(t *testing.T, vhost, limits string) (*client, <-chan amqp.Blocking) {
		administer(t, node, http.MethodPut, "vhosts/"+vhost, `{}`)
		administer(t, node, http.MethodPost, "definitions",
			`{"parameters":[{"vhost":"`+vhost+`","component":"vhost-limits","name":"limits","value":`+limits+`}]}`)
		c := connectWith(t, node.URL(), amqp.Config{Vhost: vhost})
		c.declare("jobs", nil)
		return c, c.conn.NotifyBlocked(make(chan amqp.Blocking, 64))
	}
	requireBlocked := func(t *testing.T, vhost, reason string, notice amqp.Blocking) {
		equal(t, "notice", notice, amqp.Blocking{Active: true, Reason: reason})
		status, answer := node.HTTP(http.MethodPost, "/api/exchanges/"+vhost+"/amq.default/publish",
			`{"routing_key":"jobs","payload":"","payload_encoding":"string","properties":{}}`)
		if status != http.StatusServiceUnavailable || !strings.Contains(answer, reason) {
			t.Errorf("a publish over HTTP got %d %s", status, answer)
		}
		other.fill("other", "passes")
	}

	t.Run("stored bytes", func(t *testing.T) {
		publisher, notices := tenant(t, "full", `{"max-stored-bytes":10}`)
		publisher.fill("jobs", "0123456789")
		waiting, notice := publishUntilBlocked(publisher, notices)
		requireBlocked(t, "full", "the vhost is at its max-stored-bytes (10)", notice)

		check(t, connectWith(t, node.URL(), amqp.Config{Vhost: "full"}).take("jobs").Ack(false))
		equal(t, "notice", testcluster.Receive(t, "connection.unblocked", notices), amqp.Blocking{})
		equal(t, "the publish that waited is confirmed", waiting.Wait(), true)
	})

	t.Run("rate", func(t *testing.T) {
		const messages = 300
		publisher, notices := tenant(t, "slow", `{"max-publish-rate":2}`)
		for i := range messages {
			check(t, publisher.Publish("", "jobs", false, false, amqp.Publishing{Body: []byte(strconv.Itoa(i))}))
		}
		requireBlocked(t, "slow", "the vhost is at its max-publish-rate (2)", testcluster.Receive(t, "connection.blocked", notices))

		// What waits outlives its connection's close, and a change of leader.
		closed := make(chan error, 1)
		go func() { closed <- publisher.conn.Close() }()
		cluster.Leader().Kill()
		administer(t, node, http.MethodDelete, "vhost-limits/slow/max-publish-rate", "")
		check(t, testcluster.Receive(t, "close-ok", closed))
		consumer := connectWith(t, node.URL(), amqp.Config{Vhost: "slow"})
		deliveries := consumer.consume("jobs")
		for i := range messages {
			equal(t, "body", string(consumer.next(deliveries).Body), strconv.Itoa(i))
		}
	})
}

func TestAShovelStopsAtItsDestinationsQuota(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, 1).Nodes[0]
	administer(t, node, http.MethodPut, "vhosts/full", `{}`)
	administer(t, node, http.MethodPut, "vhost-limits/full/max-stored-bytes", `{"value":0}`)
	source, destination := connect(t, node.URL()), connectWith(t, node.URL(), amqp.Config{Vhost: "full"})
	source.fill(source.declare("from", nil), "waits")
	destination.declare("to", nil)
	administer(t, node, http.MethodPut, "parameters/shovel/%2F/move",
		`{"value":{"src-uri":"amqp://","src-queue":"from","dest-uri":"amqp:///full","dest-queue":"to"}}`)
	testcluster.Eventually(t, "the shovel says why it waits", func() error {
		if _, answer := node.HTTP(http.MethodGet, "/api/shovels", ""); !strings.Contains(answer, "max-stored-bytes") {
			return errors.New(answer)
		}
		return nil
	})
	equal(t, "depth at the quota", destination.depth("to"), 0)
	administer(t, node, http.MethodDelete, "vhost-limits/full/max-stored-bytes", "")
	equal(t, "body", string(destination.take("to").Body), "waits")
}
