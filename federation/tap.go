package federation

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"time"
)

const (
	contentHeaderFrame = 2
	frameHeadBytes     = 7                   // type, channel and size
	propertiesAt       = frameHeadBytes + 12 // after class, weight and body size

	// maxPropertiesBytes leaves room in a command for the headers that a link adds.
	maxPropertiesBytes = 200 << 10
)

// tap sits between a consumer's socket and amqp091. It takes each delivery's
// properties out as they are, because the client's own decoding loses order and
// empty values, and drops the connection on py-amqp's long integers. It also
// stops reading while the link holds too many bytes.
type tap struct {
	net.Conn
	ctx        context.Context
	in         *bufio.Reader
	allowance  *allowance
	properties chan []byte

	stub     []byte // what is left of a content header without its properties
	passLeft int64  // bytes left of another frame
}

func newTap(ctx context.Context, stream net.Conn, allowance *allowance) *tap {
	return &tap{Conn: stream, ctx: ctx, in: bufio.NewReaderSize(stream, 64<<10), allowance: allowance, properties: make(chan []byte, sourceBuffer)}
}

func (t *tap) Read(into []byte) (int, error) {
	if len(t.stub) == 0 && t.passLeft == 0 {
		if err := t.nextFrame(); err != nil {
			return 0, err
		}
	}
	if len(t.stub) > 0 {
		n := copy(into, t.stub)
		t.stub = t.stub[n:]
		return n, nil
	}
	n, err := t.in.Read(into[:min(int64(len(into)), t.passLeft)])
	t.passLeft -= int64(n)
	return n, err
}

func (t *tap) nextFrame() error {
	head, err := t.in.Peek(frameHeadBytes)
	if err != nil {
		return err
	}
	frameBytes := frameHeadBytes + int64(binary.BigEndian.Uint32(head[3:])) + 1
	if head[0] != contentHeaderFrame {
		t.passLeft = frameBytes
		return nil
	}
	if size := frameBytes - propertiesAt - 1; size < 2 || size > maxPropertiesBytes {
		return fmt.Errorf("a message has properties of %d bytes, and the limit is %d", size, maxPropertiesBytes)
	}
	frame := make([]byte, frameBytes)
	if _, err := io.ReadFull(t.in, frame); err != nil {
		return err
	}
	bodyBytes := binary.BigEndian.Uint64(frame[propertiesAt-8:])
	if bodyBytes > math.MaxInt32 {
		return fmt.Errorf("a message has a body of %d bytes, and the limit is %d", bodyBytes, math.MaxInt32)
	}
	t.stub = slices.Concat(frame[:propertiesAt], []byte{0, 0, frame[frameBytes-1]})
	binary.BigEndian.PutUint32(t.stub[3:], uint32(len(t.stub)-frameHeadBytes-1))
	return t.hold(frame[propertiesAt:frameBytes-1], int(bodyBytes))
}

// hold lets everything through once the consumer is closing, for the close-ok lies behind it.
func (t *tap) hold(properties []byte, bodyBytes int) error {
	began := time.Now()
	if t.allowance.take(t.ctx, len(properties)+bodyBytes) == nil {
		select {
		case t.properties <- properties:
		case <-t.ctx.Done():
		}
	}
	if time.Since(began) > 100*time.Millisecond {
		return t.SetReadDeadline(time.Time{}) // the silence was ours; the next frame sets a new deadline
	}
	return nil
}
