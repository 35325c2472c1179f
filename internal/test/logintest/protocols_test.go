package logintest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/mqtt"
	"github.com/warren-broker/warren/internal/mqtt/mqttclient"
	"github.com/warren-broker/warren/internal/test/stomptest"
	"github.com/warren-broker/warren/internal/test/testcluster"
	"github.com/warren-broker/warren/internal/test/testprovider"
)

// everyProtocol is a node that takes tokens on all its listeners.
type everyProtocol struct {
	*testcluster.Node
	idp         *testprovider.Provider
	mqtt, stomp string
}

func TestTokensInEveryProtocol(t *testing.T) {
	t.Parallel()
	n := everyProtocol{idp: testprovider.Start(t), mqtt: testcluster.FreeAddrs(t).AMQP, stomp: testcluster.FreeAddrs(t).AMQP}
	n.Node = testcluster.Start(t, 1, append(n.idp.Flags(), "--mqtt-addr", n.mqtt, "--stomp-addr", n.stomp)...).Nodes[0]
	admin := guest(t, n.Node)
	admin.expect("PUT", "queues/%2F/mine", "", 201)
	admin.expect("PUT", "queues/%2F/secret", "", 201)
	admin.expect("PUT", "users/bob", `{"password":"eye.of.newt","tags":"management"}`, 201)
	admin.expect("PUT", "permissions/%2F/bob", `{"configure":".*","write":".*","read":".*"}`, 201)
	admin.expect("PUT", "topic-permissions/%2F/bob", `{"exchange":"amq.topic","write":"^us","read":"^us"}`, 201)

	t.Run("AMQP 1.0", n.testAMQP10)
	t.Run("MQTT", n.testMQTT)
	t.Run("STOMP", n.testSTOMP)
	t.Run("an expiry closes each", n.testExpiry)
	t.Run("a namesake's MQTT session", n.testSessionOfANamesake)
	t.Run("a namesake's user_id", n.testUserID)
	t.Run("the audit trail", n.testAudit)
	t.Run("a token as the user name", n.testTokenAsName)
}

func (n everyProtocol) token(name, scopes string) string {
	return n.idp.Sign(claims{"sub": name, "scope": scoped(scopes)})
}

func (n everyProtocol) until(expiry time.Time) string {
	return n.idp.Sign(claims{"scope": scoped(everything), "exp": expiry.Unix()})
}

func (n everyProtocol) dialAMQP10(t *testing.T, token string) (*amqp10.Conn, error) {
	conn, err := amqp10.Dial(t.Context(), "amqp://"+n.Addrs.AMQP, &amqp10.ConnOptions{SASLType: amqp10.SASLTypePlain("", token)})
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
	}
	return conn, err
}

func (n everyProtocol) dialMQTT(t *testing.T, user, password, clientID string) (*mqttclient.Conn, error) {
	connect := mqtt.Connect{Version: mqtt.V5, ClientID: clientID, Properties: mqtt.Properties(nil).AppendNumber(mqtt.SessionExpiry, 600)}
	conn, err := mqttclient.Dial(t.Context(), mqttclient.Target{Address: n.mqtt, User: user, Password: password}, connect)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close() })
		check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	}
	return conn, err
}

func subscribes(t *testing.T, conn *mqttclient.Conn, filter string) bool {
	t.Helper()
	request := mqtt.Subscribe{Type: mqtt.SUBSCRIBE, PacketID: 1, Subscriptions: []mqtt.Subscription{{Filter: filter}}}
	check(t, conn.Send(request.Append(nil, conn.Version)))
	var answer mqttclient.Packet
	check(t, conn.Expect(mqtt.SUBACK, &answer))
	return answer.Suback.Reasons[0] == mqtt.Success
}

func (n everyProtocol) testAMQP10(t *testing.T) {
	_, err := n.dialAMQP10(t, n.until(time.Unix(1, 0)))
	wantError(t, err, "auth failed")
	conn, err := n.dialAMQP10(t, n.token("guest", "read:*/mine"))
	check(t, err)
	session, err := conn.NewSession(t.Context(), nil)
	check(t, err)
	_, err = session.NewReceiver(t.Context(), "/queues/mine", nil)
	check(t, err)
	_, err = session.NewReceiver(t.Context(), "/queues/secret", nil)
	wantError(t, err, "unauthorized-access")
}

const europe = "tag:management configure:*/mqtt-* write:*/mqtt-* read:*/mqtt-* read:*/amq.topic/eu.*"

func (n everyProtocol) testMQTT(t *testing.T) {
	_, err := n.dialMQTT(t, "", n.until(time.Unix(1, 0)), "late")
	wantError(t, err, "0x86")
	conn, err := n.dialMQTT(t, "guest", n.token("guest", europe), "device")
	check(t, err)
	for filter, allowed := range map[string]bool{"eu/paris": true, "us/boston": false, "#": false} {
		if subscribes(t, conn, filter) != allowed {
			t.Errorf("the filter %s should be allowed: %v", filter, allowed)
		}
	}
}

