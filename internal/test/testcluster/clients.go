package testcluster

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var httpClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Patience}

// URL is the node's AMQP address, with the login guest/guest.
func (n *Node) URL() string { return "amqp://guest:guest@" + n.Addrs.AMQP + "/" }

// Dial opens a connection that is closed when the test ends.
func (n *Node) Dial() *amqp.Connection {
	n.t.Helper()
	// The client's default heartbeat would take a paused node for a dead one.
	conn, err := amqp.DialConfig(n.URL(), amqp.Config{Heartbeat: Patience, Dial: amqp.DefaultDial(Patience)})
	if err != nil {
		n.t.Fatalf("connect to %s: %v", n.Name, err)
	}
	n.t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }) // its node may be gone
	return conn
}

// Channel opens a channel on a connection of its own.
func (n *Node) Channel() *amqp.Channel {
	n.t.Helper()
	channel, err := n.Dial().Channel()
	if err != nil {
		n.t.Fatalf("open a channel on %s: %v", n.Name, err)
	}
	return channel
}

// HTTP calls the HTTP port as guest. A body is sent as JSON.
func (n *Node) HTTP(method, path, body string) (status int, answer string) {
	n.t.Helper()
	status, answer, err := request(method, n.apiURL(path), body)
	if err != nil {
		n.t.Fatalf("%s: %v", n.Name, err)
	}
	return status, answer
}

// Probe gets a path from the metrics port. With no answer the status is 0, and the text says why.
func (n *Node) Probe(path string) (status int, answer string) {
	status, answer, err := request(http.MethodGet, "http://"+n.Addrs.Metrics+path, "")
	if err != nil {
		return 0, err.Error()
	}
	return status, answer
}

// AwaitReady waits until /readyz answers 200.
func (n *Node) AwaitReady() {
	n.t.Helper()
	Eventually(n.t, n.Name+" is ready", func() error {
		if !n.Running() {
			n.t.Fatalf("%s is down, so it will not get ready", n.Name)
		}
		if status, answer := n.Probe("/readyz"); status != http.StatusOK {
			return fmt.Errorf("%d %s", status, answer)
		}
		return nil
	})
}

func (n *Node) apiURL(path string) string { return "http://guest:guest@" + n.Addrs.HTTP + path }

func request(method, url, body string) (status int, answer string, err error) {
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	if body != "" {
		r.Header.Set("Content-Type", "application/json")
	}
	response, err := httpClient.Do(r)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}
