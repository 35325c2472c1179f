// Package stomptest is a bare STOMP client for tests. It escapes nothing, so a
// test says and sees what is on the wire.
package stomptest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"
)

const patience = 90 * time.Second

// Frame is one that the server sent. Of repeated headers it has the first.
type Frame struct {
	Command string
	Headers map[string]string
	Body    string
}

// Client is one socket. The methods that return no error fail the test.
type Client struct {
	net.Conn
	Input *bufio.Reader
	t     testing.TB
}

// Dial opens a socket until the test ends, and sends nothing.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return Over(t, socket)
}

// Over is Dial for a socket that is open.
func Over(t testing.TB, socket net.Conn) *Client {
	t.Cleanup(func() { socket.Close() })
	if err := socket.SetDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	return &Client{Conn: socket, Input: bufio.NewReader(socket), t: t}
}

// Connect logs in with STOMP 1.2, unless the headers say otherwise.
func (c *Client) Connect(headers ...string) *Client {
	c.t.Helper()
	c.Send("CONNECT", append(headers, "accept-version:1.2")...)
	c.Expect("CONNECTED")
	return c
}

// Text is a frame whose headers are given as name:value.
func Text(command, body string, headers ...string) string {
	return strings.Join(append([]string{command}, headers...), "\n") + "\n\n" + body + "\x00"
}

// Say writes bytes as they are.
func (c *Client) Say(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c.Conn, text); err != nil {
		c.t.Fatal(err)
	}
}

// Send writes a frame without a body.
func (c *Client) Send(command string, headers ...string) {
	c.t.Helper()
	c.Say(Text(command, "", headers...))
}

// Do is Send, and expects the frame's receipt next.
func (c *Client) Do(command string, headers ...string) {
	c.t.Helper()
	c.Send(command, append(headers, "receipt:done")...)
	c.Expect("RECEIPT", "receipt-id:done")
}

// Publish sends a message, and does not wait.
func (c *Client) Publish(destination, body string, headers ...string) {
	c.t.Helper()
	c.Say(Text("SEND", body, append(headers, "destination:"+destination)...))
}

// Next reads a frame, and passes over heartbeats.
func (c *Client) Next() (Frame, error) {
	f := Frame{Headers: map[string]string{}}
	for {
		line, err := c.Input.ReadString('\n')
		if err != nil {
			return f, err
		}
		line = strings.TrimSuffix(line, "\n")
		name, value, _ := strings.Cut(line, ":")
		switch _, repeated := f.Headers[name]; {
		case f.Command == "":
			f.Command = line
		case line == "":
			return f, c.readBody(&f)
		case !repeated:
			f.Headers[name] = value
		}
	}
}

func (c *Client) readBody(f *Frame) error {
	length, _ := strconv.Atoi(f.Headers["content-length"])
	body := make([]byte, length+1)
	if _, err := io.ReadFull(c.Input, body); err != nil {
		return err
	}
	if body[length] != 0 {
		return fmt.Errorf("%s does not end after %d bytes", f.Command, length)
	}
	f.Body = string(body[:length])
	return nil
}

// Expect reads a frame that must have the command and the headers.
func (c *Client) Expect(command string, headers ...string) Frame {
	c.t.Helper()
	f, err := c.Next()
	if err != nil || f.Command != command {
		c.t.Fatalf("want %s, got %.500q: %v", command, f, err)
	}
	for _, header := range headers {
		name, want, _ := strings.Cut(header, ":")
		if f.Headers[name] != want {
			c.t.Fatalf("want %q in %.900q", header, f)
		}
	}
	return f
}

// ExpectMessage reads a MESSAGE that must have the body and the headers.
func (c *Client) ExpectMessage(body string, headers ...string) Frame {
	c.t.Helper()
	f := c.Expect("MESSAGE", headers...)
	if f.Body != body {
		c.t.Fatalf("want the body %.100q, got %.100q", body, f.Body)
	}
	return f
}

// ExpectError reads an ERROR that must name the cause, and then the end of the connection.
func (c *Client) ExpectError(cause string, headers ...string) {
	c.t.Helper()
	if f := c.Expect("ERROR", headers...); !strings.Contains(f.Body, cause) {
		c.t.Fatalf("want an error with %q, got %q", cause, f.Body)
	}
	c.ExpectEnd()
}

// ExpectEnd waits for the server to hang up without another frame.
func (c *Client) ExpectEnd() {
	c.t.Helper()
	if f, err := c.Next(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("want the end of the connection, got %.500q: %v", f, err)
	}
	c.Close()
}
