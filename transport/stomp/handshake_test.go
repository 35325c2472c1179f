package stomp

import (
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/test/stomptest"
)

func TestConnectAgreesOnAVersionAndHeartbeats(t *testing.T) {
	n := startNode(t)
	for sent, want := range map[string][]string{
		"CONNECT\n\n\x00": {"version:1.0", "heart-beat:0,0"},
		"\r\n\nSTOMP\r\naccept-version:1.1, 1.2\r\nhost:/\r\n\r\n\x00":       {"version:1.2"},
		"CONNECT\nlogin: guest\npasscode: guest\n\n\n\x00":                   {"version:1.0"},
		text("CONNECT", "", "accept-version:1.0,1.1", "heart-beat:500,7000"): {"version:1.1", "heart-beat:7000,1000"},
	} {
		c := stomptest.Dial(t, n.address)
		c.Say(sent)
		c.Expect("CONNECTED", want...)
	}
}

func TestConnectIsRefusedWithItsCause(t *testing.T) {
	n := startNode(t)
	for sent, cause := range map[string]string{
		text("CONNECT", "", "accept-version:2.0"):                "the server has 1.0,1.1,1.2",
		text("CONNECT", "", "heart-beat:soon"):                   "two numbers",
		text("CONNECT", "", "host:nowhere"):                      "nowhere",
		text("CONNECT", "", "login:guest", `passcode:a\cb:`):     `wrong password "a\\cb:"`,
		text("STOMP", "", "login:guest", `passcode:a\cb`):        `wrong password "a:b"`,
		text("SEND", "", "destination:/queue/q"):                 "must be CONNECT",
		"CONNECT\nlogin:" + strings.Repeat("x", maxConnectBytes): "larger than 32768",
		// A web page can send this to any port, with frames in its body.
		"POST / HTTP/1.1\r\n\r\n\x00CONNECT\n\n\x00": "not a command",
	} {
		c := stomptest.Dial(t, n.address)
		c.Say(sent)
		c.ExpectError(cause, "message:Bad CONNECT", "version:1.0,1.1,1.2")
	}
}

func TestASilentClientGetsHeartbeatsAndThenLosesItsDeliveries(t *testing.T) {
	n := startNode(t)
	n.fill("q", "a")
	c := n.connect("heart-beat:1000,1000")
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/q", "ack:client")
	c.ExpectMessage("a")
	if next, err := c.Input.Peek(1); err != nil || next[0] != '\n' {
		t.Fatalf("want a heartbeat, got %q: %v", next, err)
	}
	c.ExpectEnd()
	n.awaitDepth("q", 1, 0)
}

// These are the frames of Spring's StompBrokerRelayMessageHandler: one shared
// connection for the application's messages, and one for each browser.
func TestSpringsBrokerRelay(t *testing.T) {
	n := startNode(t)
	system := n.connect("accept-version:1.1,1.2", "login:guest", "passcode:guest", "heart-beat:10000,10000")
	system.Do("SUBSCRIBE", "id:0", "destination:/topic/simp-user-registry")
	browser := n.connect("accept-version:1.2,1.1,1.0", "heart-beat:10000,10000", "login:guest", "passcode:guest", "host:/")
	browser.Do("SUBSCRIBE", "id:sub-0", "destination:/topic/price.stock.*")
	browser.Do("SUBSCRIBE", "id:sub-1", "destination:/exchange/amq.direct/errors-user4f2a", "simpOrigDestination:/user/exchange/amq.direct/errors")
	system.Say("\n")
	system.Publish("/topic/price.stock.ACME", `{"é":1}`, "content-type:application/json;charset=UTF-8", "content-length:8")
	browser.ExpectMessage(`{"é":1}`, "subscription:sub-0", "destination:/topic/price.stock.ACME", "content-type:application/json;charset=UTF-8")
	system.Publish("/exchange/amq.direct/errors-user4f2a", "no", "simpOrigDestination:/user/exchange/amq.direct/errors", "content-length:2")
	browser.ExpectMessage("no", "subscription:sub-1", "simpOrigDestination:/user/exchange/amq.direct/errors")
	browser.Send("UNSUBSCRIBE", "id:sub-0")
	browser.Do("DISCONNECT")
	browser.ExpectEnd()
}
