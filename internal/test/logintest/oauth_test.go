package logintest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/test/testcluster"
	"github.com/warren-broker/warren/internal/test/testprovider"
)

type claims = testprovider.Claims

const everything = "configure:*/* write:*/* read:*/*"

func scoped(scopes string) string { return "rabbitmq." + strings.ReplaceAll(scopes, " ", " rabbitmq.") }

func TestTokensOnOneNode(t *testing.T) {
	t.Parallel()
	idp := testprovider.Start(t)
	node := testcluster.Start(t, 1, idp.Flags()...).Nodes[0]
	holder := func(t *testing.T, name, scopes string) caller {
		return caller{t, node, "", idp.Sign(claims{"sub": name, "scope": scoped(scopes)})}
	}
	guest(t, node).expect("PUT", "vhosts/other", "", 201)
	guest(t, node).expect("PUT", "queues/%2F/secret", "", 201)

	t.Run("scopes are the permissions", func(t *testing.T) {
		ann := holder(t, "ann", "configure:%2F/{sub}-* write:%2F/amq.topic/eu.*")
		check(t, ann.declare("ann-1"))
		wantError(t, ann.declare("bob-1"), "ACCESS_REFUSED")
		_, err := ann.dial("other")
		wantError(t, err, "vhost")
		for key, allowed := range map[string]bool{"eu.paris": true, "us.boston": false} {
			_, channel := ann.open()
			check(t, channel.Confirm(false))
			confirm, err := channel.PublishWithDeferredConfirm("amq.topic", key, false, false, amqp.Publishing{})
			check(t, err)
			if confirm.Wait() != allowed {
				t.Errorf("the key %s should be allowed: %v", key, allowed)
			}
		}
		ann.expect("GET", "overview", "", 401, "Not management user")
	})

	t.Run("a bad token opens nothing", func(t *testing.T) {
		late := caller{t, node, "", idp.Sign(claims{"scope": scoped("tag:administrator " + everything), "exp": time.Now().Unix() - 1})}
		_, err := late.dial("/")
		wantError(t, err, "403")
		late.expect("GET", "overview", "", 401)
		wantTexts(t, run(t, node, late.password, "login-check"), "the token expired at", "exit 6")
	})

	t.Run("a stored user's name gives nothing of that user", func(t *testing.T) {
		stored := node.Dial()
		namesake := holder(t, "guest", "tag:policymaker configure:%2F/mine read:%2F/mine write:%2F/mine")
		wantError(t, namesake.declare("secret"), "ACCESS_REFUSED")
		const publish = `{"routing_key":"secret","payload":"x","payload_encoding":"string","properties":{}}`
		const shovel = `{"value":{"src-uri":"amqp://","src-queue":"secret","dest-uri":"amqp://","dest-queue":"mine"}}`
		namesake.expect("GET", "whoami", "", 200, `"source":"oauth"`, "!administrator")
		namesake.expect("GET", "users", "", 401)
		namesake.expect("GET", "vhosts", "", 200, `"/"`, "!other")
		namesake.expect("GET", "queues/other", "", 401)
		namesake.expect("PUT", "queues/%2F/mine", "", 201)
		namesake.expect("GET", "queues/%2F/mine/messages", "", 200)
		namesake.expect("GET", "queues/%2F/secret/messages", "", 401, "read access")
		namesake.expect("DELETE", "queues/%2F/secret", "", 401, "configure access")
		namesake.expect("POST", "exchanges/%2F/amq.default/publish", publish, 401, "write access")
		namesake.expect("PUT", "parameters/shovel/%2F/s", shovel, 401, "outlasts")
		namesake.expect("GET", "user-limits/guest", "", 401)
		namesake.expect("GET", "connections", "", 200, "!"+stored.LocalAddr().String())

		own, _ := namesake.open()
		closed := own.NotifyClose(make(chan *amqp.Error, 1))
		namesake.expect("GET", "connections", "", 200, own.LocalAddr().String())
		namesake.expect("DELETE", "connections/username/guest", "", 204)
		_ = testcluster.Receive(t, "the close of its own connection", closed)
		_, err := stored.Channel()
		check(t, err)

		holder(t, "guest", "tag:administrator").expect("PUT", "vhosts/third", "", 201)
		guest(t, node).expect("GET", "permissions/third/guest", "", 404)
	})

	t.Run("a renewal", func(t *testing.T) {
		for reason, token := range map[string]string{
			"is for user 'bob'": holder(t, "bob", everything).password,
			"expired":           idp.Sign(claims{"scope": scoped(everything), "exp": 1}),
			"access to vhost":   holder(t, "ann", "read:other/*").password,
			"not a signed JWT":  "guest",
		} {
			conn, _ := holder(t, "ann", everything).open()
			closed := conn.NotifyClose(make(chan *amqp.Error, 1))
			if conn.UpdateSecret(token, "renewal") == nil {
				t.Fatalf("%s: the token was taken", reason)
			}
			wantTexts(t, testcluster.Receive(t, "the close", closed).Error(), "530", reason)
		}

		conn, channel := holder(t, "ann", everything).open()
		deliveries, err := channel.Consume("secret", "", false, false, false, false, nil)
		check(t, err)
		check(t, conn.UpdateSecret(holder(t, "ann", "read:*/mine").password, "fewer scopes"))
		testcluster.Receive(t, "the end of a consumer that is no longer allowed", deliveries)
	})

	t.Run("the command line", func(t *testing.T) {
		token := holder(t, "ann", "tag:monitoring "+everything).password
		file := writeFile(t, token+"\r\n")
		wantTexts(t, run(t, node, "", "list", "queues", "--token-file", file), "secret", "exit 0")
		wantTexts(t, run(t, node, "", "publish", "", "secret", "hello", "--token-file", file), "exit 0")
		wantTexts(t, run(t, node, token, "login-check"), "ann", "monitoring", "read:*/*", "other", "exit 0", "!"+token)
		wantTexts(t, run(t, node, token, "login-check", "--token-file", file), "Not administrator", "exit 4")
		wantUnwritten(t, node, token[strings.LastIndex(token, ".")+1:])
	})

	t.Run("while the provider is down", func(t *testing.T) {
		idp.Down.Store(true)
		check(t, holder(t, "ann", everything).declare("known-key"))
		check(t, guest(t, node).declare("stored-user"))
		idp.Rotate()
		unknown := holder(t, "ann", "tag:management")
		unknown.expect("GET", "whoami", "", 503, "oauth is not available", "!127.0.0.1")
		wantTexts(t, run(t, node, unknown.password, "login-check"), "503 Service Unavailable")
	})
}

