package amqp091

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	library "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

// stageBytes is the size from which the session sends a part of a body to the log by itself.
const stageBytes = 64 << 10

func randomBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(body)
	return body
}

func roundTrip(t *testing.T, channel *library.Channel, size int) {
	t.Helper()
	queue, err := channel.QueueDeclare("", false, false, true, false, nil)
	must(t, err)
	body := randomBody(size)
	must(t, channel.Publish("", queue.Name, false, false, library.Publishing{Body: body}))
	got, _, err := channel.Get(queue.Name, true)
	must(t, err)
	equal(t, "body of "+strconv.Itoa(size)+" bytes is intact", bytes.Equal(got.Body, body), true)
}

func TestBodiesSurviveAnyFraming(t *testing.T) {
	n := startNode(t, transport.Config{})
	sender, receiver := n.connect(), n.connectTuned(amqp.ConnectionTuneOK{FrameMax: 4096})
	for _, size := range []int{0, 1, 4088, 4089, stageBytes - 1, stageBytes, stageBytes + 1, command.MaxChunkBytes, command.MaxChunkBytes + 1, 600_000} {
		body := randomBody(size)
		for _, frameMax := range []int{4096, stageBytes, transport.MaxFrameMax, transport.MaxFrameMax + amqp.FrameOverheadBytes} {
			// A short first frame leaves a remainder that the next one must not push over a chunk.
			for _, first := range []int{0, min(size, 100)} {
				sender.write(messageStart(1, "q", size, nil), bodyFrames(1, body[:first]), amqp.AppendBody(nil, 1, body[first:], frameMax))
				sender.sync(1)
				if _, got := receiver.get(1); got != string(body) {
					t.Fatalf("body of %d bytes, in frames of %d after one of %d, was changed", size, frameMax, first)
				}
			}
		}
	}
	equal(t, "largest frame", receiver.largestFrame, 4096)
}

func TestByteAtATime(t *testing.T) {
	c := startNode(t, transport.Config{}).dial()
	for _, b := range join(
		login(amqp.ConnectionTuneOK{}),
		frames(1, &amqp.ChannelOpen{}, &amqp.QueueDeclare{Queue: "q", Durable: true, NoWait: true}),
		message(1, "q", "slowly"), frames(1, &amqp.BasicGet{Queue: "q"}),
	) {
		c.write([]byte{b})
	}
	expect[*amqp.ConnectionStart](c, 0)
	expect[*amqp.ConnectionTune](c, 0)
	expect[*amqp.ConnectionOpenOK](c, 0)
	expect[*amqp.ChannelOpenOK](c, 1)
	expect[*amqp.BasicGetOK](c, 1)
	equal(t, "body", c.body(), "slowly")
}

func TestManyMessagesAreConfirmedAndDeliveredInOrder(t *testing.T) {
	const count = 2*command.DeliveryWindow + 1
	for _, settling := range []string{"no-ack", "each", "at the end"} {
		t.Run(settling, func(t *testing.T) {
			n := startNode(t, transport.Config{})
			publisher, consumer := n.connect(), n.connect()
			consumer.send(1, &amqp.BasicConsume{Queue: "q", NoAck: settling == "no-ack"})
			equal(t, "tag is made up", strings.HasPrefix(expect[*amqp.BasicConsumeOK](consumer, 1).ConsumerTag, "amq.ctag-"), true)
			data := frames(1, &amqp.ConfirmSelect{NoWait: true})
			for i := range count {
				data = append(data, message(1, "q", strconv.Itoa(i))...)
			}
			publisher.write(data)
			for confirmed := uint64(0); confirmed < count; {
				ack := expect[*amqp.BasicAck](publisher, 1)
				equal(t, "confirm leaves no gap", ack.DeliveryTag == confirmed+1 || ack.Multiple && ack.DeliveryTag > confirmed, true)
				confirmed = ack.DeliveryTag
			}
			for i := range count {
				tag := expect[*amqp.BasicDeliver](consumer, 1).DeliveryTag
				equal(t, "body", consumer.body(), strconv.Itoa(i))
				if settling == "each" {
					consumer.send(1, &amqp.BasicAck{DeliveryTag: tag})
				}
			}
			if settling == "at the end" {
				consumer.send(1, &amqp.BasicAck{Multiple: true})
			}
			n.awaitDepth("q", 0, 0)
			consumer.sync(1)
		})
	}
}

func TestReturnAndNackKeepTheirPlaceAmongConfirms(t *testing.T) {
	c := startNode(t, transport.Config{}).connect()
	full := amqp.Table{}.Append("x-max-length", amqp.Int32(0)).Append("x-overflow", amqp.String("reject-publish"))
	large := string(randomBody(300_000))
	c.write(frames(1, &amqp.QueueDeclare{Queue: "full", Durable: true, NoWait: true, Arguments: full}, &amqp.ConfirmSelect{NoWait: true}),
		message(1, "nowhere", large))
	equal(t, "code", expect[*amqp.BasicReturn](c, 1).ReplyCode, amqp.NoRoute)
	equal(t, "returned intact", c.body() == large, true)
	equal(t, "confirm", *expect[*amqp.BasicAck](c, 1), amqp.BasicAck{DeliveryTag: 1})

	c.write(message(1, "q", "a"), message(1, "full", "b"), message(1, "q", "c"))
	equal(t, "confirm", *expect[*amqp.BasicAck](c, 1), amqp.BasicAck{DeliveryTag: 2})
	equal(t, "nack", *expect[*amqp.BasicNack](c, 1), amqp.BasicNack{DeliveryTag: 3})
	equal(t, "confirm", *expect[*amqp.BasicAck](c, 1), amqp.BasicAck{DeliveryTag: 4})
}

