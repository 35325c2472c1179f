package workload

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren-broker/warren/jepsen/history"
)

const (
	idFormat = "%d/%d"

	maxUsualBytes = 1200
	maxLargeBytes = 300 << 10 // spans several frames, log entries and segments
	largeOneIn    = 1000
)

// body follows from the message's id, so that any client can verify it.
func body(m history.Message) []byte {
	if m.IsPreloaded() {
		return nil
	}
	random := rand.New(rand.NewPCG(uint64(m.Channel), uint64(m.Number)))
	size := random.IntN(maxUsualBytes)
	if random.IntN(largeOneIn) == 0 {
		size = random.IntN(maxLargeBytes)
	}
	data := make([]byte, 0, size+8)
	for len(data) < size {
		data = binary.LittleEndian.AppendUint64(data, random.Uint64())
	}
	return data[:size]
}

// compose starts the publish of the channel's next message.
func (j *journal) compose(targets ...string) (history.Op, amqp.Publishing) {
	j.published++
	op := j.begin(history.Publish, "")
	op.Message, op.Targets = history.Message{Channel: j.id, Number: j.published}, targets
	return op, amqp.Publishing{
		MessageId: fmt.Sprintf(idFormat, j.id, j.published), DeliveryMode: amqp.Persistent, Body: body(op.Message),
	}
}

// identify notes in op which message a delivery holds.
func identify(op *history.Op, d amqp.Delivery) {
	channel, number, _ := strings.Cut(d.MessageId, "/")
	var channelErr, numberErr error
	op.Message.Channel, channelErr = strconv.Atoi(channel)
	op.Message.Number, numberErr = strconv.Atoi(number)
	op.Redelivered = d.Redelivered
	op.Damaged = channelErr != nil || numberErr != nil || !bytes.Equal(d.Body, body(op.Message))
}
