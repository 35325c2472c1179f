package amqp091

import (
	"strings"
	"testing"

	library "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/transport"
)

func TestTopologyMethodsReachTheMachine(t *testing.T) {
	n := startNode(t, transport.Config{})
	_, channel := n.library()
	queue, err := channel.QueueDeclare("", false, false, true, false, nil)
	must(t, err)
	equal(t, "name is made up", strings.HasPrefix(queue.Name, "amq.gen-"), true)
	readyAfterPublish := func() int {
		must(t, channel.Publish("outer", "key", false, false, library.Publishing{}))
		found, err := channel.QueueDeclarePassive(queue.Name, false, false, true, false, nil)
		must(t, err)
		return found.Messages
	}
	must(t, channel.ExchangeDeclare("outer", "direct", false, false, false, false, nil))
	must(t, channel.ExchangeDeclare("inner", "topic", false, false, true, true, nil))
	must(t, channel.ExchangeBind("inner", "key", "outer", false, nil))
	must(t, channel.QueueBind(queue.Name, "*", "inner", false, nil))
	equal(t, "ready with both bindings", readyAfterPublish(), 1)
	must(t, channel.QueueUnbind(queue.Name, "*", "inner", nil))
	equal(t, "ready without the queue's", readyAfterPublish(), 1)
	must(t, channel.QueueBind(queue.Name, "*", "inner", true, nil))
	equal(t, "ready with both again", readyAfterPublish(), 2)
	purged, err := channel.QueuePurge(queue.Name, false)
	must(t, err)
	equal(t, "purged", purged, 2)
	equal(t, "ready after the purge", readyAfterPublish(), 1)
	must(t, channel.ExchangeUnbind("inner", "key", "outer", false, nil))
	equal(t, "ready without the exchange's", readyAfterPublish(), 1)
	deleted, err := channel.QueueDelete(queue.Name, false, false, false)
	must(t, err)
	equal(t, "deleted", deleted, 1)
	must(t, channel.ExchangeDelete("outer", false, false))
	equal(t, "exchange is gone", channel.ExchangeDeclarePassive("outer", "direct", false, false, false, false, nil) != nil, true)
}

func TestConsumerMethodsReachTheMachine(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	c.write(message(1, "q", "m"), frames(1, &amqp.BasicConsume{Queue: "q", ConsumerTag: "c", NoWait: true}))
	delivered := func(tag uint64) {
		equal(t, "tag", expect[*amqp.BasicDeliver](c, 1).DeliveryTag, tag)
		c.body()
	}
	delivered(1)
	c.send(1, &amqp.BasicReject{DeliveryTag: 1, Requeue: true})
	delivered(2)
	c.send(1, &amqp.BasicRecoverAsync{Requeue: true})
	delivered(3)
	c.send(1, &amqp.BasicCancel{ConsumerTag: "c"}, &amqp.BasicRecover{Requeue: true})
	equal(t, "cancelled", expect[*amqp.BasicCancelOK](c, 1).ConsumerTag, "c")
	expect[*amqp.BasicRecoverOK](c, 1)
	got, _ := c.get(1)

	c.send(1, &amqp.TxSelect{}, &amqp.BasicReject{DeliveryTag: got.DeliveryTag}, &amqp.TxRollback{})
	expect[*amqp.TxSelectOK](c, 1)
	expect[*amqp.TxRollbackOK](c, 1)
	equal(t, "unacked after the rollback", n.depth("q").Unacked, 1)
	c.send(1, &amqp.BasicNack{DeliveryTag: got.DeliveryTag}, &amqp.TxCommit{}, &amqp.BasicGet{Queue: "q"})
	expect[*amqp.TxCommitOK](c, 1)
	expect[*amqp.BasicGetEmpty](c, 1)
	equal(t, "unacked after the commit", n.depth("q").Unacked, 0)

	c.send(1, &amqp.AccessRequest{})
	expect[*amqp.AccessRequestOK](c, 1)
}
