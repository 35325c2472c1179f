package api

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func TestAClientPastTheConnectionLimitIsToldSo(t *testing.T) {
	const limit = 4000
	admin := startNode(t)
	var held []net.Conn
	for i := range limit {
		conn, err := net.Dial("tcp", admin.node.Addrs.HTTP)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		held = append(held, conn)
		// A connection that has made a request may stay idle for longer.
		if _, err := io.WriteString(conn, "GET /api/whoami HTTP/1.1\r\nHost: node\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		if response, err := http.ReadResponse(bufio.NewReader(conn), nil); err != nil || response.StatusCode != http.StatusUnauthorized {
			t.Fatalf("connection %d: %v, %v", i, response, err)
		}
	}
	admin.expect("GET", "whoami", "", 503, "limit of 4000 HTTP connections")
	admin.node.Channel()
	admin.node.AwaitReady()

	held[0].Close()
	testcluster.Eventually(t, "the free place is given away", func() error {
		if got := admin.call("GET", "whoami", ""); got.status != 200 {
			return errors.New(got.body)
		}
		return nil
	})
}