func TestOnlyTheConsumerThatRenewsOutlastsItsToken(t *testing.T) {
	t.Parallel()
	idp := testprovider.Start(t)
	cluster := testcluster.Start(t, 3, idp.Flags()...)
	leader := cluster.Leader()
	node := cluster.Others(leader)[0]
	until := func(expiry time.Time) string {
		return idp.Sign(claims{"scope": scoped(everything), "exp": expiry.Unix()})
	}
	local := node.Channel()
	publish := func(queue string) {
		check(t, local.Publish("", queue, false, false, amqp.Publishing{Body: []byte("m")}))
	}
	consume := func(queue string) (*amqp.Connection, <-chan amqp.Delivery) {
		conn, channel := caller{t, node, "", until(time.Now().Add(time.Hour))}.open()
		_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
		check(t, err)
		deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
		check(t, err)
		publish(queue)
		testcluster.Receive(t, "a first message", deliveries) // it stays unacknowledged
		return conn, deliveries
	}
	renewing, deliveries := consume("renewing")
	lapsing, _ := consume("lapsing")
	closed := lapsing.NotifyClose(make(chan *amqp.Error, 1))

	// The short tokens come last, so that a slow start uses up none of their time.
	expiry := time.Now().Add(10 * time.Second).Truncate(time.Second)
	check(t, renewing.UpdateSecret(until(expiry), "a short token"))
	check(t, lapsing.UpdateSecret(until(expiry), "a short token"))
	leader.Kill()
	check(t, renewing.UpdateSecret(until(expiry.Add(time.Hour)), "while there is no leader"))

	wantTexts(t, fmt.Sprint(testcluster.Receive(t, "the close at expiry", closed)), "403", "expired")
	late := time.Since(expiry)
	t.Logf("closed %v after the expiry", late)
	if late < -time.Second || late > 5*time.Second {
		t.Errorf("closed %v after the expiry", late)
	}
	returned, err := local.Consume("lapsing", "", true, false, false, false, nil)
	check(t, err)
	if !testcluster.Receive(t, "the message that was held", returned).Redelivered {
		t.Error("the message is not marked as redelivered")
	}

	publish("renewing")
	second := testcluster.Receive(t, "a message after the old expiry", deliveries)
	if second.DeliveryTag != 2 || second.Redelivered {
		t.Errorf("the renewed consumer was interrupted: %+v", second)
	}
}
