package stomp

import (
	"slices"
	"strconv"
	"testing"
)

func TestTransactionsAreApart(t *testing.T) {
	n := startNode(t)
	n.fill("in", "a")
	c := n.connect()
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/in", "ack:client")
	ack := ackOf(c.ExpectMessage("a"))
	for _, tx := range []string{"transaction:aborted", "transaction:committed", "transaction:forgotten"} {
		c.Send("BEGIN", tx)
		c.Publish("/queue/out", tx, tx)
	}
	c.Send("ACK", ack, "transaction:aborted")
	c.Send("ABORT", "transaction:aborted")
	c.Do("ACK", ack, "transaction:committed")
	c.Do("UNSUBSCRIBE", "id:s")
	n.awaitDepth("in", 0, 1)
	n.awaitDepth("out", 0, 0)
	c.Do("COMMIT", "transaction:committed")
	c.Do("DISCONNECT")
	n.awaitDepth("in", 0, 0)
	n.awaitDepth("out", 1, 0)
	c = n.connect()
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/out")
	c.ExpectMessage("transaction:committed", "transaction:")
}

func TestARefusedTransactionChangesNothing(t *testing.T) {
	n := startNode(t)
	n.fill("in", "a")
	n.connect().Do("SEND", "destination:/queue/full", "x-max-length:1", "x-overflow:reject-publish")
	const tx = "transaction:t"
	for cause, bad := range map[string]string{
		"is full":     text("SEND", "", tx, "destination:/amq/queue/full"),
		"no queue":    text("SEND", "", tx, "destination:/amq/queue/none"),
		"no exchange": text("SEND", "", "destination:/exchange/none"),
	} {
		c := n.connect()
		c.Send("SUBSCRIBE", "id:s", "destination:/queue/in", "ack:client")
		c.Say(text("BEGIN", "", tx) + text("ACK", "", tx, ackOf(c.ExpectMessage("a"))) + text("SEND", "", tx, "destination:/queue/out") +
			bad + text("COMMIT", "", tx, "receipt:commit") + text("DISCONNECT", "", "receipt:bye"))
		c.ExpectError(cause, "receipt-id:commit")
		n.awaitDepth("in", 1, 0)
		n.awaitDepth("out", 0, 0)
	}
}

func TestTheLimitsOfTransactions(t *testing.T) {
	n := startNode(t)
	c := n.connect()
	for i := range maxTransactions + 1 {
		c.Send("BEGIN", "transaction:"+strconv.Itoa(i))
	}
	c.ExpectError("maximum (128)")

	n.fill("q", slices.Repeat([]string{"m"}, 2*maxRuns)...)
	c = n.connect()
	c.Send("BEGIN", "transaction:t")
	c.Send("SUBSCRIBE", "id:s", "destination:/queue/q", "ack:client-individual")
	for range maxRuns {
		c.ExpectMessage("m")
		c.Send("ACK", ackOf(c.ExpectMessage("m")), "transaction:t")
	}
	c.Do("COMMIT", "transaction:t")
	n.awaitDepth("q", 0, maxRuns)
}
