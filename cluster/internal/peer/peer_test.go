package peer

import (
	"bytes"
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"
)

const (
	echoService Service                = "echo"
	shout       Method[string, string] = "shout"
)

func listen(t *testing.T, id, secret, cluster string) *Network {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	n, err := New(id, []byte(secret), listener, listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	n.SetCluster(cluster)
	n.Handle(echoService, func(c *Conn) {
		for frame, err := c.Read(); err == nil && c.Send(frame) == nil; {
			frame, err = c.Read()
		}
	})
	methods := Methods{}
	shout.Answer(methods, func(_ context.Context, text string) (string, error) {
		if text == "" {
			return "", errors.New("nothing to shout")
		}
		return strings.ToUpper(text), nil
	})
	n.HandleCalls(t.Context(), methods)
	n.Serve()
	t.Cleanup(func() { n.Close(); n.Wait() })
	return n
}

func TestWhoGetsAConnection(t *testing.T) {
	server := listen(t, "b", "secret", "one")
	for _, test := range []struct {
		secret, cluster, wants string
		service                Service
		refusal                string
	}{
		{"secret", "one", "b", echoService, ""},
		{"secret", "", "b", callService, ""},
		{"other", "one", "b", echoService, "different cluster secret"},
		{"secret", "two", "b", callService, "another cluster"},
		{"secret", "one", "c", echoService, "another node has that address"},
		{"secret", "", "b", echoService, "does not offer"},
	} {
		client := listen(t, "a", test.secret, test.cluster)
		client.Learn(test.wants, server.address)
		_, err := client.Dial(t.Context(), test.wants, test.service)
		if (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestTheServerChecksTheSecretToo(t *testing.T) {
	server, client := listen(t, "b", "secret", "one"), listen(t, "a", "other", "one")
	lenient := client.tls.Clone()
	lenient.VerifyConnection = nil
	outgoing := &Network{connect: DialTCP, self: "a", cluster: "one", tls: lenient, conns: map[*Conn]struct{}{}}
	if _, err := outgoing.dialAddress(t.Context(), server.address, "b", echoService); err == nil {
		t.Fatal("a caller with another secret was served")
	}
}

func TestFramesOfAnySizeArriveWhole(t *testing.T) {
	server, client := listen(t, "b", "secret", "one"), listen(t, "a", "secret", "one")
	client.Learn("b", server.address)
	c, err := client.Dial(t.Context(), "b", echoService)
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int{0, 1, recordBytes - 4, recordBytes, writeBufferBytes + 1, 1 << 20} {
		frame := bytes.Repeat([]byte("abcdefg"), size)[:size]
		if err := c.Send(frame); err != nil {
			t.Fatal(err)
		}
		if got, err := c.Read(); err != nil || !bytes.Equal(got, frame) {
			t.Fatalf("%d bytes came back as %d, with %v", size, len(got), err)
		}
	}
}

func TestCallsFollowANodeToItsNewAddress(t *testing.T) {
	client := listen(t, "a", "secret", "one")
	for range 2 {
		server := listen(t, "b", "secret", "one")
		client.Learn("b", server.address)
		if got, err := shout.Call(t.Context(), client, "b", "hi"); got != "HI" || err != nil {
			t.Fatalf("got %q and %v", got, err)
		}
		if _, err := shout.Call(t.Context(), client, "b", ""); err == nil || err.Error() != "nothing to shout" {
			t.Fatalf("the method's error arrived as %v", err)
		}
		if client.Probe(t.Context(), "b") {
			t.Fatal("a running node counts as gone")
		}
		server.Close()
		if !client.Probe(t.Context(), "b") {
			t.Fatal("a closed port does not count as gone")
		}
	}
}

func TestACallThatIsGivenUpLeavesItsConnectionForTheNext(t *testing.T) {
	server, client := listen(t, "b", "secret", "one"), listen(t, "a", "secret", "one")
	client.Learn("b", server.address)
	impatient, giveUp := context.WithCancel(t.Context())
	client.DialWith(func(ctx context.Context, address string) (net.Conn, error) {
		giveUp()
		return DialTCP(ctx, address)
	})
	if _, err := shout.Call(impatient, client, "b", "hello"); !errors.Is(err, context.Canceled) {
		t.Fatalf("the call gave %v", err)
	}
	for deadline := time.Now().Add(time.Minute); client.takeIdle(route{"b", callService}) == nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the handshake was given up with the call")
		}
	}
}
