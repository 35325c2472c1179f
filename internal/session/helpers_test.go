package session

import (
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/warren-broker/warren/internal/amqp"
	"github.com/warren-broker/warren/internal/command"
	"github.com/warren-broker/warren/internal/test/memorybroker"
)

const patience = 30 * time.Second

var guest = AsUser("guest")

// newBroker has the queue "q", and a client of guest's.
func newBroker(t *testing.T) (*memorybroker.Broker, *Client) {
	t.Parallel()
	broker := memorybroker.New(t)
	client, err := Connect(t.Context(), broker, "/", guest)
	must(t, err)
	t.Cleanup(client.Close)
	declare(t, client, "q", nil)
	return broker, client
}

func declare(t *testing.T, client *Client, name string, arguments amqp.Table) {
	t.Helper()
	_, err := client.Do(t.Context(), command.DeclareQueue{Queue: command.Queue{Name: name, Durable: true, Arguments: arguments}})
	must(t, err)
}

var alwaysFull = amqp.Table{}.Append("x-max-length", amqp.Int32(0)).Append("x-overflow", amqp.String("reject-publish"))

var noProperties = new(amqp.Properties).Append(nil)

func to(queue, body string) command.Envelope {
	return command.Envelope{RoutingKey: []byte(queue), Properties: noProperties, Body: []byte(body)}
}

func fill(t *testing.T, client *Client, count int) {
	t.Helper()
	for range count {
		_, err := client.Publish(t.Context(), to("q", "m"))
		must(t, err)
	}
}

func randomBody(size int) string {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(body)
	return string(body)
}

func awaitDepth(t *testing.T, broker *memorybroker.Broker, ready, unacked int64) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		depth := broker.Depth("q")
		if depth.Ready == ready && depth.Unacked == unacked {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the depth is %+v, want %d ready and %d unacked", depth, ready, unacked)
		}
	}
}

// codeOf is zero for an error that is no refusal.
func codeOf(err error) amqp.ReplyCode {
	if refusal, ok := errors.AsType[*amqp.Error](err); ok {
		return refusal.Code
	}
	return 0
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}
