package conformance

import (
	"fmt"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

// addUser returns the new user's URL for any node.
func addUser(t *testing.T, node *testcluster.Node, name, pattern string) func(*testcluster.Node) string {
	t.Helper()
	// RabbitMQ's SHA-256 hash of "secret" with the salt "salt" spares the slow one.
	const hash = `{"password_hash":"c2FsdL7ekDhtRQzqi3e4IviIcGXk5avxMsL53M/Mf71Mul41","hashing_algorithm":"rabbit_password_hashing_sha256","tags":""}`
	administer(t, node, http.MethodPut, "users/"+name, hash)
	grant(t, node, name, pattern)
	return func(n *testcluster.Node) string { return "amqp://" + name + ":secret@" + n.Addrs.AMQP + "/" }
}

func grant(t *testing.T, node *testcluster.Node, user, pattern string) {
	t.Helper()
	administer(t, node, http.MethodPut, "permissions/%2F/"+user, fmt.Sprintf(`{"configure":%q,"write":%[1]q,"read":%[1]q}`, pattern))
}

func TestEachPermissionIsRefused(t *testing.T) {
	t.Parallel()
	node := testcluster.Start(t, 1).Nodes[0]
	url := addUser(t, node, "app", "^app")(node)
	administer(t, node, http.MethodPut, "topic-permissions/%2F/app", `{"exchange":"app.events","write":"^app","read":"^app"}`)
	own := connect(t, url)
	own.declare("app.jobs", nil)
	check(t, own.ExchangeDeclare("app.events", "topic", true, false, false, false, nil))
	connect(t, node.URL()).declare("other.jobs", nil)
	check(t, connect(t, node.URL()).ExchangeDeclare("other.events", "topic", true, false, false, false, nil))

	for words, attempt := range map[string]func(c *client, owner string) error{
		"configure access to queue": func(c *client, owner string) error { return c.tryDeclare(owner+".new", nil) },
		"configure access to exchange": func(c *client, owner string) error {
			return c.ExchangeDelete(owner+".old", false, false)
		},
		"write access to exchange": func(c *client, owner string) error { return c.tryPublish(owner+".events", "app", amqp.Publishing{}) },
		"write access to topic":    func(c *client, owner string) error { return c.tryPublish("app.events", owner, amqp.Publishing{}) },
		"write access to queue": func(c *client, owner string) error {
			return c.QueueBind(owner+".jobs", "app", "app.events", false, nil)
		},
		"read access to exchange": func(c *client, owner string) error {
			return c.QueueBind("app.jobs", "app", owner+".events", false, nil)
		},
		"read access to topic": func(c *client, owner string) error { return c.QueueBind("app.jobs", owner, "app.events", false, nil) },
		"read access to queue": func(c *client, owner string) error {
			_, _, err := c.Get(owner+".jobs", true)
			return err
		},
	} {
		c := openChannel(t, own.conn)
		check(t, attempt(c, "app"))
		refused(t, attempt(c, "other"), amqp.AccessRefused, words)
	}

	administer(t, node, http.MethodPut, "vhosts/private", "")
	_, err := dial(t, url+"private", amqp.Config{})
	refused(t, err, amqp.NotAllowed, "access to vhost 'private' refused")
}

func TestTakingAccessAwayReachesOtherNodes(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 3).Nodes
	admin, app := nodes[0], addUser(t, nodes[0], "app", ".*")
	consumer, publisher := connect(t, app(nodes[1])), connect(t, app(nodes[2]))
	deliveries := consumer.consume(consumer.declare("jobs", nil))
	publisher.fill("jobs", "held")
	consumer.next(deliveries)

	grant(t, admin, "app", "^$")
	refused(t, consumer.closing(), amqp.AccessRefused, "read access to queue 'jobs'")
	refused(t, publisher.tryPublish("", "jobs", amqp.Publishing{}), amqp.AccessRefused, "write access")
	equal(t, "the held message", string(connect(t, admin.URL()).take("jobs").Body), "held")

	for _, revoked := range []struct {
		path  string
		login int
	}{{"permissions/%2F/app", amqp.NotAllowed}, {"users/app", amqp.AccessRefused}} {
		grant(t, admin, "app", ".*")
		idle := connect(t, app(nodes[1]))
		administer(t, admin, http.MethodDelete, revoked.path, "")
		refused(t, idle.closing(), amqp.ConnectionForced, "user 'app'")
		_, err := dial(t, app(nodes[2]), amqp.Config{})
		refused(t, err, revoked.login, "app")
	}
}

func TestAChangedPasswordHoldsAtOnceOnOtherNodes(t *testing.T) {
	t.Parallel()
	nodes := testcluster.Start(t, 3, "--password-hashing", "rabbitmq-sha256").Nodes
	old := addUser(t, nodes[0], "app", ".*")(nodes[1])
	open := connect(t, old)
	administer(t, nodes[0], http.MethodPut, "users/app", `{"password":"new","tags":""}`)
	connectWith(t, old, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "app", Password: "new"}}})
	_, err := dial(t, old, amqp.Config{})
	refused(t, err, amqp.AccessRefused, "wrong user name or password")
	check(t, open.conn.UpdateSecret("new", "rotation"))
	open.declare("still-open", nil)
}
