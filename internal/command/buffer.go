package command

import (
	"encoding/binary"
	"math/bits"

	"github.com/warren-broker/warren/internal/wire"
)

const (
	// MaxChunkBytes bounds the body bytes in one Stage or Publish.
	MaxChunkBytes = 128 << 10

	// MaxSubmitBytes bounds one Submit. A buffer that is submitted whenever it
	// is Full stays below it, whatever comes next.
	MaxSubmitBytes = 512 << 10

	fullBytes = 128 << 10
)

// Buffer gathers one connection's commands for Session.Submit. The zero value
// is ready, and one goroutine uses it at a time.
type Buffer struct {
	data       []byte
	hasContent bool
	needs      uint32

	// The last settlement stays open, so that the next tag can extend it.
	open        Settle
	openChannel ChannelID
}

// Bytes returns the encoded commands, valid until the buffer is next changed.
func (b *Buffer) Bytes() []byte {
	b.closeSettle()
	return b.data
}

// Empty tells whether there is nothing to submit.
func (b *Buffer) Empty() bool { return len(b.data) == 0 && b.open.Op == 0 }

// Full tells that the buffer must be submitted before more is added.
func (b *Buffer) Full() bool { return len(b.data) >= fullBytes }

// HasContent tells whether the buffer holds a Publish or a Stage.
func (b *Buffer) HasContent() bool { return b.hasContent }

// Needs is the machine version that the commands need, or 0 for traffic alone.
func (b *Buffer) Needs() uint32 { return b.needs }

// Reset empties the buffer and keeps its memory.
func (b *Buffer) Reset() { *b = Buffer{data: b.data[:0]} }

// Add appends a command that the machine answers with a Reply.
func (b *Buffer) Add(channel ChannelID, c Command) { b.addCommand(0, channel, c) }

// AddNoWait appends a command that is answered only if it fails.
func (b *Buffer) AddNoWait(channel ChannelID, c Command) { b.addCommand(noWaitBit, channel, c) }

func (b *Buffer) addCommand(flags byte, channel ChannelID, c Command) {
	b.needs = max(b.needs, Since(c))
	b.add(byte(c.Op())|flags, channel, wire.Marshal(c))
}

// Stage appends a leading part of the body that the channel publishes next.
func (b *Buffer) Stage(channel ChannelID, chunk []byte) {
	b.hasContent = true
	b.add(byte(OpStage), channel, chunk)
}

// Publish appends a message. Its body is what the channel has staged, and then e.Body.
func (b *Buffer) Publish(channel ChannelID, flags PublishFlags, e *Envelope) {
	b.hasContent = true
	if e.Sections != nil {
		b.publishWithSections(channel, flags, e)
		return
	}
	b.begin(byte(OpPublish), channel, 1+sized(e.Exchange)+sized(e.RoutingKey)+sized(e.Properties)+len(e.Body))
	data := append(b.data, byte(flags))
	data = wire.AppendBytes(data, e.Exchange)
	data = wire.AppendBytes(data, e.RoutingKey)
	data = wire.AppendBytes(data, e.Properties)
	b.data = append(data, e.Body...)
}

func (b *Buffer) publishWithSections(channel ChannelID, flags PublishFlags, e *Envelope) {
	b.needs = max(b.needs, 2)
	joined := len(sectionsMark) + sized(e.Sections) + len(e.Properties)
	b.begin(byte(OpPublish), channel, 1+sized(e.Exchange)+sized(e.RoutingKey)+prefixed(joined)+len(e.Body))
	data := append(b.data, byte(flags))
	data = wire.AppendBytes(data, e.Exchange)
	data = wire.AppendBytes(data, e.RoutingKey)
	data = append(binary.AppendUvarint(data, uint64(joined)), sectionsMark...)
	data = append(wire.AppendBytes(data, e.Sections), e.Properties...)
	b.data = append(data, e.Body...)
}

// Settle appends an ack, nack or reject. Neighbouring tags become one range.
func (b *Buffer) Settle(channel ChannelID, s Settle) {
	open := &b.open
	if channel == b.openChannel && s.Op == open.Op && s.Flags == open.Flags &&
		s.Flags&Multiple == 0 && s.First > open.Last && s.First-open.Last == 1 {
		open.Last = s.Last
		return
	}
	b.closeSettle()
	b.open, b.openChannel = s, channel
}

// Written reports that the channel's deliveries up to tag are on the socket.
// That frees the no-ack ones and moves the DeliveryWindow. Send it after
// writing a no-ack delivery, and when half a window is neither reported nor
// settled.
func (b *Buffer) Written(channel ChannelID, tag DeliveryTag) {
	var payload [binary.MaxVarintLen64]byte
	b.add(byte(OpWritten), channel, binary.AppendUvarint(payload[:0], uint64(tag)))
}

func (b *Buffer) closeSettle() {
	s := b.open
	if s.Op == 0 {
		return
	}
	b.open = Settle{}
	var scratch [1 + 2*binary.MaxVarintLen64]byte
	payload := binary.AppendUvarint(append(scratch[:0], byte(s.Flags)), uint64(s.First))
	payload = binary.AppendUvarint(payload, uint64(s.Last-s.First))
	b.data = wire.AppendBytes(binary.AppendUvarint(append(b.data, byte(s.Op)), uint64(b.openChannel)), payload)
}

func (b *Buffer) add(op byte, channel ChannelID, payload []byte) {
	b.begin(op, channel, len(payload))
	b.data = append(b.data, payload...)
}

func (b *Buffer) begin(op byte, channel ChannelID, payloadBytes int) {
	b.closeSettle()
	b.data = binary.AppendUvarint(binary.AppendUvarint(append(b.data, op), uint64(channel)), uint64(payloadBytes))
}

// sized is the length of b behind its varint prefix.
func sized(b []byte) int { return prefixed(len(b)) }

func prefixed(length int) int { return (bits.Len(uint(length)|1)+6)/7 + length }
