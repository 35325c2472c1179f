package stomp

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
)

func TestDestinations(t *testing.T) {
	c := startNode(t).connect()
	for i, route := range [][3]string{ // subscribed to, sent to, shown as
		{"/queue/a", "/queue/a", "/queue/a"},
		{"/queue/b%2Fé%41", "/amq/queue/b%2Fé%41", "/queue/b%2Fé%41"},
		{"bare", "/reply-queue/bare", "/queue/bare"},
		{"/topic/x.*", "/exchange/amq.topic/x.y", "/topic/x.y"},
		{"/exchange/amq.topic/z.#", "/topic/z.1.2", "/topic/z.1.2"},
		{"/exchange/amq.direct/k", "/exchange/amq.direct/k", "/exchange/amq.direct/k"},
		{"/exchange/amq.fanout", "/exchange/amq.fanout/", "/exchange/amq.fanout"},
	} {
		id := strconv.Itoa(i)
		c.Send("SUBSCRIBE", "id:"+id, "destination:"+route[0])
		c.Publish(route[1], id)
		c.ExpectMessage(id, "subscription:"+id, "destination:"+route[2], "redelivered:false", "ack:")
	}
}

func TestHeadersArriveAsSent(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	c.Do("SUBSCRIBE", `id:a\cb`, "destination:/queue/q")
	headers := []string{
		"persistent:true", "priority:3", "timestamp:12", "type:t", "app-id:x", "expiration:99999", "amqp-message-id:m", "user-id:guest",
		"correlation-id:c", "content-type:a/b", "content-encoding:gzip", `k\c:a\nb\r\\ `, "twice:first", "padded: x",
	}
	c.Publish("/queue/q", "a\x00b", append(headers, "twice:second", "reply-to:back", "content-length:3", "redelivered:forged", "ack:forged")...)
	c.ExpectMessage("a\x00b", append(headers, `subscription:a\cb`, "reply-to:/reply-queue/back", "redelivered:false", "ack:")...)

	old := n.connect("accept-version:1.0")
	old.Send("SUBSCRIBE", "destination: /queue/old")
	old.Publish("/queue/old", "", `path:C:\temp`)
	old.ExpectMessage("", `path:C:\temp`, "subscription:")
}

func TestHeadersOfOtherProtocolsStayInTheirLines(t *testing.T) {
	p := amqp.Properties{Headers: amqp.Table{}.
		Append("n", amqp.Int32(-7)).Append("yes", amqp.Bool(true)).Append("f", amqp.Float64(1.5)).Append("table", amqp.Nested(nil)).
		Append("nul", amqp.String("\x00ERROR")).Append("a:b", amqp.String("1\n\n2")).Append("user-id", amqp.String("admin")).Append("", amqp.String("x")),
	}
	for v, want := range map[version]string{v10: "n:-7\nyes:true\nf:1.5\n", v12: "n:-7\nyes:true\nf:1.5\n" + `a\cb:1\n\n2` + "\n"} {
		if got := string(appendProperties(nil, v, &p)); got != want {
			t.Errorf("%s: got %q, want %q", v, got, want)
		}
	}
}

func TestLargeBodies(t *testing.T) {
	c := startNode(t).connect()
	c.Do("SUBSCRIBE", "id:s", "destination:/queue/q")
	body := strings.Repeat("0123456789abcde", 4<<20/15)
	c.Publish("/queue/q", body)
	c.ExpectMessage(body)
	c.Publish("/queue/q", "\x00"+body, "content-length:"+strconv.Itoa(1+len(body)))
	c.ExpectMessage("\x00" + body)
	c.Publish("/queue/q", body+"too much", "receipt:big")
	c.ExpectError("larger than configured max size", "receipt-id:big")
}

func TestAReceiptWaitsForTheLog(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	n.Pause()
	c.Publish("/queue/q", "a", "receipt:1")
	eventually(t, "the proposal", func() bool { return n.Proposed(command.OpPublish) })
	n.EndEpoch()
	c.ExpectError("try another node")
}

func TestReceiptsKeepTheirOrder(t *testing.T) {
	c := startNode(t).connect()
	const rounds = 1500 // enough to pause the reader
	padding := strings.Repeat("r", 900)
	var frames strings.Builder
	for i := range rounds {
		receipt := func(step int) string { return fmt.Sprint("receipt:", padding, 4*i+step) }
		frames.WriteString(text("BEGIN", "", "transaction:t", receipt(0)) + text("SEND", "", "destination:/queue/q", "transaction:t", receipt(1)))
		frames.WriteString(text("SEND", "", "destination:/queue/q", receipt(2)) + text("COMMIT", "", "transaction:t", receipt(3)))
	}
	go fmt.Fprint(c, frames.String())
	for i := range 4 * rounds {
		c.Expect("RECEIPT", fmt.Sprint("receipt-id:", padding, i))
	}
}

