package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"golang.org/x/sync/errgroup"

	"github.com/warren-broker/warren/internal/test/testcluster"
)

func session10(ctx context.Context, t *testing.T, n *testcluster.Node) *amqp10.Session {
	t.Helper()
	conn, err := amqp10.Dial(ctx, "amqp://"+n.Addrs.AMQP, &amqp10.ConnOptions{ContainerID: "shop", SASLType: amqp10.SASLTypeAnonymous()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(ctx, nil)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func TestAMQP10(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	cluster := testcluster.Start(t, 3)
	leader, followers := cluster.Leader(), cluster.Followers()
	sender := func(n *testcluster.Node, queue string) *amqp10.Sender {
		if status, answer := n.HTTP("PUT", "/api/queues/%2F/"+queue, `{"durable":true}`); status >= http.StatusBadRequest {
			t.Fatal(answer)
		}
		sender, err := session10(ctx, t, n).NewSender(ctx, "/queues/"+queue, nil)
		if err != nil {
			t.Fatal(err)
		}
		return sender
	}
	receiver := func(n *testcluster.Node, queue string) *amqp10.Receiver {
		receiver, err := session10(ctx, t, n).NewReceiver(ctx, "/queues/"+queue, &amqp10.ReceiverOptions{Credit: 100})
		if err != nil {
			t.Fatal(err)
		}
		return receiver
	}
	kept := &amqp10.Message{Properties: &amqp10.MessageProperties{Subject: new("invoice")}, Value: map[string]any{"total": int32(5)}}
	if err := sender(leader, "kept").Send(ctx, kept, nil); err != nil {
		t.Fatal(err)
	}
	expectKept := func(t *testing.T, from *amqp10.Receiver) {
		m, err := from.Receive(ctx, nil)
		if err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(m.Properties, kept.Properties) || !reflect.DeepEqual(m.Value, kept.Value) || m.ApplicationProperties != nil {
			t.Fatalf("the message became %+v", m)
		}
	}

	t.Run("the API shows the client and its message", func(t *testing.T) {
		for path, want := range map[string][]string{
			"/api/connections":              {`"protocol":"AMQP 1-0"`, `"container_id":"shop"`, `"auth_mechanism":"ANONYMOUS"`},
			"/api/queues/%2F/kept/messages": {`"subject":"invoice"`, `"value":{"total":5}`},
		} {
			_, answer := leader.HTTP("GET", path, "")
			for _, part := range want {
				if !strings.Contains(answer, part) {
					t.Errorf("%s lacks %s: %s", path, part, answer)
				}
			}
		}
	})

	t.Run("a message is the same after a delay and a redrive", func(t *testing.T) {
		call := func(method, path, body string) {
			if status, answer := leader.HTTP(method, "/api/"+path, body); status >= http.StatusBadRequest {
				t.Fatal(answer)
			}
		}
		call("PUT", "exchanges/%2F/later", `{"type":"x-delayed-message","arguments":{"x-delayed-type":"fanout"}}`)
		call("PUT", "queues/%2F/parked", `{"durable":true}`)
		call("PUT", "queues/%2F/moved", `{"durable":true}`)
		call("POST", "bindings/%2F/e/later/q/parked", `{}`)
		later, err := session10(ctx, t, leader).NewSender(ctx, "/exchanges/later", nil)
		if err == nil {
			err = later.Send(ctx, &amqp10.Message{Annotations: amqp10.Annotations{"x-delay": 50}, Properties: kept.Properties, Value: kept.Value}, nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		testcluster.Eventually(t, "the delay is over", func() error {
			if _, answer := leader.HTTP("GET", "/api/queues/%2F/parked/messages", ""); !strings.Contains(answer, "invoice") {
				return errors.New(answer)
			}
			return nil
		})
		call("POST", "queues/%2F/parked/redrive", `{"to":"moved"}`)
		expectKept(t, receiver(followers[0], "moved"))
	})

	t.Run("the leader's death is only a pause", func(t *testing.T) {
		if err := loadAcross(ctx, sender(followers[0], "load"), receiver(followers[1], "load"), leader.Kill); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("a message is the same after a restart", func(t *testing.T) {
		cluster.Kill()
		cluster.Start()
		expectKept(t, receiver(leader, "kept"))
	})
}

// loadAcross calls fault while messages are on their way. Each must be accepted, and arrive once and in order.
func loadAcross(ctx context.Context, sender *amqp10.Sender, receiver *amqp10.Receiver, fault func()) error {
	const before, after, inFlight = 1000, 1000, 200
	var last atomic.Int64 // 0 until the fault is over
	underWay, receipts := make(chan struct{}), make(chan amqp10.SendReceipt, inFlight)
	group, ctx := errgroup.WithContext(ctx)
	var sent atomic.Int64
	group.Go(func() error {
		defer close(receipts)
		for last.Load() == 0 || sent.Load() < last.Load() {
			receipt, err := sender.SendWithReceipt(ctx, amqp10.NewMessage([]byte(strconv.FormatInt(sent.Add(1), 10))), nil)
			if err != nil {
				return err
			}
			receipts <- receipt
		}
		return nil
	})
	group.Go(func() (failure error) {
		for receipt := range receipts {
			state, err := receipt.Wait(ctx)
			if _, accepted := state.(*amqp10.StateAccepted); !accepted && failure == nil {
				failure = fmt.Errorf("a message has the outcome %T: %w", state, err)
			}
		}
		return failure
	})
	group.Go(func() error {
		for n := int64(1); last.Load() == 0 || n <= last.Load(); n++ {
			m, err := receiver.Receive(ctx, nil)
			if err != nil {
				return err
			}
			if got := string(m.GetData()); got != strconv.FormatInt(n, 10) || !m.Header.FirstAcquirer {
				return fmt.Errorf("got message %s, want %d for the first time", got, n)
			}
			if n == before {
				close(underWay)
			}
			if err := receiver.AcceptMessage(ctx, m); err != nil {
				return err
			}
		}
		return nil
	})
	select {
	case <-underWay:
		fault()
		last.Store(sent.Load() + after)
	case <-ctx.Done():
	}
	return group.Wait()
}
