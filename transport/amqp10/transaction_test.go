package amqp10

import (
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	proto "github.com/warren-broker/warren/internal/amqp10"
	"github.com/warren-broker/warren/transport"
)

const controller, toOut, fromIn = 0, 1, 2

// startWorker has taken the message of the queue "in", and can publish to "out".
func startWorker(t *testing.T, outArguments amqp091.Table) (s *server, c *rawClient, delivery uint32) {
	s = start(t, transport.Config{})
	s.declare("in", nil)
	s.declare("out", outArguments)
	s.fill("in", "job")
	c = s.raw(proto.MinFrameMax, 100)
	c.attachSender(controller, coordinator, proto.SettleFirst)
	c.attachSender(toOut, terminus(proto.TargetType, "/queues/out"), proto.SettleFirst)
	c.attachReceiver(fromIn, terminus(proto.SourceType, "/queues/in"), proto.SendUnsettled)
	c.flow(credit(fromIn, 0, 1))
	delivery, _ = c.expectMessage()
	return s, c, delivery
}

func (c *rawClient) declareTransaction() []byte {
	c.t.Helper()
	declare := proto.NewList(nil, proto.DeclareType)
	c.transfer(proto.Transfer{Handle: controller}, proto.Describe(proto.ValueType, declare.Done()).Append(nil))
	d, outcome := c.expectDisposition()
	equal(c.t, "outcome", outcome, proto.DeclaredType)
	_, fields := d.State.Type()
	return fields.At(0).Data()
}

func (c *rawClient) discharge(id []byte, fail bool) {
	discharge := proto.NewList(nil, proto.DischargeType)
	c.transfer(proto.Transfer{Handle: controller}, proto.Describe(proto.ValueType, discharge.Binary(id).Bool(fail).Done()).Append(nil))
}

func (c *rawClient) publishIn(id, payload []byte) (outcome proto.Descriptor) {
	c.t.Helper()
	c.transfer(proto.Transfer{Handle: toOut, State: proto.InTransaction(id, proto.Value{})}, payload)
	d, kind := c.expectDisposition()
	equal(c.t, "state", kind, proto.TransactionalStateType)
	_, fields := d.State.Type()
	outcome, _ = fields.At(1).Type()
	return outcome
}

func (c *rawClient) expectRejection(want proto.Condition) {
	c.t.Helper()
	d, outcome := c.expectDisposition()
	equal(c.t, "outcome", outcome, proto.RejectedType)
	_, fields := d.State.Type()
	equal(c.t, "condition", proto.ParseError(fields.At(0)).Condition, want)
}

func TestTransactionCommitsAcrossLinks(t *testing.T) {
	s, c, delivery := startWorker(t, nil)
	id, other := c.declareTransaction(), c.declareTransaction()
	equal(t, "outcome", c.publishIn(id, data("result")), proto.AcceptedType)
	equal(t, "outcome", c.publishIn(other, data("never")), proto.AcceptedType)
	c.dispose(delivery, false, proto.InTransaction(id, proto.Accepted))
	c.sync()
	equal(t, "before the commit", []int64{s.broker.Depth("in").Unacked, s.broker.Depth("out").Ready}, []int64{1, 0})

	c.discharge(id, false)
	d, _ := c.expectDisposition()
	equal(t, "the delivery is settled", []any{d.Role, d.First, d.Settled}, []any{proto.Sender, delivery, true})
	_, outcome := c.expectDisposition()
	equal(t, "outcome", outcome, proto.AcceptedType)
	equal(t, "after the commit", []int64{s.broker.Depth("in").Unacked, s.broker.Depth("out").Ready}, []int64{0, 1})

	c.discharge(id, false)
	c.expectRejection(proto.UnknownTransaction)
}

func TestRollbackLeavesUnsettledDeliveriesWithTheClient(t *testing.T) {
	s, c, delivery := startWorker(t, nil)
	id := c.declareTransaction()
	c.publishIn(id, data("result"))
	c.dispose(delivery, false, proto.InTransaction(id, proto.Accepted))
	c.discharge(id, true)
	c.expectDisposition()
	c.dispose(delivery, true, proto.Accepted)
	s.awaitDepth("in", 0, 0)
	equal(t, "published", s.broker.Depth("out").Ready, int64(0))
}

func TestCommitAppliesNothingIfAPartFails(t *testing.T) {
	for name, second := range map[string][]byte{"a full queue": data("too many"), "a malformed message": []byte("junk")} {
		t.Run(name, func(t *testing.T) {
			s, c, delivery := startWorker(t, amqp091.Table{"x-max-length": 1, "x-overflow": "reject-publish"})
			id := c.declareTransaction()
			c.publishIn(id, data("result"))
			c.publishIn(id, second)
			c.dispose(delivery, true, proto.InTransaction(id, proto.Accepted))
			c.discharge(id, false)
			c.expectRejection(proto.TransactionRollback)
			s.awaitDepth("in", 1, 0)
			equal(t, "published", s.broker.Depth("out").Ready, int64(0))
		})
	}
}

func TestDetachingTheCoordinatorRollsBack(t *testing.T) {
	s, c, delivery := startWorker(t, nil)
	id := c.declareTransaction()
	c.dispose(delivery, true, proto.InTransaction(id, proto.Accepted))
	c.write((&proto.Detach{Handle: controller, Closed: true}).AppendFrame(nil, 0))
	c.expect(proto.DetachType)
	s.awaitDepth("in", 1, 0)
	equal(t, "outcome", c.publishIn(id, data("late")), proto.RejectedType)
}

func TestFailedTransactionAnswersItsLaterMessages(t *testing.T) {
	s, c, _ := startWorker(t, nil)
	id := c.declareTransaction()
	asAnother := proto.NewList(nil, proto.PropertiesType)
	equal(t, "outcome", c.publishIn(id, append(asAnother.Null().Binary([]byte("another")).End(), data("a")...)), proto.RejectedType)
	equal(t, "the next outcome", c.publishIn(id, data("b")), proto.RejectedType)
	c.discharge(id, false)
	c.expectRejection(proto.TransactionRollback)
	equal(t, "published", s.broker.Depth("out").Ready, int64(0))
}

func TestAlarmHoldsOnlyTheTransactionsThatPublish(t *testing.T) {
	s, c, delivery := startWorker(t, nil)
	s.broker.SetAlarm(true)
	s.await("the alarm", func() bool { return s.Alarms().Holding("/") != nil })
	publishing := c.declareTransaction()
	c.transfer(proto.Transfer{Handle: toOut, State: proto.InTransaction(publishing, proto.Value{})}, data("result"))
	c.discharge(publishing, false)

	consuming := c.declareTransaction()
	c.dispose(delivery, true, proto.InTransaction(consuming, proto.Accepted))
	c.discharge(consuming, false)
	d, outcome := c.expectDisposition()
	equal(t, "the consumer's commit", []any{d.First, outcome}, []any{c.sent - 1, proto.AcceptedType})
	equal(t, "during the alarm", []int64{s.broker.Depth("in").Unacked, s.broker.Depth("out").Ready}, []int64{0, 0})

	s.broker.SetAlarm(false)
	s.awaitDepth("out", 1, 0)
}
