package websocket

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen runs serve for each client, and closes its socket after that.
func listen(t *testing.T, serve func(net.Conn)) (address string) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := NewListener(inner, MQTT)
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			socket, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer socket.Close()
				serve(socket)
			}()
		}
	}()
	return l.Addr().String()
}

func echo(socket net.Conn) { _, _ = io.Copy(socket, socket) }

func TestTheUpgradeIsRefusedWithItsCause(t *testing.T) {
	address := listen(t, echo)
	const upgrade = "Host: h\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
	const start = "GET /ws HTTP/1.1\r\nCookie: "
	for request, want := range map[string]int{
		"GET /ws?a=b HTTP/1.1\r\nSec-WebSocket-Protocol: x, mqttv3.1\r\n" + upgrade + "\r\n": http.StatusSwitchingProtocols,
		"GET /ws HTTP/1.1\r\n" + upgrade + "\r\n":                                            http.StatusBadRequest,
		"GET / HTTP/1.1\r\n" + upgrade + "\r\n":                                              http.StatusNotFound,
		"GET /ws HTTP/1.1\r\nSec-WebSocket-Protocol: mqtt\r\n\r\n":                           http.StatusUpgradeRequired,
		"CONNECT\n\n\x00": http.StatusBadRequest,
		start + strings.Repeat("c", maxRequestBytes-len(start)): http.StatusRequestHeaderFieldsTooLarge,
	} {
		socket, err := net.Dial("tcp", address)
		must(t, err)
		_, err = io.WriteString(socket, request)
		must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(socket), nil)
		must(t, err)
		if response.StatusCode != want {
			t.Errorf("%.60q: got %s, want %d", request, response.Status, want)
		}
		socket.Close()
		response.Body.Close()
	}
}

func TestASocketOutlivesItsReadDeadlineAndRefusesText(t *testing.T) {
	address := listen(t, func(socket net.Conn) {
		_ = socket.SetReadDeadline(time.Unix(1, 0))
		if _, err := socket.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("want the deadline, got %v", err)
		}
		_ = socket.SetReadDeadline(time.Time{})
		echo(socket)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, "ws://"+address+Path, &websocket.DialOptions{Subprotocols: []string{"mqtt"}}) //nolint:bodyclose // the library does
	must(t, err)
	for _, message := range []string{"", "packet"} {
		must(t, conn.Write(ctx, websocket.MessageBinary, []byte(message)))
	}
	if kind, got, err := conn.Read(ctx); err != nil || kind != websocket.MessageBinary || string(got) != "packet" {
		t.Fatalf("got %v %q: %v", kind, got, err)
	}
	must(t, conn.Write(ctx, websocket.MessageText, []byte("packet")))
	if _, _, err := conn.Read(ctx); websocket.CloseStatus(err) != websocket.StatusUnsupportedData {
		t.Errorf("want a refusal of text, got %v", err)
	}
}

func TestOrigins(t *testing.T) {
	const browser = "Mozilla/5.0"
	for _, c := range []struct {
		origin, host, agent string
		foreign, remote     bool
	}{
		{"", "mq.example:15675", "", false, false},
		{"http://mq.example:15675", "mq.example:15675", "", false, false}, // as Paho for Python sends
		{"https://shop.example", "shop.example:443", browser, false, true},
		{"http://127.0.0.1:15675", "127.0.0.1:15675", browser, false, false},
		{"http://localhost:3000", "localhost:15675", browser, true, false},
		{"http://localhost.example", "localhost:15675", browser, true, true},
		{"http://rebound.example:15675", "rebound.example:15675", browser, true, true},
		{"null", "localhost:15675", browser, true, true},
	} {
		page := pageOf(&http.Request{Host: c.host, Header: http.Header{"Origin": {c.origin}, "User-Agent": {c.agent}}})
		if page.Foreign != c.foreign || page.Remote != c.remote {
			t.Errorf("%+v: got %+v", c, page)
		}
	}
}
