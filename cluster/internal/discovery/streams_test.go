package discovery

import (
	"errors"
	"io"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
)

func TestInboundStreamsAreBounded(t *testing.T) {
	config := &memberlist.Config{BindAddr: "127.0.0.1"}
	transport, err := listen(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = transport.Shutdown() })
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", net.JoinHostPort(config.BindAddr, strconv.Itoa(config.BindPort)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	admit := func() net.Conn {
		dial()
		select {
		case conn := <-transport.StreamCh():
			t.Cleanup(func() { _ = conn.Close() })
			return conn
		case <-time.After(time.Minute):
			t.Fatal("a stream within the bound was not passed on")
			return nil
		}
	}
	var last net.Conn
	for range maxStreams {
		last = admit()
	}
	surplus := dial()
	_ = surplus.SetDeadline(time.Now().Add(time.Minute))
	if _, err := surplus.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("a stream past the bound gave %v", err)
	}
	_ = last.Close()
	admit()
}
