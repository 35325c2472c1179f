package amqp091

import (
	"bytes"
	"strings"
	"testing"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport"
)

func nestedHeaders(depth int) []byte {
	headers := amqp.Table{}.Append("leaf", amqp.Bool(true))
	for range depth - 1 {
		headers = amqp.Table{}.Append("in", amqp.Nested(headers))
	}
	return (&amqp.Properties{Flags: amqp.HasHeaders, Headers: headers}).Append(nil)
}

func TestMistakesCloseTheConnection(t *testing.T) {
	t.Parallel()
	n := startNode(t, transport.Config{})
	start, qos := messageStart(1, "q", 1, nil), frames(1, &amqp.BasicQos{})
	for words, test := range map[string]struct {
		data []byte
		code amqp.ReplyCode
	}{
		"ends with":                {append(qos[:len(qos)-1:len(qos)-1], 0), amqp.FrameError},
		"longer than":              {join(start, bodyFrames(1, []byte("ab"))), amqp.FrameError},
		"expected method frame":    {bodyFrames(1, []byte("a")), amqp.UnexpectedFrame},
		"expected content header":  {frames(1, &amqp.BasicPublish{}, &amqp.BasicQos{}), amqp.UnexpectedFrame},
		"expected content body":    {join(start, qos), amqp.UnexpectedFrame},
		"content frame on channel": {bodyFrames(0, []byte("a")), amqp.UnexpectedFrame},
		"heartbeat on channel 1":   {[]byte{8, 0, 1, 0, 0, 0, 0, 0xCE}, amqp.UnexpectedFrame},
		"expected 'channel.open'":  {frames(7, &amqp.BasicQos{}), amqp.ChannelErrorCode},
		"second 'channel.open'":    {frames(1, &amqp.ChannelOpen{}), amqp.ChannelErrorCode},
		"basic.qos on channel 0":   {frames(0, &amqp.BasicQos{}), amqp.CommandInvalid},
		"basic.deliver":            {frames(1, &amqp.BasicDeliver{}), amqp.CommandInvalid},
		"immediate=true":           {frames(1, &amqp.BasicPublish{Immediate: true}), amqp.NotImplemented},
		"prefetch_size":            {frames(1, &amqp.BasicQos{PrefetchSize: 1}), amqp.NotImplemented},
		"requeue=false":            {frames(1, &amqp.BasicRecover{}), amqp.NotImplemented},
		"active=false":             {frames(1, &amqp.ChannelFlow{}), amqp.NotImplemented},
	} {
		c := n.connect()
		c.write(test.data)
		c.expectClose(test.code, words)
	}
}

func TestLimitsThatCloseTheConnection(t *testing.T) {
	t.Parallel()
	part := make([]byte, 3000)
	for words, test := range map[string]struct {
		under, over []byte
		code        amqp.ReplyCode
	}{
		"frame-max of 8192": {
			message(1, "q", strings.Repeat("x", 8192)), message(1, "q", strings.Repeat("x", 8193)), amqp.FrameError,
		},
		"nested more than": {
			messageStart(1, "q", 0, nestedHeaders(amqp.MaxTableDepth)), messageStart(1, "q", 0, nestedHeaders(amqp.MaxTableDepth+1)), amqp.FrameError,
		},
		"channel_max (5)": {
			nil, frames(6, &amqp.ChannelOpen{}), amqp.NotAllowed,
		},
		"larger than 20000 bytes in all": {
			join(messageStart(1, "q", 10_000, nil), messageStart(2, "q", 10_000, nil)), messageStart(3, "q", 1, nil), amqp.ResourceError,
		},
		"6004 bytes of memory": {
			join(messageStart(1, "q", 4000, nil), bodyFrames(1, part), messageStart(2, "q", 4000, nil), bodyFrames(2, part)),
			bodyFrames(2, part[:1]), amqp.ResourceError,
		},
	} {
		n := startNode(t, transport.Config{FrameMax: 8192, ChannelMax: 5}, func(b *transport.Bounds) { b.UnfinishedBytes, b.AssemblyBytes = 20_000, 6004 })
		c := n.connect()
		for number := range uint16(4) {
			c.open(number + 2)
		}
		c.write(test.under)
		c.sync(5)
		c.write(test.over)
		c.expectClose(test.code, words)
	}
}

func TestMessageSizeLimit(t *testing.T) {
	const limit = 200_000
	n := startNode(t, transport.Config{MaxMessageBytes: limit})
	c := n.connect()
	c.write(frames(1, &amqp.ConfirmSelect{NoWait: true}), message(1, "q", strings.Repeat("x", limit)), message(1, "q", strings.Repeat("x", limit+1)))
	equal(t, "confirmed", expect[*amqp.BasicAck](c, 1).DeliveryTag, 1)
	equal(t, "close", *expect[*amqp.ChannelClose](c, 1), amqp.ChannelClose{
		ReplyCode: amqp.PreconditionFailed, ClassID: 60, MethodID: 40,
		ReplyText: "PRECONDITION_FAILED - message size 200001 is larger than configured max size 200000",
	})
	c.open(2)
	equal(t, "ready", n.depth("q").Ready, 1)
}

func TestChannelQuotaMakesOpenWaitForTheMachine(t *testing.T) {
	n := startNode(t, transport.Config{})
	n.broker.Administer(command.SetLimit{OfUser: true, Name: "guest", Quota: command.MaxChannels, Value: 2})
	c := n.connect()
	c.open(2)
	c.send(3, &amqp.ChannelOpen{})
	c.expectClose(amqp.NotAllowed, "")
}

func TestUnreadReturnsOfACommitAreBounded(t *testing.T) {
	n := startNode(t, transport.Config{}, func(b *transport.Bounds) { b.UnreadBytes, b.PauseBytes = 25_000, 1 })
	c := n.connect()
	c.send(1, &amqp.TxSelect{})
	expect[*amqp.TxSelectOK](c, 1)
	unroutable := message(1, "nowhere", strings.Repeat("x", 10_000))
	for _, count := range []int{2, 3} {
		c.write(bytes.Repeat(unroutable, count), frames(1, &amqp.TxCommit{}))
		for range 2 {
			expect[*amqp.BasicReturn](c, 1)
			c.body()
		}
		if count == 2 {
			expect[*amqp.TxCommitOK](c, 1)
			eventually(t, "the outbox to drain", func() bool { return !n.behind() })
		}
	}
	c.expectClose(amqp.ResourceError, "returned messages are unread")
}
