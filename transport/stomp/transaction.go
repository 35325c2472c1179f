package stomp

import (
	"slices"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

const (
	// maxTransactions may be open on one connection.
	maxTransactions = 128

	// maxRuns of neighbouring deliveries fit the one command that commits them.
	maxRuns = 2000
)

// transaction has a channel of its own, on which the machine holds its messages.
// Its settlements wait here, and go with the commit.
type transaction struct {
	channel     *session.Channel
	settlements []settlement
}

type settlement struct {
	subscription *subscription
	kind         command.Settle
	tags         []command.DeliveryTag
}

// transactionOf returns nil for a frame that names none.
func (c *codec) transactionOf(f *frame) (*transaction, error) {
	id, given := f.lookUp("transaction")
	tx := c.transactions[id]
	switch {
	case !given:
		return nil, nil
	case tx == nil:
		return nil, invalid("%s names the transaction %.100q, which has not begun", f.command, id)
	}
	return tx, nil
}

func (c *codec) begin(f *frame) error {
	id, given, err := f.id("transaction")
	switch {
	case err != nil:
		return err
	case !given:
		return invalid("BEGIN needs the header 'transaction'")
	case c.transactions[id] != nil:
		return invalid("the transaction %q has begun already", id)
	case len(c.transactions) == maxTransactions:
		return invalid("the connection has the maximum (%d) of open transactions", maxTransactions)
	}
	if len(c.idle) == 0 {
		ch := c.conn.Session.OpenChannel(uint16(2+len(c.transactions)), nil)
		if err := ch.Request(command.SelectTx{}, true); err != nil {
			return err
		}
		c.idle = append(c.idle, ch)
	}
	last := len(c.idle) - 1
	c.transactions[id] = &transaction{channel: c.idle[last]}
	c.idle = c.idle[:last]
	return nil
}

// endTransaction handles COMMIT and ABORT.
func (c *codec) endTransaction(f *frame) error {
	id, err := f.require("transaction")
	if err != nil {
		return err
	}
	tx, err := c.transactionOf(f)
	if err != nil {
		return err
	}
	delete(c.transactions, id)
	c.idle = append(c.idle, tx.channel)
	c.receipt.channel = tx.channel
	if f.command == "ABORT" {
		return c.abort(tx)
	}
	return c.commit(tx)
}

func (c *codec) commit(tx *transaction) error {
	// The empty one refuses the commit if a frame before it has failed on the main channel.
	runs := []command.Settle{{}}
	for _, kind := range []command.Settle{acking, giveBack, dropping} {
		var tags []command.DeliveryTag
		for _, s := range tx.settlements {
			if s.kind == kind {
				tags = append(tags, s.tags...)
			}
		}
		slices.Sort(tags)
		runs = slices.AppendSeq(runs, ranges(kind, tags))
	}
	if len(runs)-1 > maxRuns {
		return invalid("nothing was committed: the transaction settles more than %d separate runs of deliveries", maxRuns)
	}
	var commit command.CommitAcross
	for _, run := range runs {
		commit.Disposals = append(commit.Disposals, command.ChannelDisposal{Channel: c.main.ID(), Dispose: command.Dispose{Settle: run}})
	}
	return tx.channel.Request(commit, true)
}

// abort leaves the deliveries with the client, unless their subscription has ended.
func (c *codec) abort(tx *transaction) error {
	for _, held := range tx.settlements {
		s := held.subscription
		if c.subscriptions[s.tag] != s {
			if err := c.settleNow(giveBack, held.tags); err != nil {
				return err
			}
			continue
		}
		for _, tag := range held.tags {
			s.unacked.add(tag)
		}
	}
	return tx.channel.Request(command.Rollback{}, true)
}
