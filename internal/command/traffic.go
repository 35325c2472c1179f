package command

import (
	"encoding/binary"

	"github.com/warren-broker/warren/internal/wire"
)

// DeliveryWindow is how many deliveries the machine makes on a channel beyond
// the highest tag that was reported written or was settled.
const DeliveryWindow = 4096

// PublishFlags are the options of a publish.
type PublishFlags uint8

// Mandatory returns a message that reaches no queue.
const Mandatory PublishFlags = 1

// Itemized refuses a message that reaches no queue, with amqp.NoRoute. It also
// refuses one that would fail its channel, unless that has a transaction. The
// channel must confirm or have a transaction, and in both cases gets an answer
// for each message. It needs machine version 2.
const Itemized PublishFlags = 2

// WithoutPrefix leaves the first staged chunk out of an Itemized message's body.
const WithoutPrefix PublishFlags = 4

// ParsePublish splits the payload of an OpPublish.
func ParsePublish(payload []byte) (flags PublishFlags, stored []byte, err error) {
	if len(payload) == 0 {
		return 0, nil, wire.ErrMalformed
	}
	return PublishFlags(payload[0]), payload[1:], nil
}

// SettleFlags are the options of a Settle.
type SettleFlags uint8

// The options of a Settle.
const (
	Requeue SettleFlags = 1 << iota

	// Multiple settles every outstanding delivery up to Last, which must
	// itself be outstanding.
	Multiple

	// Everything goes with Multiple when the client gave tag 0. Last is then
	// the highest tag written, outstanding or not.
	Everything
)

// Settle ends the deliveries First to Last, each of which must be outstanding.
// The node must refuse a tag that it has not written.
type Settle struct {
	Op          Op // OpAck, OpNack or OpReject
	Flags       SettleFlags
	First, Last DeliveryTag // equal with Multiple
}

// ParseSettle reads the payload of an OpAck, OpNack or OpReject.
func ParseSettle(op Op, payload []byte) (Settle, error) {
	r := wire.NewReader(payload)
	s := Settle{Op: op, Flags: SettleFlags(r.Byte()), First: DeliveryTag(r.Uint())}
	s.Last = s.First + DeliveryTag(r.Uint())
	if s.Last < s.First {
		return s, wire.ErrMalformed
	}
	return s, r.Err()
}

// ParseWritten reads the payload of an OpWritten.
func ParseWritten(payload []byte) (DeliveryTag, error) {
	r := wire.NewReader(payload)
	return DeliveryTag(r.Uint()), r.Err()
}

// StorePage appends a page of a stream's index, which the machine then need not hold.
func (b *Buffer) StorePage(queue uint64, page []byte) {
	b.add(byte(OpStorePage), 0, append(binary.AppendUvarint(nil, queue), page...))
}

// ParseStorePage reads the payload of an OpStorePage.
func ParseStorePage(payload []byte) (queue uint64, page []byte, err error) {
	r := wire.NewReader(payload)
	return r.Uint(), r.Rest(), r.Err()
}
