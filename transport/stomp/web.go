package stomp

import (
	"bytes"
	"strconv"

	"github.com/warren-broker/warren/transport/websocket"
)

// WebSocket is for the listener of WebProtocol. Many clients take each message for one frame.
var WebSocket = websocket.Options{
	Subprotocols: []string{"v12.stomp", "v11.stomp", "v10.stomp"},
	Optional:     true,
	NewFramer:    func() websocket.Framer { return new(framer) },
}

// framer knows the frames that this package writes, whose headers never take two writes.
type framer struct{ leftBytes int }

func (f *framer) Next(data []byte) (size int, end bool) {
	if f.leftBytes == 0 {
		f.leftBytes = frameBytes(data)
	}
	size = min(f.leftBytes, len(data))
	f.leftBytes -= size
	return size, f.leftBytes == 0
}

func frameBytes(data []byte) int {
	if bytes.HasPrefix(data, heartbeatFrame) {
		return len(heartbeatFrame)
	}
	headers, _, _ := bytes.Cut(data, []byte("\n\n"))
	lastHeader := headers[bytes.LastIndexByte(headers, '\n')+1:]
	bodyBytes := 0
	if length, found := bytes.CutPrefix(lastHeader, []byte(lengthHeader)); found {
		bodyBytes, _ = strconv.Atoi(string(length)) // appendLength wrote it
	}
	return len(headers) + len("\n\n") + bodyBytes + 1
}
