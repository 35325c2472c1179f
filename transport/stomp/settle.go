package stomp

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/warren-broker/warren/internal/command"
)

// idSeparator joins the consumer's tag, the session and the delivery's tag into a message's id.
const idSeparator = "@@"

var (
	acking   = command.Settle{Op: command.OpAck}
	giveBack = command.Settle{Op: command.OpNack, Flags: command.Requeue}
	dropping = command.Settle{Op: command.OpNack}
)

func (c *codec) appendMessageID(dst []byte, consumer string, tag uint64) []byte {
	dst = append(append(dst, consumer...), idSeparator...)
	dst = append(append(dst, c.sessionID...), idSeparator...)
	return strconv.AppendUint(dst, tag, 10)
}

// deliveryOf takes the header of either version.
func (c *codec) deliveryOf(f *frame) (consumer string, tag command.DeliveryTag, err error) {
	id := cmp.Or(f.get("id"), f.get("message-id"))
	if id == "" {
		return "", 0, invalid("%s needs the header 'id', or before STOMP 1.2 'message-id'", f.command)
	}
	consumer, number, _ := strings.Cut(id, idSeparator+c.sessionID+idSeparator)
	n, err := strconv.ParseUint(number, 10, 64)
	if err != nil {
		return "", 0, invalid("%s names %.200q, which is no message of this connection", f.command, id)
	}
	return consumer, command.DeliveryTag(n), nil
}

func settlementOf(f *frame) (command.Settle, error) {
	if f.command == "ACK" {
		return acking, nil
	}
	requeue, err := f.flag("requeue", true)
	if requeue {
		return giveBack, err
	}
	return dropping, err
}

// settle handles ACK and NACK.
func (c *codec) settle(f *frame) error {
	consumer, tag, err := c.deliveryOf(f)
	if err != nil {
		return err
	}
	kind, err := settlementOf(f)
	if err != nil {
		return err
	}
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	s := c.subscriptions[consumer]
	switch {
	case s != nil && s.unacked == nil:
		return invalid("%s names a message of a subscription with ack:auto", f.command)
	case s != nil && !s.unacked.startedAfter(tag):
	case tx == nil && !c.receipt.wanted:
		return nil // a handler has outlasted its subscription, and its message will come again
	default:
		return invalid("%s names a message that returned to its queue when its subscription ended", f.command)
	}
	tags := s.unacked.take(tag, s.cumulative)
	if len(tags) == 0 {
		return invalid("%s names delivery %d, which is not waiting for one", f.command, tag)
	}
	if tx != nil {
		tx.settlements = append(tx.settlements, settlement{s, kind, tags})
		return nil
	}
	return c.settleNow(kind, tags)
}

func (c *codec) settleNow(kind command.Settle, tags []command.DeliveryTag) error {
	for each := range ranges(kind, tags) {
		if err := c.main.Settle(each); err != nil {
			return err
		}
	}
	return nil
}
