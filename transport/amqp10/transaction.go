package amqp10

import (
	"cmp"
	"strconv"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/session"
)

var (
	errUnknownTransaction = proto.Errorf(proto.UnknownTransaction, "this connection has no such transaction")
	errLinkEnded          = proto.Errorf(proto.IllegalState, "a link ended before one of the transaction's messages was taken")
)

var coordinator = func() proto.Value {
	b := proto.NewList(nil, proto.CoordinatorType)
	return b.Value(proto.Symbols("amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn")).Done()
}()

// transaction publishes on a transactional channel of its own. The outcomes of
// deliveries wait here, and go with its commit. All but publishes is the reader's own.
type transaction struct {
	id         string
	controller *link
	channel    *session.Channel
	number     uint16
	publishes  publishes

	doomed     *proto.Error // why it can only roll back
	deliveries []retired
	disposals  []command.ChannelDisposal
	lastOf     map[*link]int // in disposals
}

// retired is a delivery whose outcome a transaction has.
type retired struct {
	disposed
	outcome proto.Value
}

// transactionOf returns the id that a delivery's state names, if it names one.
func transactionOf(state proto.Value) string {
	kind, fields := state.Type()
	if kind != proto.TransactionalStateType {
		return ""
	}
	return cmp.Or(fields.At(0).Text(), "none") // an empty id is unknown, not absent
}

// doom keeps a transaction from committing without a part of its work.
func (c *codec) doom(id string, cause *proto.Error) {
	if t := c.transactions[id]; t != nil {
		t.doomed = cmp.Or(t.doomed, cause)
	}
}

// coordinate serves a message to the coordinator.
func (c *codec) coordinate(l *link, a arrival, body proto.Value) error {
	outcome, refusal := proto.Accepted, error(nil)
	switch kind, fields := body.Type(); kind {
	case proto.DeclareType:
		outcome, refusal = c.declare(l, fields)
	case proto.DischargeType:
		fail, _ := fields.At(1).Bool()
		refusal = c.discharge(c.transactions[fields.At(0).Text()], fail)
	default:
		refusal = proto.Errorf(proto.DecodeError, "the coordinator takes only declare and discharge")
	}
	if err := c.conn.Session.Err(); err != nil {
		return err // a commit may or may not have applied
	}
	if refusal != nil {
		return c.reject(l, a, errorFor(refusal))
	}
	c.answer(l, a, outcome)
	return nil
}

func (c *codec) declare(controller *link, fields proto.Value) (outcome proto.Value, refusal error) {
	if !fields.At(0).IsNull() {
		return outcome, proto.Errorf(proto.NotImplemented, "distributed transactions are not supported")
	}
	if err := c.checkRoom(); err != nil {
		return outcome, err
	}
	c.lastTransaction++
	t := &transaction{id: strconv.FormatUint(c.lastTransaction, 10), controller: controller, number: c.numbers.take(), lastOf: map[*link]int{}}
	t.channel = c.conn.Session.OpenContainedChannel(t.number, t)
	c.transactions[t.id] = t
	declared := proto.NewList(nil, proto.DeclaredType)
	return declared.Binary([]byte(t.id)).Done(), t.channel.Request(command.SelectTx{}, true)
}

func (c *codec) discharge(t *transaction, fail bool) error {
	if t == nil {
		return errUnknownTransaction
	}
	cause := t.doomed
	if !fail && cause == nil {
		_, err := t.channel.Call(command.CommitAcross{Disposals: t.disposals})
		if err == nil {
			c.endTransaction(t)
			c.settleRetired(t)
			return nil
		}
		cause = errorFor(err)
	}
	c.rollBack(t)
	if fail {
		return nil
	}
	return proto.Errorf(proto.TransactionRollback, "%s", cause.Description)
}

func (c *codec) endTransaction(t *transaction) {
	delete(c.transactions, t.id)
	delete(c.held.transactions, t.id)
	t.channel.Close()
	c.numbers.giveBack(t.number)
}

// settleRetired follows a commit, for the deliveries that the client has not settled itself.
func (c *codec) settleRetired(t *transaction) {
	var frames []byte
	for _, r := range t.deliveries {
		if s := r.link.session; s.leaveTransaction(r.id, false) && !r.link.closed {
			d := proto.Disposition{Role: proto.Sender, First: r.id, Last: r.id, Settled: true, State: r.outcome}
			frames = d.AppendFrame(frames, s.channel)
		}
	}
	if len(frames) > 0 {
		c.conn.Session.Send(frames)
	}
}

// rollBack leaves the client the deliveries that it has not settled. The others return to their queues.
func (c *codec) rollBack(t *transaction) {
	c.endTransaction(t)
	failed := command.Dispose{Settle: command.Settle{Op: command.OpReject, Flags: command.Requeue}}
	for _, r := range t.deliveries {
		if !r.link.session.leaveTransaction(r.id, true) {
			_ = c.dispose(r.unsettled, failed) // the tag is one that the writer has written
		}
	}
}

func (c *codec) rollBackAllOf(controller *link) {
	for _, t := range c.transactions {
		if t.controller == controller {
			c.rollBack(t)
		}
	}
}

// leaveTransaction tells whether the client has yet to settle a delivery.
func (s *amqpSession) leaveTransaction(id uint32, keep bool) (isUnsettled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u, found := s.unsettled[id]
	if found && keep {
		u.transaction = nil
		s.unsettled[id] = u
	} else {
		delete(s.unsettled, id)
	}
	return found
}

func (c *codec) disposeInTransaction(s *amqpSession, d *proto.Disposition) error {
	t := c.transactions[transactionOf(d.State)]
	if t == nil {
		return c.disposeAfterTransaction(s, d)
	}
	_, fields := d.State.Type()
	state := fields.At(1).Clone()
	outcome, terminal := dispositionFor(state)
	if !terminal {
		return nil
	}
	if refusal := annotate(&outcome, state); refusal != nil {
		t.doomed = cmp.Or(t.doomed, refusal)
	}
	c.disposed = s.claim(c.disposed[:0], d, t)
	for _, each := range c.disposed {
		t.deliveries = append(t.deliveries, retired{each, state})
		t.addDisposal(each.unsettled, outcome)
	}
	return nil
}

// disposeAfterTransaction is harmless if it only settles what a commit has ended,
// as some clients do with the state that the delivery last had.
func (c *codec) disposeAfterTransaction(s *amqpSession, d *proto.Disposition) error {
	c.disposed = s.claim(c.disposed[:0], d, nil)
	if len(c.disposed) == 0 {
		return nil
	}
	return c.endSession(s, errUnknownTransaction)
}

// addDisposal extends the link's last one if it can, which keeps the commit small.
func (t *transaction) addDisposal(u unsettled, d command.Dispose) {
	if i, found := t.lastOf[u.link]; found {
		last := &t.disposals[i].Dispose
		plain := len(last.Headers)+len(d.Headers) == 0
		if plain && last.Settle.Last+1 == u.tag && last.Settle.Op == d.Settle.Op && last.Settle.Flags == d.Settle.Flags {
			last.Settle.Last = u.tag
			return
		}
	}
	d.Settle.First, d.Settle.Last = u.tag, u.tag
	t.lastOf[u.link] = len(t.disposals)
	t.disposals = append(t.disposals, command.ChannelDisposal{Channel: u.link.channel.ID(), Dispose: d})
}
