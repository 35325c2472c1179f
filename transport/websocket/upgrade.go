package websocket

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
)

const (
	// maxRequestBytes leaves room for a browser's cookies.
	maxRequestBytes = 64 << 10

	// bufferBytes is small, because each client keeps two. Larger reads and writes pass them by.
	bufferBytes = 1 << 10
)

// upgrade answers the client's HTTP request.
func (s *socket) upgrade() (*websocket.Conn, error) {
	limited := &io.LimitedReader{R: s.Conn, N: maxRequestBytes}
	w := &response{
		socket:  s.Conn,
		buffers: bufio.NewReadWriter(bufio.NewReaderSize(limited, bufferBytes), bufio.NewWriterSize(s.Conn, bufferBytes)),
		header:  http.Header{},
	}
	if _, err := w.buffers.Peek(1); err != nil {
		return nil, err // as from a port check
	}
	request, err := http.ReadRequest(w.buffers.Reader)
	switch {
	case err != nil && limited.N == 0:
		return nil, w.refuse(http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("the request is larger than %d bytes", maxRequestBytes))
	case err != nil:
		// The parser's error quotes the input, which may hold a password.
		return nil, w.refuse(http.StatusBadRequest, "this port speaks WebSocket, and the client sent no HTTP request")
	case request.URL.Path != Path:
		return nil, w.refuse(http.StatusNotFound, "the path of the WebSocket is "+Path)
	case !s.options.Optional && !offers(request, s.options.Subprotocols):
		return nil, w.refuse(http.StatusBadRequest, "the client must offer the WebSocket subprotocol "+s.options.Subprotocols[0])
	}
	s.page = pageOf(request)
	// Any page may connect. Its origin decides how it may log in.
	conn, err := websocket.Accept(w, request, &websocket.AcceptOptions{Subprotocols: s.options.Subprotocols, InsecureSkipVerify: true})
	if err != nil {
		return nil, errors.Join(err, w.send())
	}
	conn.SetReadLimit(-1) // messages are streamed, and each protocol limits its own frames
	return conn, nil
}

func offers(request *http.Request, subprotocols []string) bool {
	for offer := range strings.SplitSeq(strings.Join(request.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if slices.ContainsFunc(subprotocols, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(offer)) }) {
			return true
		}
	}
	return false
}

// response is the http.ResponseWriter for a socket's one request.
type response struct {
	socket  net.Conn
	buffers *bufio.ReadWriter
	status  int
	header  http.Header
	body    bytes.Buffer
}

func (w *response) Header() http.Header            { return w.header }
func (w *response) WriteHeader(status int)         { w.status = status }
func (w *response) Write(text []byte) (int, error) { return w.body.Write(text) }

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.socket, w.buffers, w.send()
}

func (w *response) refuse(status int, reason string) error {
	http.Error(w, reason, status)
	return errors.Join(errors.New(reason), w.send())
}

func (w *response) send() error {
	answer := http.Response{
		StatusCode: w.status, ProtoMajor: 1, ProtoMinor: 1, Header: w.header,
		Body: io.NopCloser(&w.body), ContentLength: int64(w.body.Len()),
		Close: w.status != http.StatusSwitchingProtocols,
	}
	if err := answer.Write(w.buffers); err != nil {
		return err
	}
	return w.buffers.Flush()
}