func TestPropertiesAreOpaque(t *testing.T) {
	c := startNode(t, transport.Config{}).connect()
	properties := (&amqp.Properties{
		Flags: amqp.HasTimestamp | amqp.HasHeaders, Timestamp: 1<<64 - 1, Headers: amqp.Table{}.Append("short", amqp.Int16(-2)),
	}).Append(nil)
	c.write(messageStart(1, "q", 0, properties), frames(1, &amqp.BasicGet{Queue: "q"}))
	expect[*amqp.BasicGetOK](c, 1)
	_, got, err := amqp.ParseContentHeader(c.frame().Payload)
	must(t, err)
	equal(t, "properties", string(got), string(properties))
	c.sync(1) // so no body frame came
}

func TestNackOfEverythingMakesOldTagsStale(t *testing.T) {
	c := startNode(t, transport.Config{}).connect()
	c.write(bytes.Repeat(message(1, "q", "m"), 3), frames(1, &amqp.BasicConsume{Queue: "q", NoWait: true}))
	for tag := uint64(1); tag <= 6; tag++ {
		delivery := expect[*amqp.BasicDeliver](c, 1)
		c.body()
		equal(t, "tag", delivery.DeliveryTag, tag)
		equal(t, "redelivered", delivery.Redelivered, tag > 3)
		if tag == 3 {
			c.send(1, &amqp.BasicNack{Multiple: true, Requeue: true})
		}
	}
	c.send(1, &amqp.BasicAck{DeliveryTag: 1})
	equal(t, "code", expect[*amqp.ChannelClose](c, 1).ReplyCode, amqp.PreconditionFailed)
}

func TestDirectReplyTo(t *testing.T) {
	n := startNode(t, transport.Config{})
	n.connect()
	_, caller := n.library()
	_, worker := n.library()
	replies, err := caller.Consume(command.ReplyTo, "", true, false, false, false, nil)
	must(t, err)
	requests, err := worker.Consume("q", "", true, false, false, false, nil)
	must(t, err)
	must(t, caller.Publish("", "q", false, false, library.Publishing{ReplyTo: command.ReplyTo, CorrelationId: "7"}))
	request := receive(t, requests)
	equal(t, "correlation id", request.CorrelationId, "7")
	must(t, worker.Publish("", request.ReplyTo, false, false, library.Publishing{Body: []byte("answer")}))
	equal(t, "reply", string(receive(t, replies).Body), "answer")
}

func TestCancelNoticeGoesOnlyToClientsThatKnowIt(t *testing.T) {
	n := startNode(t, transport.Config{})
	old := n.connect()
	old.send(1, &amqp.BasicConsume{Queue: "q"})
	expect[*amqp.BasicConsumeOK](old, 1)
	_, channel := n.library()
	cancels := channel.NotifyCancel(make(chan string, 1))
	_, err := channel.Consume("q", "mine", false, false, false, false, nil)
	must(t, err)
	old.send(1, &amqp.QueueDelete{Queue: "q", NoWait: true})
	equal(t, "cancelled", receive(t, cancels), "mine")
	old.sync(1)
}

func TestCeleryRaisesThePrefetchOfARunningConsumer(t *testing.T) {
	n := startNode(t, transport.Config{})
	n.connect().write(bytes.Repeat(message(1, "q", "m"), 3))
	connection, err := library.DialConfig("amqp://"+n.address, library.Config{Properties: library.Table{"product": "py-amqp"}})
	must(t, err)
	defer connection.Close()
	channel, err := connection.Channel()
	must(t, err)
	must(t, channel.Qos(1, 0, false))
	_, err = channel.Consume("q", "", false, false, false, false, nil)
	must(t, err)
	n.awaitDepth("q", 2, 1)
	must(t, channel.Qos(2, 0, false))
	n.awaitDepth("q", 1, 2)
}

func TestStats(t *testing.T) {
	n := startNode(t, transport.Config{})
	c := n.connect()
	c.open(2)
	c.write(message(1, "q", strings.Repeat("x", 100)), message(1, "q", strings.Repeat("x", 101)))
	want := transport.Stats{Sockets: 1, PublishingChannels: 1, MessageSizes: transport.SizeHistogram{Buckets: [9]uint64{1, 1}, Count: 2, SumBytes: 201}}
	eventually(t, "the publishes to count", func() bool { return n.Stats() == want })
	c.send(1, &amqp.ChannelClose{})
	eventually(t, "the publisher to go", func() bool { return n.Stats().PublishingChannels == 0 })
}