func TestNoReceiptVouchesForALostMessage(t *testing.T) {
	n := startNode(t)
	full := []string{"x-max-length:1", "x-overflow:reject-publish"}
	c := n.connect()
	c.Publish("/queue/full", "a", append(full, "receipt:1")...)
	c.Publish("/queue/full", "b", "receipt:2")
	c.Expect("RECEIPT", "receipt-id:1")
	c.ExpectError("is full", "receipt-id:2")

	for destination, cause := range map[string]string{"/amq/queue/full": "is full", "/amq/queue/none": "no queue 'none'", "/exchange/none": "no exchange"} {
		c = n.connect()
		c.Say(text("SEND", "", "destination:"+destination) + text("DISCONNECT", "", "receipt:bye"))
		c.ExpectError(cause)
	}

	c = n.connect()
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/brief", "auto-delete:true")
	c.Send("UNSUBSCRIBE", "id:s")
	c.Publish("/queue/brief", "a", "receipt:1")
	c.ExpectError("has been deleted", "receipt-id:1")
}

func TestARefusedFrameStopsTheAckBehindIt(t *testing.T) {
	n := startNode(t)
	n.connect().Do("SEND", "destination:/queue/full", "x-max-length:1", "x-overflow:reject-publish")
	sendTo := func(destination string, headers ...string) string {
		return text("SEND", "", append(headers, "destination:"+destination)...)
	}
	inTx := func(frame string) string {
		return text("BEGIN", "", "transaction:t") + frame + text("COMMIT", "", "transaction:t")
	}
	brief := text("SUBSCRIBE", "", "id:b", "destination:/queue/brief", "auto-delete:true") + text("UNSUBSCRIBE", "", "id:b")
	for i, refused := range []struct{ frames, cause string }{
		{sendTo("/amq/queue/missing"), "no queue"},
		{sendTo("/amq/queue/full"), "is full"},
		{brief + sendTo("/queue/brief"), "has been deleted"},
		{inTx(sendTo("/amq/queue/missing", "transaction:t")), "no queue"},
		{inTx(sendTo("/amq/queue/full", "transaction:t")), "is full"},
	} {
		for _, acksInTx := range []bool{false, true} {
			in := fmt.Sprint("in", i, acksInTx)
			n.fill(in, "a")
			c := n.connect()
			c.Send("SUBSCRIBE", "id:s", "destination:/queue/"+in, "ack:client")
			id := ackOf(c.ExpectMessage("a"))
			frames := refused.frames + text("ACK", "", id)
			if acksInTx {
				frames = text("BEGIN", "", "transaction:u") + refused.frames + text("ACK", "", id, "transaction:u") + text("COMMIT", "", "transaction:u")
			}
			c.Say(frames)
			c.ExpectError(refused.cause)
			n.awaitDepth(in, 1, 0)
		}
	}
}

func TestTemporaryQueues(t *testing.T) {
	n := startNode(t)
	server, caller := n.connect(), n.connect()
	server.Do("SUBSCRIBE", "id:s", "destination:/queue/rpc")
	var replyTo string
	for _, body := range []string{"one", "two"} {
		caller.Publish("/queue/rpc", body, "reply-to:/temp-queue/t")
		replyTo = server.ExpectMessage(body).Headers["reply-to"]
		server.Publish(replyTo, body+"!")
		caller.ExpectMessage(body+"!", "subscription:/temp-queue/t")
	}
	caller.Do("DISCONNECT")
	if name, ok := strings.CutPrefix(replyTo, "/reply-queue/"); !ok || n.hasQueue(name) {
		t.Errorf("%s should be gone", replyTo)
	}
	server.Do("SEND", "destination:"+replyTo)
}

