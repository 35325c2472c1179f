package stomp

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	ws "github.com/coder/websocket"

	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/transport/websocket"
)

type page struct {
	*ws.Conn
	t   *testing.T
	ctx context.Context
}

func (n *node) serveWeb() (address string) {
	return n.serve(WebProtocol, func(l net.Listener) net.Listener { return websocket.NewListener(l, WebSocket) })
}

func openPage(t *testing.T, address, origin string) page {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	options := &ws.DialOptions{Subprotocols: []string{"v10.stomp", "v11.stomp", "v12.stomp"}, HTTPHeader: http.Header{"Origin": {origin}}}
	conn, _, err := ws.Dial(ctx, "ws://"+address+"/ws", options) //nolint:bodyclose // the library does
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(-1)
	return page{conn, t, ctx}
}

func (p page) say(kind ws.MessageType, text string) { must(p.t, p.Write(p.ctx, kind, []byte(text))) }

// expect reads a message that must be one whole frame.
func (p page) expect(kind ws.MessageType, start, end string) {
	p.t.Helper()
	gotKind, got, err := p.Read(p.ctx)
	if err != nil || gotKind != kind || !strings.HasPrefix(string(got), start) || strings.IndexByte(string(got), 0) != len(got)-1 || !strings.HasSuffix(string(got), end+"\x00") {
		p.t.Fatalf("want %v %q, got %v %.300q: %v", kind, start, gotKind, got, err)
	}
}

func TestEachFrameIsOneWebSocketMessage(t *testing.T) {
	p := openPage(t, startNode(t).serveWeb(), "")
	if p.Subprotocol() != "v12.stomp" {
		t.Errorf("the subprotocol is %q", p.Subprotocol())
	}
	p.say(ws.MessageText, "CONNE")
	p.say(ws.MessageBinary, "CT\naccept-version:1.2\n\n\x00")
	p.expect(ws.MessageText, "CONNECTED", "")
	bodies := []string{"é", "\xff", strings.Repeat("€", 300_000), strings.Repeat("x", 3<<20), ""}
	for _, body := range bodies {
		p.say(ws.MessageBinary, text("SEND", body, "destination:/queue/q"))
	}
	p.say(ws.MessageText, text("SUBSCRIBE", "", "id:s", "destination:/queue/q"))
	for i, kind := range []ws.MessageType{ws.MessageText, ws.MessageBinary, ws.MessageText, ws.MessageBinary, ws.MessageText} {
		p.expect(kind, "MESSAGE", "\n\n"+bodies[i])
	}
	p.say(ws.MessageText, "NONSENSE\n")
	p.expect(ws.MessageText, "ERROR", "not a command of STOMP")
	if _, _, err := p.Read(p.ctx); ws.CloseStatus(err) != ws.StatusNormalClosure {
		t.Errorf("want a normal closure, got %v", err)
	}
}

func TestAPageFromAnotherOriginNeedsItsOwnLogin(t *testing.T) {
	n := startNode(t)
	n.Administer(command.PutUser{User: command.User{Name: "web"}})
	n.Administer(command.PutPermission{VHost: "/", User: "web"})
	address := n.serveWeb()
	for _, try := range []struct{ origin, user, want string }{
		{"http://" + address, "", "CONNECTED"},
		{"http://localhost:3000", "", "ERROR"},
		{"http://localhost:3000", "guest", "CONNECTED"},
		{"https://site.example", "", "ERROR"},
		{"https://site.example", "guest", "ERROR"},
		{"null", "guest", "ERROR"},
		{"https://site.example", "web", "CONNECTED"},
	} {
		t.Log(try)
		p := openPage(t, address, try.origin)
		p.say(ws.MessageText, text("CONNECT", "", "login:"+try.user, "passcode:"+try.user))
		p.expect(ws.MessageText, try.want, "")
	}
}
