package amqp

import (
	"encoding/binary"
	"errors"
)

// ProtocolHeader opens a connection, and answers a client that asks for another protocol.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType says what a frame's payload is.
type FrameType uint8

// The frame types of AMQP 0-9-1.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// MinFrameMax is the smallest frame-max that a peer may negotiate.
	MinFrameMax = 4096
	// FrameOverheadBytes is the size of a frame with an empty payload.
	FrameOverheadBytes = framePrefixBytes + 1

	framePrefixBytes = 7 // type, channel and payload size
	frameEnd         = 0xCE
)

// ErrNeedMore says that the input ends before its first frame does.
var ErrNeedMore = errors.New("incomplete frame")

// Frame is a view of one frame.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte // points into the parsed input
}

// ParseFrame reads the frame at the start of buf, and gives its whole size.
//
// With ErrNeedMore, size is how many bytes buf must hold before it is worth
// calling again, and is at most frameMax+FrameOverheadBytes: like RabbitMQ, we
// put up with clients that apply frame-max to the payload alone. Any other
// error is an *Error that closes the connection.
func ParseFrame(buf []byte, frameMax int) (frame Frame, size int, err error) {
	if len(buf) < framePrefixBytes {
		return Frame{}, FrameOverheadBytes, ErrNeedMore
	}
	frameType := FrameType(buf[0])
	if (frameType < FrameMethod || frameType > FrameBody) && frameType != FrameHeartbeat {
		return Frame{}, 0, ConnectionError(FrameError, "unknown frame type %d", frameType)
	}
	payloadBytes := int64(binary.BigEndian.Uint32(buf[3:]))
	if payloadBytes > int64(frameMax) {
		return Frame{}, 0, ConnectionError(FrameError, "frame of %d bytes is larger than the frame-max of %d",
			payloadBytes+FrameOverheadBytes, frameMax)
	}
	end := framePrefixBytes + int(payloadBytes)
	if len(buf) <= end {
		return Frame{}, end + 1, ErrNeedMore
	}
	if buf[end] != frameEnd {
		return Frame{}, 0, ConnectionError(FrameError, "frame ends with 0x%02x instead of 0x%02x", buf[end], frameEnd)
	}
	return Frame{frameType, binary.BigEndian.Uint16(buf[1:]), buf[framePrefixBytes:end:end]}, end + 1, nil
}

// ParseContentHeader splits a header frame's payload. The properties point into
// it, and are for Properties.Parse. Its error is an *Error that closes the connection.
func ParseContentHeader(payload []byte) (bodyBytes uint64, properties []byte, err error) {
	r := reader{rest: payload}
	class := r.uint16()
	r.uint16() // weight, which is unused
	bodyBytes = r.uint64()
	if len(r.rest) < len(noProperties) {
		return 0, nil, ConnectionError(FrameError, "content header of %d bytes is too short", len(payload))
	}
	if class != BasicPublishID.Class() {
		return 0, nil, ConnectionError(UnexpectedFrame, "expected content header for class %d, got one for class %d instead",
			BasicPublishID.Class(), class)
	}
	return bodyBytes, r.rest, nil
}

// noProperties is a flags word with no bit set.
const noProperties = "\x00\x00"

// AppendContentHeader writes a header frame. The properties are in wire form, as
// Properties.Append gives them; empty means none.
func AppendContentHeader(dst []byte, channel uint16, bodyBytes uint64, properties []byte) []byte {
	start := len(dst)
	dst = beginFrame(dst, FrameHeader, channel)
	dst = binary.BigEndian.AppendUint16(dst, BasicPublishID.Class())
	dst = binary.BigEndian.AppendUint16(dst, 0) // weight
	dst = binary.BigEndian.AppendUint64(dst, bodyBytes)
	if len(properties) == 0 {
		dst = append(dst, noProperties...)
	}
	return endFrame(append(dst, properties...), start)
}

// AppendBody writes body, or a part of one, as frames of at most frameMax bytes.
// An empty body has no frames. A frameMax below MinFrameMax counts as MinFrameMax.
func AppendBody(dst []byte, channel uint16, body []byte, frameMax int) []byte {
	for len(body) > 0 {
		n := min(len(body), max(frameMax, MinFrameMax)-FrameOverheadBytes)
		start := len(dst)
		dst = endFrame(append(beginFrame(dst, FrameBody, channel), body[:n]...), start)
		body = body[n:]
	}
	return dst
}

// AppendHeartbeat writes a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return endFrame(beginFrame(dst, FrameHeartbeat, 0), len(dst))
}

func beginFrame(dst []byte, frameType FrameType, channel uint16) []byte {
	return append(dst, byte(frameType), byte(channel>>8), byte(channel), 0, 0, 0, 0)
}

// endFrame fills in the size of the frame that begins at dst[start].
func endFrame(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+3:], uint32(len(dst)-start-framePrefixBytes))
	return append(dst, frameEnd)
}