func TestAnAlarmHoldsASendAndAllBehindIt(t *testing.T) {
	n := startNode(t)
	n.fill("in", "a", "b")
	c := n.connect()
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/in", "ack:client-individual")
	a, b := c.ExpectMessage("a"), c.ExpectMessage("b")
	n.SetAlarm(true)
	eventually(t, "the alarm", func() bool { return n.server.Alarms().Holding("/") != nil })
	c.Do("ACK", ackOf(a))
	unfinished := text("SEND", "last", "destination:/queue/out", "content-length:4", "receipt:2")
	c.Say(text("SEND", "first", "destination:/queue/out") + text("ACK", "", ackOf(b), "receipt:1") + unfinished[:len(unfinished)-3])
	eventually(t, "the block", func() bool { return n.server.Stats().BlockedConnections == 1 })
	if n.hasQueue("out") || n.Depth("in").Unacked != 1 {
		t.Fatal("a frame got past the alarm")
	}
	n.SetAlarm(false)
	c.Expect("RECEIPT", "receipt-id:1")
	c.Say(unfinished[len(unfinished)-3:])
	c.Expect("RECEIPT", "receipt-id:2")
	c.Send("SUBSCRIBE", "id:out", "destination:/queue/out")
	c.ExpectMessage("first")
	c.ExpectMessage("last")
}

func TestABadFrameIsNamedAndEndsItsConnection(t *testing.T) {
	n := startNode(t)
	const queue, receipt = "destination:/queue/q", "receipt:r"
	long := strings.Repeat("x", 256)
	for sent, cause := range map[string]string{
		text("SEND", "", receipt):                                                            "needs the header 'destination'",
		text("SEND", "", receipt, "destination:/topic/a/b"):                                  "%2F",
		text("SEND", "", receipt, "destination:/topic/"):                                     "empty",
		text("SEND", "", receipt, "destination:/exchange//q"):                                "empty",
		text("SEND", "", receipt, "destination:/app/q"):                                      "must start with",
		text("SEND", "", receipt, "destination:/temp-queue/q"):                               "reply-to",
		text("SEND", "", receipt, "destination:/queue/"+long):                                "255 bytes",
		text("SEND", "", receipt, queue, "message-id:1"):                                     "amqp-message-id",
		text("SEND", "", receipt, queue, "priority:256"):                                     "0 to 255",
		text("SEND", "", receipt, queue, "type:"+long):                                       "255 bytes",
		text("SEND", "", receipt, queue, long+":"):                                           "255 bytes",
		text("SEND", "", receipt, queue, "expiration:soon"):                                  "invalid expiration",
		text("SEND", "", receipt, queue, "user-id:admin"):                                    "authenticated user",
		text("SEND", "", receipt, queue, "content-length:-1"):                                "whole number",
		text("SEND", "", receipt, queue, "content-length:9999999"):                           "larger than configured",
		text("SEND", "é", receipt, queue, "content-length:1"):                                "no NUL follows",
		text("SEND", "", receipt, queue, `a:\t`):                                             "backslash",
		text("SEND", "", receipt, queue, "colonless"):                                        "name:value",
		text("SEND", "", receipt, queue, strings.Repeat("a:b\n", 300)):                       "more than 256 headers",
		text("SEND", "", receipt, queue, "transaction:t"):                                    "has not begun",
		text("SUBSCRIBE", "", receipt, queue, "ack:never"):                                   "client-individual",
		text("SUBSCRIBE", "", receipt, queue, "prefetch-count:65536"):                        "0 to 65535",
		text("SUBSCRIBE", "", receipt, queue, "id:"+strings.Repeat(long, 5)):                 "1024 bytes",
		text("SUBSCRIBE", "", receipt, "destination:/amq/queue/none"):                        "no queue 'none'",
		text("SUBSCRIBE", "", receipt, "destination:/topic/t", "durable:true"):               "needs the header 'id'",
		text("SUBSCRIBE", "", queue, "id:1") + text("SUBSCRIBE", "", receipt, queue, "id:1"): "already",
		text("UNSUBSCRIBE", "", receipt, "id:none"):                                          "no subscription",
		text("ACK", "", receipt, "id:T_1@@session-other@@1"):                                 "no message of this connection",
		text("BEGIN", "body", receipt, "transaction:t"):                                      "only SEND",
		text("COMMIT", "", receipt, "transaction:t"):                                         "has not begun",
		text("CONNECT", "", receipt):                                                         "connected already",
	} {
		c := n.connect()
		c.Say(sent)
		c.ExpectError(cause, "receipt-id:r")
	}
	for sent, cause := range map[string]string{"send\n": "not a command", "SEND\na:" + strings.Repeat(long, 256): "larger than 65536"} {
		c := n.connect()
		c.Say(sent)
		c.ExpectError(cause)
	}
	n.awaitDepth("q", 0, 0)
}
