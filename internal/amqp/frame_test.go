package amqp

import (
	"bytes"
	"errors"
	"testing"
)

const heartbeatFrame = "\x08\x00\x00\x00\x00\x00\x00\xce"

func TestHeartbeat(t *testing.T) {
	equal(t, "frame", string(AppendHeartbeat([]byte("before"))), "before"+heartbeatFrame)
}

func TestPartOfAFrameNeedsMore(t *testing.T) {
	whole := AppendBody(nil, 0x102, []byte("body"), MinFrameMax)
	for end := range whole {
		if _, size, err := ParseFrame(whole[:end], MinFrameMax); !errors.Is(err, ErrNeedMore) || size <= end || size > len(whole) {
			t.Fatalf("%d of %d bytes: size %d, error %v", end, len(whole), size, err)
		}
	}
	frame, size, err := ParseFrame(AppendHeartbeat(whole), MinFrameMax)
	succeeds(t, err)
	equal(t, "frame", frame, Frame{FrameBody, 0x102, []byte("body")})
	equal(t, "size", size, len(whole))
}

func TestBadFramesAreRefused(t *testing.T) {
	for name, input := range map[string]string{
		"type 0": "\x00\x00\x01\x00\x00\x00\x00", "type 4": "\x04\x00\x01\x00\x00\x00\x00", "type 9": "\x09\x00\x01\x00\x00\x00\x00",
		"one byte too large": "\x03\x00\x01\x00\x00\x10\x01", "4 GiB": "\x03\x00\x01\xff\xff\xff\xff",
		"wrong end": "\x08\x00\x00\x00\x00\x00\x00\x00",
	} {
		_, _, err := ParseFrame([]byte(input), MinFrameMax)
		closesConnection(t, name, err, FrameError)
	}
}

func TestPayloadOfExactlyFrameMaxIsTolerated(t *testing.T) {
	frame, _, err := ParseFrame(AppendBody(nil, 1, make([]byte, MinFrameMax), 2*MinFrameMax), MinFrameMax)
	succeeds(t, err)
	equal(t, "payload size", len(frame.Payload), MinFrameMax)
}

func TestBodyIsSplitToFit(t *testing.T) {
	for bodyBytes, want := range map[int][]int{0: nil, 1: {9}, 4088: {4096}, 4089: {4096, 9}, 8176: {4096, 4096}} {
		body := bytes.Repeat([]byte("0123456"), bodyBytes)[:bodyBytes]
		var sizes []int
		joined := []byte{}
		for rest := AppendBody(nil, 1, body, MinFrameMax); len(rest) > 0; {
			frame, size, err := ParseFrame(rest, MinFrameMax)
			succeeds(t, err)
			sizes, joined, rest = append(sizes, size), append(joined, frame.Payload...), rest[size:]
		}
		equal(t, "frame sizes", sizes, want)
		equal(t, "body", joined, body)
	}
}

func TestContentHeader(t *testing.T) {
	payload := payloadOf(AppendContentHeader(nil, 1, 5, nil))
	equal(t, "payload", string(payload), "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x05\x00\x00")
	for end := range payload {
		_, _, err := ParseContentHeader(payload[:end])
		closesConnection(t, "cut short", err, FrameError)
	}
	payload[1] = 50
	_, _, err := ParseContentHeader(payload)
	closesConnection(t, "class queue", err, UnexpectedFrame)
}

func FuzzFrame(f *testing.F) {
	properties := everyProperty()
	f.Add([]byte(heartbeatFrame))
	f.Add(AppendContentHeader(nil, 1, 5, properties.Append(nil)))
	f.Add((&BasicAck{DeliveryTag: 1}).AppendFrame(nil, 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, size, err := ParseFrame(data, MinFrameMax)
		switch {
		case errors.Is(err, ErrNeedMore):
			if size <= len(data) || size > MinFrameMax+FrameOverheadBytes {
				t.Fatalf("asked for %d bytes, having %d", size, len(data))
			}
		case err != nil:
			closesConnection(t, "refusal", err, FrameError)
		default:
			equal(t, "written back", endFrame(append(beginFrame(nil, frame.Type, frame.Channel), frame.Payload...), 0), data[:size])
			if bodyBytes, raw, err := ParseContentHeader(frame.Payload); err == nil {
				const afterWeight = 4
				equal(t, "header", payloadOf(AppendContentHeader(nil, 1, bodyBytes, raw))[afterWeight:], frame.Payload[afterWeight:])
			}
		}
	})
}