func (n everyProtocol) testSTOMP(t *testing.T) {
	late := stomptest.Dial(t, n.stomp)
	late.Send("CONNECT", "accept-version:1.2", "passcode:"+n.until(time.Unix(1, 0)))
	late.Expect("ERROR")
	client := stomptest.Dial(t, n.stomp).Connect("passcode:" + n.token("guest", "read:*/mine"))
	client.Do("SUBSCRIBE", "id:1", "destination:/amq/queue/mine")
	client.Send("SUBSCRIBE", "id:2", "destination:/amq/queue/secret")
	client.ExpectError("refused")
}

func (n everyProtocol) testExpiry(t *testing.T) {
	token := n.until(time.Now().Add(5 * time.Second))
	overAMQP10, err := n.dialAMQP10(t, token)
	check(t, err)
	overMQTT, err := n.dialMQTT(t, "", token, "brief")
	check(t, err)
	overSTOMP := stomptest.Dial(t, n.stomp).Connect("passcode:" + token)

	overSTOMP.ExpectError("expired")
	wantError(t, overMQTT.Expect(mqtt.PUBLISH, new(mqttclient.Packet)), "expired")
	testcluster.Receive(t, "the close of AMQP 1.0", overAMQP10.Done())
	wantError(t, overAMQP10.Err(), "expired")
	wantUnwritten(t, n.Node, signatureOf(token))
}

func signatureOf(token string) string { return token[strings.LastIndex(token, ".")+1:] }

func (n everyProtocol) testSessionOfANamesake(t *testing.T) {
	outside, stored := caller{t, n.Node, "", n.token("bob", europe)}, caller{t, n.Node, "bob", "eye.of.newt"}
	for _, c := range []struct {
		owner, other     caller
		clientID, filter string
	}{{outside, stored, "of-outside", "eu/paris"}, {stored, outside, "of-stored", "us/boston"}} {
		conn, err := n.dialMQTT(t, c.owner.user, c.owner.password, c.clientID)
		check(t, err)
		if !subscribes(t, conn, c.filter) {
			t.Fatalf("%s was refused", c.filter)
		}
		_, err = n.dialMQTT(t, c.other.user, c.other.password, c.clientID)
		wantError(t, err, "0x87")
		path := "mqtt/sessions/%2F/" + c.clientID
		c.other.expect("GET", "mqtt/sessions", "", 200, "!"+c.clientID)
		c.other.expect("GET", path, "", 401)
		c.other.expect("DELETE", path, "", 401)
		c.owner.expect("GET", "mqtt/sessions", "", 200, c.clientID)
		c.owner.expect("DELETE", path, "", 204)
	}
}

func (n everyProtocol) testUserID(t *testing.T) {
	for _, c := range []struct {
		name, scopes, userID string
		allowed              bool
	}{
		{"ann", everything, "ann", true},
		{"ann", everything, "eve", false},
		{"bob", everything, "bob", false},
		{"bob", "tag:impersonator " + everything, "bob", true},
	} {
		_, channel := caller{t, n.Node, "", n.token(c.name, c.scopes)}.open()
		check(t, channel.Confirm(false))
		confirm, err := channel.PublishWithDeferredConfirm("amq.fanout", "", false, false, amqp.Publishing{UserId: c.userID})
		check(t, err)
		if confirm.Wait() != c.allowed {
			t.Errorf("%+v does not hold", c)
		}
	}
}

func (n everyProtocol) testAudit(t *testing.T) {
	stored, outside := guest(t, n.Node), caller{t, n.Node, "", n.token("guest", "tag:management "+everything)}
	for queue, who := range map[string]caller{"of-stored": stored, "of-outside": outside} {
		check(t, who.declare(queue))
		_, channel := who.open()
		_, err := channel.QueuePurge(queue, false)
		check(t, err)
		who.expect("DELETE", "queues/%2F/"+queue, "", 204)
		isOutside := who == outside
		stored.expect("GET", "audit?object="+queue, "", 200, "queue.purge", "queue.delete",
			fmt.Sprintf(`"outside":%t`, isOutside), fmt.Sprintf(`!"outside":%t`, !isOutside))
	}
	wantTexts(t, run(t, n.Node, "", "audit", "of-outside"), "guest (outside)")
	outside.expect("GET", "audit", "", 401)
	outside.expect("POST", "cluster/restore", "", 401)
	caller{t, n.Node, "", n.token("guest", "tag:management read:*/mine")}.expect("GET", "trace/%2F", "", 401, "read access")
}

func (n everyProtocol) testTokenAsName(t *testing.T) {
	token := n.token("ann", everything)
	_, err := n.dialMQTT(t, token, "", "mistaken")
	wantError(t, err, "0x86")
	n.AwaitLog("belongs in the password")
	wantUnwritten(t, n.Node, signatureOf(token))
}
