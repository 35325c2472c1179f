package stomp

import (
	"context"
	"sync/atomic"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

// pauseReceiptBytes of receipts that are not yet written pause the reader.
const pauseReceiptBytes = 1 << 20

// receipt is due once its frame has been applied. For a plain SEND the confirm
// shows that, and for any other frame the answer to a command sent behind it.
type receipt struct {
	wanted  bool
	id      string
	channel *session.Channel // that its frame goes through
	publish uint64           // the number of its confirm, or 0
}

func (r *receipt) bytes() int64 { return int64(64 + len(r.id)) }

// receipts wait in the order of their frames.
type receipts struct {
	fifo[receipt]
	bytes atomic.Int64
}

// noteReceipt starts the receipt of the frame whose head has been read.
func (c *codec) noteReceipt() (err error) {
	c.receipt = receipt{channel: c.main}
	c.receipt.id, c.receipt.wanted, err = c.parser.frame.id("receipt")
	return err
}

// promiseReceipt hands the present frame's receipt to the writer. It comes after
// the frame's commands, but before a publish that will be confirmed.
func (c *codec) promiseReceipt() error {
	r := c.receipt
	c.receipt = receipt{}
	if !r.wanted {
		return nil
	}
	c.receipts.bytes.Add(r.bytes())
	c.receipts.push(r)
	if r.publish > 0 {
		return nil
	}
	return r.channel.Request(command.Flow{Active: true}, false) // it changes nothing
}

func (c *codec) awaitRoomForReceipts() error {
	if c.receipts.bytes.Load() < pauseReceiptBytes {
		return nil
	}
	s := c.conn.Session
	if err := s.Flush(); err != nil {
		return err
	}
	s.Await(context.Background(), func(state session.State) bool {
		return state.Stopped || state.Broken || c.receipts.bytes.Load() < pauseReceiptBytes
	})
	if s.State().Broken {
		return errUnread
	}
	return s.Err()
}

// appendDueReceipts keeps the order of the frames, although the events of two channels may pass each other.
func (c *codec) appendDueReceipts(dst []byte) []byte {
	for c.writer.failure.cause == nil {
		r, found := c.receipts.first()
		switch {
		case found && r.publish == 0 && c.writer.answers[r.channel] > 0:
			c.writer.answers[r.channel]--
		case found && r.publish > 0 && r.publish <= c.writer.confirmed:
		default:
			return dst
		}
		c.receipts.pop()
		if c.receipts.bytes.Add(-r.bytes())+r.bytes() >= pauseReceiptBytes {
			c.conn.Session.Wake()
		}
		dst = c.appendReceipt(dst, r.id)
	}
	return dst
}

func (c *codec) appendReceipt(dst []byte, id string) []byte {
	dst = appendHeader(append(dst, "RECEIPT\n"...), c.version, "receipt-id", id)
	return append(dst, "\n\x00"...)
}
